//! What the tests share: the device, slow work, and child processes.

use std::fmt::Debug;
use std::process::Command;
use std::sync::LazyLock;

use runtime_tests::{Increment, IncrementArgs, SlowSum, SlowSumArgs};
use tilekit::ops::*;
use tilekit::prelude::*;

pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::best().unwrap());
    &DEVICE
}

pub fn stream() -> Stream {
    device().stream().unwrap()
}

pub fn gpu() -> &'static Device {
    assert_ne!(device().info().platform, Platform::Cpu, "this test needs a GPU");
    device()
}

/// A device that is not the one under test.
pub fn other_device() -> Device {
    Device::open(if device().info().id == "cpu" { "cpu-checked" } else { "cpu" }).unwrap()
}

pub fn filled(stream: &Stream, value: u32, len: usize) -> Result<Buffer<u32>> {
    let mut buffer = stream.scratch(len)?;
    Fill::launch(stream, FillArgs::new(value, &mut buffer))?;
    Ok(buffer)
}

pub fn increment<'a>(stream: &Stream, x: impl Into<SliceMut<'a, u32>>) -> Result<()> {
    Increment::launch(stream, IncrementArgs { x: x.into() })
}

/// Queues a sum that starts reading only after some 30 ms, where the device runs beside the host.
pub fn slow_sum(stream: &Stream, x: &Buffer<u32>) -> Result<Buffer<u32>> {
    let mut total = stream.zeros(1)?;
    let naps = if stream.device().info().platform == Platform::Cpu { 0 } else { 300 };
    SlowSum::launch(stream, SlowSumArgs { x: x.into(), naps, total: total.as_slice_mut() })?;
    Ok(total)
}

#[track_caller]
pub fn assert_says<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.expect_err("it should have been refused").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// Runs `body` in a process of its own, which `prepare` sets up and in which a panic aborts.
pub fn in_child_process(prepare: impl FnOnce(&mut Command), body: impl FnOnce()) {
    const MARK: &str = "RUNTIME_TESTS_CHILD";
    if std::env::var_os(MARK).is_some() {
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::abort();
        }));
        return body();
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([&test, "--exact", "--include-ignored", "--nocapture"]).env(MARK, "1");
    prepare(&mut child);
    let output = child.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{}\n{text}", output.status);
}
