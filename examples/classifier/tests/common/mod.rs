//! The comparison with what reference.py records.

use classifier::Model;
use tilekit::prelude::*;

/// Every tenth logit of two pictures must be within this share of the greatest.
pub fn assert_is_pytorchs<T: Float>(
    stream: &Stream,
    name: &str,
    model: &Model<T>,
    [height, width]: [usize; 2],
    share: f32,
) -> Result<()> {
    let level = |i: usize| {
        let [image, y, x, channel] =
            [i / 3 / width / height, i / 3 / width % height, i / 3 % width, i % 3];
        T::from(((x * (image + 2) + y * (channel + 1) + x * y / 16) % 64) as f32 / 16.0 - 2.0)
            .unwrap()
    };
    let (pictures, mut logits) =
        (stream.upload(&Vec::from_iter((0..6 * height * width).map(level)))?, stream.zeros(2000)?);
    let graph = stream.capture(|stream| {
        model.forward(stream, pictures.view([2, height, width, 3])?, logits.view_mut([2, 1000])?)
    })?;
    stream.replay(&graph)?;

    let line =
        include_str!("../logits.txt").lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let due = Vec::from_iter(line.split_whitespace().map(|logit| logit.parse::<f32>().unwrap()));
    let limit = share * due.iter().fold(0.0, |most, logit| logit.abs().max(most));
    for (i, logit) in stream.download(&logits)?.iter().step_by(10).enumerate() {
        assert!(
            (logit.to_f32().unwrap() - due[i]).abs() <= limit,
            "{name} has {logit} at {i}, not {} ± {limit}",
            due[i]
        );
    }
    Ok(())
}
