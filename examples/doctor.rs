//! Says which drivers, devices, images and compilers this program finds, and tries each device.
//!
//! `cargo run --release --example doctor`

use std::process::ExitCode;

use tilekit::ops::*;
use tilekit::prelude::*;

fn main() -> ExitCode {
    let diagnosis = tilekit::diagnose();
    println!("{diagnosis}\n");
    let mut healthy = diagnosis.selection.is_ok();
    for device in diagnosis.findings.iter().flat_map(|finding| finding.devices.iter().flatten()) {
        let sum = add_on(&device.id);
        match &sum {
            Ok(sum) => println!("{device}: 1 + 2 gives {sum}"),
            Err(error) => println!("{device}: {error}"),
        }
        healthy &= sum == Ok(3);
    }
    if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn add_on(name: &str) -> Result<i32> {
    let mut sum = [0];
    VectorAdd::run_on(&Device::open(name)?, VectorAddArgs::new(&[1], &[2], &mut sum))?;
    Ok(sum[0])
}
