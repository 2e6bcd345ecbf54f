//! A small model with seeded weights against PyTorch, whose steps in `f32` reference.py records.

use tilekit::prelude::*;
use trainer::*;

const CONFIG: Config = Config {
    vocab_size: 101,
    n_positions: 160,
    n_embd: 128,
    n_layer: 2,
    n_head: 2,
    ..Config::SMALL
};

/// Holds each step's loss and norm to PyTorch's within these shares, and gives the bits of the weights.
fn train<T: Float<Wide = f32>>(
    device: &Device,
    steps: usize,
    limits: [f32; 2],
) -> Result<Vec<u32>> {
    let stream = device.stream()?;
    let settings = Settings { batch: 3, tokens: 150, ..Settings::default() };
    let mut trainer = Trainer::new::<T>(&stream, Model::seeded(&stream, CONFIG)?, settings)?;
    for (line, step) in include_str!("seeded.txt").lines().take(steps).zip(0..) {
        let rows = [0, 1, 2]
            .map(|row| Vec::from_iter((0..151).map(|i| (step + 17 * row + i * (row + 1)) % 101)));
        let Report { loss, norm } =
            trainer.step(&stream, &rows.each_ref().map(Vec::as_slice), 1e-3)?;
        let due = line.split(' ').map(|number| number.parse::<f32>().unwrap());
        let is_near = [loss, norm]
            .iter()
            .zip(due)
            .zip(limits)
            .all(|((own, due), limit)| (own / due - 1.0).abs() < limit);
        assert!(is_near, "step {step} has {loss} and {norm}, and PyTorch's {line}");
    }
    let tensors = trainer.model().tensors(&stream)?;
    Ok(tensors.iter().flat_map(|it| &it.2).map(|weight| weight.to_bits()).collect())
}

#[test]
fn steps_in_f32_are_pytorchs_and_repeat() -> Result<()> {
    let device = Device::open("cpu")?;
    assert!(train::<f32>(&device, 3, [1e-5, 1e-4])? == train::<f32>(&device, 3, [1e-5, 1e-4])?);
    Ok(())
}

#[test]
fn steps_in_bf16_follow_them() -> Result<()> {
    train::<bf16>(&Device::open("cpu")?, 3, [0.002, 0.02]).map(drop)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_the_loss_of_50_steps_falls_as_pytorchs_and_two_runs_have_the_same_bits() -> Result<()> {
    let device = Device::best()?;
    assert_ne!(device.info().platform, Platform::Cpu, "this test needs a GPU");
    assert!(train::<bf16>(&device, 50, [0.02, 0.25])? == train::<bf16>(&device, 50, [0.02, 0.25])?);
    Ok(())
}

#[test]
fn a_token_that_the_model_lacks_is_refused() -> Result<()> {
    let stream = Device::open("cpu")?.stream()?;
    let settings = Settings { batch: 1, tokens: 1, ..Settings::default() };
    let mut trainer = Trainer::new::<f32>(&stream, Model::seeded(&stream, CONFIG)?, settings)?;
    let error = trainer.step(&stream, &[&[0, 101]], 1e-3).unwrap_err().to_string();
    assert!(error.contains("2 tokens below 101"), "{error}");
    Ok(())
}
