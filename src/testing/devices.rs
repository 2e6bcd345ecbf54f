//! The devices that tests run on.

use std::sync::LazyLock;

use crate::backend::{self, DeviceName};
use crate::device_info::Platform;
use crate::error::Result;
use crate::runtime::Device;

/// The device that `TILEKIT_DEVICE` names; else the checked devices, the CPU and every GPU that the
/// build has code for. The checked ones come first, as they stop a wrong kernel before it does harm.
///
/// # Panics
/// If the named device cannot be opened.
#[track_caller]
pub fn devices() -> &'static [Device] {
    static DEVICES: LazyLock<Result<Vec<Device>>> = LazyLock::new(find);
    match &*DEVICES {
        Ok(devices) => devices,
        Err(error) => panic!("{error}"),
    }
}

fn find() -> Result<Vec<Device>> {
    let selection = Device::select()?;
    if selection.requested {
        return Ok(vec![selection.device]);
    }
    let cpus = ["cpu-checked", "cpu-checked-wave64", "cpu-checked-sm90", "cpu"]
        .into_iter()
        .map(Device::open);
    let mut devices = cpus.collect::<Result<Vec<_>>>()?;
    for platform in [Platform::Cuda, Platform::Rocm] {
        for ordinal in 0..backend::count(platform).unwrap_or(0) {
            match Device::open_with_code(DeviceName { platform, ordinal }) {
                Ok(device) => devices.push(device),
                Err(error) => eprintln!("a GPU goes untested: {error}"),
            }
        }
    }
    Ok(devices)
}
