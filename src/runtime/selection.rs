//! Choosing a device, and saying why.

use std::fmt;

use parking_lot::Mutex;

use super::Device;
use super::module::no_code;
use crate::backend::compile::Toolchain;
use crate::backend::{self, DeviceName};
use crate::device_info::Platform;
use crate::error::{Error, Result};
use crate::image::BUILT;

const SETTING: &str = "TILEKIT_DEVICE";

/// The device that [`Device::best`] picks, with its reasons. Printing it gives both.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Selection {
    /// The choice.
    pub device: Device,
    /// Whether `TILEKIT_DEVICE` named it.
    pub requested: bool,
    /// Why each device that would have come first is not usable.
    pub passed_over: Vec<Error>,
}

impl Device {
    /// The device that `TILEKIT_DEVICE` names; else the first usable CUDA card, else the first
    /// usable ROCm card, else the CPU. What it passes over is logged, and [`select`](Self::select)
    /// returns it.
    pub fn best() -> Result<Self> {
        Ok(Self::select()?.device)
    }

    /// Chooses as [`best`](Self::best) does, and says why.
    pub fn select() -> Result<Selection> {
        if let Some(name) = std::env::var_os(SETTING).filter(|name| !name.is_empty()) {
            let device = Self::open(&name.to_string_lossy()).map_err(|error| match error {
                Error::Unavailable { device, reason } => {
                    Error::unavailable(device, format!("{reason} ({SETTING} asked for it)"))
                }
                other => other,
            })?;
            return Ok(Selection { device, requested: true, passed_over: Vec::new() });
        }
        let mut passed_over = Vec::new();
        for platform in [Platform::Cuda, Platform::Rocm] {
            let count = backend::count(platform).unwrap_or_else(|error| {
                log::info!("{error}");
                passed_over.push(error);
                0
            });
            for ordinal in 0..count {
                match Self::open_with_code(DeviceName { platform, ordinal }) {
                    Ok(device) => return Ok(Selection { device, requested: false, passed_over }),
                    Err(error) => {
                        log::warn!("passing over a GPU: {error}");
                        passed_over.push(error);
                    }
                }
            }
        }
        Ok(Selection { device: Self::open("cpu")?, requested: false, passed_over })
    }

    /// A card is of no use to a build that holds no code for it, unless it can compile some.
    pub(crate) fn open_with_code(name: DeviceName) -> Result<Self> {
        let device = Self::open_named(name)?;
        if device.context().call(|backend| Ok(backend.candidates(BUILT.images)))?.is_empty()
            && let Err(why) = Toolchain::for_device(device.info())
        {
            let lack = no_code(device.info(), &BUILT, None);
            let reason = format!("{lack}. Nor can it be compiled at run time: {why}");
            return Err(Error::unavailable(name.to_string(), reason));
        }
        Ok(device)
    }

    /// The best device, kept open so that each `run` need not open it again.
    pub(crate) fn shared_best() -> Result<Self> {
        static BEST: Mutex<Option<(Option<std::ffi::OsString>, Device)>> = Mutex::new(None);
        let setting = std::env::var_os(SETTING);
        let mut best = BEST.lock();
        match &*best {
            Some((chosen_under, device)) if *chosen_under == setting => Ok(device.clone()),
            _ => Ok(best.insert((setting, Self::best()?)).1.clone()),
        }
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.device.info().platform {
            _ if self.requested => "TILEKIT_DEVICE names it",
            Platform::Cpu => "no GPU is usable",
            _ => "it is the first usable GPU",
        };
        write!(f, "{}, because {why}", self.device)?;
        self.passed_over.iter().try_for_each(|error| write!(f, "\n  {error}"))
    }
}
