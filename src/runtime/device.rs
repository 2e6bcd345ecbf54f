//! An open device.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use super::context::Context;
use super::host_copy::StagingArea;
use super::module::{KernelCache, LoadedKernel};
use crate::backend::{self, DeviceName};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};
use crate::image::Instance;

pub(super) struct DeviceState {
    name: DeviceName,
    pub context: Arc<Context>,
    kernels: KernelCache,
    pub staging: Mutex<StagingArea>,
    /// Held shared while work that needs no ordering is submitted, and exclusively for the rest, so
    /// that a stream never waits for another between that one's claim on a buffer and its launch.
    pub submissions: RwLock<()>,
}

/// A GPU or the CPU. Clones, and every opening of the same name, share one device.
///
/// The device closes when the last handle, stream and buffer of it is dropped, in any order.
#[derive(Clone)]
pub struct Device(pub(super) Arc<DeviceState>);

static OPEN_DEVICES: Mutex<Vec<(DeviceName, Weak<DeviceState>)>> = Mutex::new(Vec::new());

impl Device {
    /// Opens a device by name: `cuda`, `cuda:N`, `rocm`, `rocm:N`, `cpu`, and with the feature
    /// `testing`, `cpu-checked`, `cpu-checked-wave64` or `cpu-checked-sm90`.
    pub fn open(name: &str) -> Result<Self> {
        Self::open_named(name.parse()?)
    }

    pub(crate) fn open_named(name: DeviceName) -> Result<Self> {
        let mut open = OPEN_DEVICES.lock();
        open.retain(|(_, state)| state.strong_count() > 0);
        if let Some(state) = open.iter().find(|(known, _)| *known == name)
            && let Some(state) = state.1.upgrade()
        {
            return Ok(Self(state));
        }
        let context = Arc::new(Context::new(backend::open(name)?));
        let state = Arc::new(DeviceState {
            name,
            kernels: KernelCache::default(),
            staging: Mutex::default(),
            submissions: RwLock::default(),
            context,
        });
        open.insert(0, (name, Arc::downgrade(&state)));
        Ok(Self(state))
    }

    /// The device's identity and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.context.info
    }

    /// Waits for every stream of this device.
    pub fn synchronize(&self) -> Result<()> {
        self.0.context.synchronize_all()
    }

    /// Bytes that nobody holds. Dropped buffers stay in tilekit's pool until [`trim`](Self::trim).
    pub fn free_memory(&self) -> Result<usize> {
        self.0.context.call(|backend| backend.free_memory())
    }

    /// Waits for the device, then hands the pool's idle memory back for other libraries to use.
    pub fn trim(&self) -> Result<()> {
        self.synchronize()?;
        self.0.context.call(|backend| backend.trim())
    }

    pub(crate) fn name(&self) -> DeviceName {
        self.0.name
    }

    pub(super) fn context(&self) -> &Context {
        &self.0.context
    }

    /// Takes an error that another library met as one of the device's own.
    #[cfg(feature = "cudarc")]
    pub(crate) fn note_failure(&self, error: Error) -> Error {
        self.context().note_failure(error)
    }

    /// An embedded kernel, loaded on first use.
    #[inline]
    pub(crate) fn kernel(
        &self,
        instance: &'static Instance,
        argument_bytes: usize,
    ) -> Result<Arc<LoadedKernel>> {
        self.0.kernels.get(&self.0.context, instance, argument_bytes)
    }

    /// Whether [`kernel`](Self::kernel) finds an image. Any other failure is the launch's to report.
    pub(crate) fn has_kernel(&self, instance: &'static Instance, argument_bytes: usize) -> bool {
        let key = std::ptr::from_ref(instance).addr();
        if self.0.kernels.absent.read().contains(&key) {
            return false;
        }
        let absent = matches!(self.kernel(instance, argument_bytes), Err(Error::NoImage { .. }));
        if absent {
            self.0.kernels.absent.write().insert(key);
        }
        !absent
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().id).finish()
    }
}
