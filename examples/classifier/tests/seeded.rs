//! Models with seeded weights against PyTorch.

mod common;

use classifier::{Config, Model, seeded};
use tilekit::prelude::*;

fn check<T: Float>(device: &Device, name: &str, config: Config, share: f32) -> Result<()> {
    let stream = device.stream()?;
    common::assert_is_pytorchs(
        &stream,
        name,
        &Model::<T>::new(&stream, config, seeded)?,
        [75, 64],
        share,
    )
}

#[test]
fn logits_are_pytorchs() -> Result<()> {
    let device = Device::open("cpu")?;
    check::<f32>(&device, "resnet50", Config::RESNET50, 1e-5)?;
    check::<f16>(&device, "resnet18", Config::RESNET18, 4e-3)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_logits_in_f16_are_pytorchs() -> Result<()> {
    let device = Device::best()?;
    assert_ne!(device.info().platform, Platform::Cpu, "this test needs a GPU");
    check::<f16>(&device, "resnet18", Config::RESNET18, 4e-3)?;
    check::<f16>(&device, "resnet50", Config::RESNET50, 4e-3)
}
