//! What this program can run on here, and what to do where it cannot.

use std::fmt;

use crate::backend::compile::Toolchain;
use crate::backend::{self, DeviceName};
use crate::device_info::{DeviceInfo, Platform};
use crate::error::Result;
use crate::image::BUILT;
use crate::runtime::{Device, Selection};

/// The outcome of [`diagnose`]. Printing it gives a report to read, or to attach to a bug.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Diagnosis {
    /// One for each platform.
    pub findings: Vec<Finding>,
    /// What [`Device::best`] picks.
    pub selection: Result<Selection>,
}

/// The state of one platform.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Finding {
    /// Which one.
    pub platform: Platform,
    /// The architectures whose code tilekit was built with, or why there are none.
    pub images: Result<Vec<&'static str>, &'static str>,
    /// Whether its run-time compiler is there, or how to get it.
    pub compiler: Result<(), String>,
    /// Each device, or why it is not usable. With no driver or no card there is one error.
    pub devices: Vec<Result<DeviceInfo>>,
}

/// Looks for every driver, device and compiler. It never fails: what is wrong is in the result.
///
/// ```
/// let diagnosis = tilekit::diagnose();
/// assert!(diagnosis.findings.iter().any(|found| found.devices.iter().any(Result::is_ok)));
/// println!("{diagnosis}");
/// ```
pub fn diagnose() -> Diagnosis {
    let findings = [Platform::Cuda, Platform::Rocm, Platform::Cpu].map(examine).into();
    Diagnosis { findings, selection: Device::select() }
}

fn examine(platform: Platform) -> Finding {
    let images = BUILT.images.iter().filter(|image| image.platform == platform);
    let images: Vec<_> = images.map(|image| image.arch).collect();
    let absence = BUILT.missing.iter().find(|(lacking, _)| *lacking == platform);
    let count = match platform {
        Platform::Cpu => Ok(images.len().max(1)),
        _ => backend::count(platform),
    };
    let open =
        |ordinal| Ok(Device::open_with_code(DeviceName { platform, ordinal })?.info().clone());
    let devices: Vec<_> = count.map_or_else(|why| vec![Err(why)], |n| (0..n).map(open).collect());
    // With no card to ask about, any common architecture shows whether the compiler is there.
    let common = match platform {
        Platform::Cuda => "sm_80",
        Platform::Rocm => "gfx90a",
        Platform::Cpu => "cpu",
    };
    let compiler = Toolchain::find(platform, common).and_then(|found| found.try_out());
    Finding { platform, images: absence.map_or(Ok(images), |(_, why)| Err(why)), compiler, devices }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "tilekit {}", env!("CARGO_PKG_VERSION"))?;
        self.findings.iter().try_for_each(|finding| writeln!(f, "\n{finding}"))?;
        match &self.selection {
            Ok(selection) => write!(f, "\nDevice::best() is {selection}"),
            Err(error) => write!(f, "\nDevice::best() fails: {error}"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usable = self.devices.iter().any(Result::is_ok);
        write!(f, "{}: {}", self.platform, if usable { "usable" } else { "not usable" })?;
        for device in &self.devices {
            match device {
                Ok(info) => write!(
                    f,
                    "\n  device    {info}: {}, {} units, waves of {}, {:.1} GiB, driver {}",
                    info.arch,
                    info.multiprocessors,
                    info.wave_size,
                    info.memory_bytes as f64 / f64::from(1 << 30),
                    info.driver
                )?,
                Err(error) => write!(f, "\n  device    {error}")?,
            }
        }
        match &self.images {
            Ok(images) => write!(f, "\n  images    {}", images.join(", "))?,
            Err(why) => write!(f, "\n  images    none: {why}")?,
        }
        match &self.compiler {
            Ok(()) => write!(f, "\n  compiler  can compile at run time"),
            Err(why) => write!(f, "\n  compiler  none at run time, which is optional: {why}"),
        }
    }
}
