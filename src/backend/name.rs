//! The names that `Device::open` takes.

use std::fmt;
use std::str::FromStr;

use crate::device_info::Platform;
use crate::error::{Error, Result};

/// The CPU devices, in the order of their ordinals.
const CPU_NAMES: [&str; 4] = ["cpu", "cpu-checked", "cpu-checked-wave64", "cpu-checked-sm90"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeviceName {
    pub platform: Platform,
    pub ordinal: usize,
}

impl FromStr for DeviceName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        if let Some(ordinal) = CPU_NAMES.iter().position(|known| *known == name) {
            return Ok(Self { platform: Platform::Cpu, ordinal });
        }
        let (platform, ordinal) = name.split_once(':').unwrap_or((&name, "0"));
        match (platform, ordinal.parse()) {
            ("cuda", Ok(ordinal)) => Ok(Self { platform: Platform::Cuda, ordinal }),
            ("rocm", Ok(ordinal)) => Ok(Self { platform: Platform::Rocm, ordinal }),
            _ => Err(Error::unavailable(
                text,
                format!("the names are cuda, cuda:N, rocm, rocm:N, {}", CPU_NAMES.join(", ")),
            )),
        }
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.platform {
            Platform::Cuda => write!(f, "cuda:{}", self.ordinal),
            Platform::Rocm => write!(f, "rocm:{}", self.ordinal),
            Platform::Cpu => f.write_str(CPU_NAMES[self.ordinal]),
        }
    }
}
