//! DLPack's numbers for devices and element types.

use dlpack_ffi::{DLDataType, DLDataTypeCode as Code, DLDeviceType};

use crate::backend::DeviceName;
use crate::device_info::Platform;
use crate::element::Storage;
use crate::error::{Error, Result};
use crate::runtime::Device;

/// How each kind's name starts. The number of bits ends it.
const KINDS: [(Code, &str); 5] = [
    (Code::kDLInt, "i"),
    (Code::kDLUInt, "u"),
    (Code::kDLFloat, "f"),
    (Code::kDLBfloat, "bf"),
    (Code::kDLComplex, "complex"),
];

/// DLPack's type and number of a device, as Python's `__dlpack_device__` gives them.
pub fn device_code(device: &Device) -> (i32, i32) {
    let DeviceName { platform, ordinal } = device.name();
    let (kind, number) = match platform {
        Platform::Cuda => (DLDeviceType::kDLCUDA, ordinal),
        Platform::Rocm => (DLDeviceType::kDLROCM, ordinal),
        Platform::Cpu => (DLDeviceType::kDLCPU, 0),
    };
    (kind.0 as i32, number as i32)
}

/// Opens the device of a [`device_code`]. Pinned memory is the CPU's.
pub fn open_device(code: (i32, i32)) -> Result<Device> {
    let name = device_name(code);
    let reason = "tilekit takes the memory of the CPU, CUDA and ROCm";
    Device::open_named(name.map_err(|unknown| Error::unavailable(unknown, reason))?)
}

/// The error describes a device that tilekit has no back end for.
pub(super) fn device_name((kind, number): (i32, i32)) -> Result<DeviceName, String> {
    let (platform, ordinal) = match (DLDeviceType(kind as u32), usize::try_from(number)) {
        (DLDeviceType::kDLCPU | DLDeviceType::kDLCUDAHost | DLDeviceType::kDLROCMHost, _) => {
            (Platform::Cpu, 0)
        }
        (DLDeviceType::kDLCUDA, Ok(ordinal)) => (Platform::Cuda, ordinal),
        (DLDeviceType::kDLROCM, Ok(ordinal)) => (Platform::Rocm, ordinal),
        _ => return Err(format!("device {number} of DLPack's type {kind}")),
    };
    Ok(DeviceName { platform, ordinal })
}

/// For a type that is [`Storage`], its name in Rust.
pub(super) fn element_name(DLDataType { code, bits, lanes }: DLDataType) -> String {
    let scalar = match KINDS.iter().find(|(kind, _)| kind.0 == u32::from(code)) {
        Some((_, prefix)) => format!("{prefix}{bits}"),
        None if u32::from(code) == Code::kDLBool.0 => "bool".into(),
        None => format!("DLPack's type {code} of {bits} bits"),
    };
    if lanes == 1 { scalar } else { format!("vectors of {lanes} × {scalar}") }
}

pub(super) fn element_code<T: Storage>() -> DLDataType {
    let name = T::TYPE.to_string();
    let kind = KINDS.iter().find(|(_, prefix)| name.starts_with(prefix));
    let kind = kind.map_or(Code::kDLBool, |(kind, _)| *kind);
    DLDataType { code: kind.0 as u8, bits: 8 * size_of::<T>() as u8, lanes: 1 }
}
