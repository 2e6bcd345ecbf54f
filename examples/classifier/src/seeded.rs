//! Weights that need no download, for tests and timing.

const PRIME: usize = 1_000_003;

/// The tensor of this name, for [`Model::new`](crate::Model::new). A layer about keeps its input's size.
pub fn seeded(name: &str, shape: &[usize]) -> tilekit::Result<Vec<f32>> {
    let start = name.bytes().fold(0, |hash, byte| (hash * 131 + usize::from(byte)) % PRIME);
    let (centre, reach) = match shape {
        [_] => (f32::from(name.ends_with("weight") || name.ends_with("var")), 0.125),
        _ => (0.0, (3.0 / shape.iter().skip(1).product::<usize>() as f32).sqrt()),
    };
    let value = |i: usize| {
        centre + reach * (((i * i % PRIME * 48_271 + i) % PRIME % 255) as f32 / 127.0 - 1.0)
    };
    Ok((start..).take(shape.iter().product()).map(value).collect())
}
