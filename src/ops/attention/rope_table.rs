//! RoPE's tables, which are worked out in `f64`.

use std::ops::Range;

/// The angle by which each pair of `width` rotated columns turns for one position: `base^(-2i / width)`. A model's
/// scaling is a change of these.
pub fn rope_frequencies(width: usize, base: f64) -> Vec<f64> {
    (0..width / 2).map(|pair| base.powf(-2.0 * pair as f64 / width as f64)).collect()
}

/// The cosine and the sine for each position and pair, as [`Rotation`](super::Rotation) takes them:
/// `[positions, pairs, 2]`.
pub fn rope_table(positions: Range<usize>, frequencies: &[f64]) -> Vec<f32> {
    let angles =
        positions.flat_map(|position| frequencies.iter().map(move |each| position as f64 * each));
    angles.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect()
}
