//! Opening a card, and calling HIP on its behalf.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use super::api::{self, Api, Status};
use super::cache::Cache;
use crate::device_info::{DeviceInfo, Platform};
use crate::error::{Error, Result};
use crate::geometry::Dim3;

/// One HIP call, its status turned into a `Result`. It belongs in an `unsafe` block.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $api.check(stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(super) use call;

impl Api {
    #[inline]
    pub fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == api::SUCCESS { Ok(()) } else { Err(self.failure(call, status)) }
    }

    #[cold]
    fn failure(&self, call: &'static str, status: Status) -> Error {
        // SAFETY: these take any status, and return null or a static string.
        let [name, text] = [self.hipGetErrorName, self.hipGetErrorString].map(|describe| unsafe {
            let text = describe(status);
            if text.is_null() { c"unknown" } else { CStr::from_ptr(text) }.to_string_lossy()
        });
        // Other users of HIP on this thread would take a status left behind for their own.
        // SAFETY: it has no preconditions.
        unsafe { (self.hipGetLastError)() };
        let description = if name == text { name.into() } else { format!("{name}, {text}") };
        let error = Error::Driver { call, code: status as i32, description };
        match status {
            api::ILLEGAL_ADDRESS
            | api::LAUNCH_TIME_OUT
            | api::FAILED_ASSERT
            | api::LAUNCH_FAILURE => Error::Fault { cause: error.to_string(), kernels: Vec::new() },
            _ => error,
        }
    }
}

pub fn has_status(error: &Error, status: Status) -> bool {
    matches!(error, Error::Driver { code, .. } if *code == status as i32)
}

/// HIP, and how many cards it sees, which is one at least.
fn runtime() -> Result<(&'static Api, usize), String> {
    static API: LazyLock<Result<Api, String>> = LazyLock::new(super::load);
    let (api, mut count) = (API.as_ref()?, 0);
    // SAFETY: the pointer is to a local. HIP initializes itself on its first call.
    match unsafe { call!(api, hipGetDeviceCount(&mut count)) } {
        Ok(()) if count > 0 => Ok((api, count as usize)),
        Err(error) if !has_status(&error, api::NO_DEVICE) => Err(error.to_string()),
        _ => Err("ROCm is installed but finds no card; if there is one, check that the amdgpu \
                  driver is loaded, that this user may open /dev/kfd (group `render`), and \
                  HIP_VISIBLE_DEVICES"
            .into()),
    }
}

pub fn count() -> Result<usize> {
    runtime().map(|(_, count)| count).map_err(|reason| Error::unavailable("rocm", reason))
}

pub struct Card {
    pub api: &'static Api,
    pub info: DeviceInfo,
    /// The architecture with its features, such as `gfx90a:sramecc+:xnack-`.
    pub target: String,
    pub major_version: i32,
    pub cache: Cache,
    ordinal: i32,
}

/// Makes a card the thread's current one, until it is dropped.
pub struct Binding {
    api: &'static Api,
    displaced: Option<i32>,
}

impl Drop for Binding {
    fn drop(&mut self) {
        if let Some(ordinal) = self.displaced
            // SAFETY: it has no preconditions.
            && let Err(error) = unsafe { call!(self.api, hipSetDevice(ordinal)) }
        {
            log::warn!("restoring the thread's HIP device: {error}");
        }
    }
}

impl Card {
    pub fn open(ordinal: usize) -> Result<Self> {
        let unavailable = |reason| Error::unavailable(format!("rocm:{ordinal}"), reason);
        let (api, count) = runtime().map_err(unavailable)?;
        if ordinal >= count {
            return Err(unavailable(format!("the last card is rocm:{}", count - 1)));
        }
        Self::describe(api, ordinal as i32).map_err(|error| unavailable(error.to_string()))
    }

    #[inline]
    pub fn bind(&self) -> Result<Binding> {
        let (api, mut current) = (self.api, 0);
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, hipGetDevice(&mut current)) }?;
        if current == self.ordinal {
            return Ok(Binding { api, displaced: None });
        }
        // SAFETY: it has no preconditions.
        unsafe { call!(api, hipSetDevice(self.ordinal)) }?;
        Ok(Binding { api, displaced: Some(current) })
    }

    /// Binds for a call that gives something back, where one failure should not cause a leak.
    pub fn bind_to_release(&self) -> Result<Binding> {
        self.bind().or_else(|_| self.bind())
    }

    fn describe(api: &'static Api, ordinal: i32) -> Result<Self> {
        let (mut name, mut memory_bytes, mut version) = ([0u8; 256], 0, 0);
        let mut properties = api::Properties([0; _]);
        let (get_properties, target_offset) = match api.hipGetDevicePropertiesR0600 {
            Some(newer) => (newer, api::ARCH_NAME_OFFSET_R0600),
            None => (api.hipGetDeviceProperties, api::ARCH_NAME_OFFSET),
        };
        // SAFETY: the pointers are to locals of the sizes that HIP fills.
        unsafe {
            call!(api, hipRuntimeGetVersion(&mut version))?;
            call!(api, hipDeviceGetName(name.as_mut_ptr().cast::<c_char>(), 255, ordinal))?;
            call!(api, hipDeviceTotalMem(&mut memory_bytes, ordinal))?;
            api.check("hipGetDeviceProperties", get_properties(&mut properties, ordinal))?;
        }
        let (name, target) = (text(&name), text(&properties.0[target_offset..]));
        let major_version = version / 10_000_000;
        let driver = format!("HIP {major_version}.{}", version / 100_000 % 100);
        if !target.starts_with("gfx") {
            let problem = format!("{driver} gives the card's architecture as {target:?}");
            return Err(Error::unsupported(problem));
        }

        // The numbers of attributes, unlike the places of properties, are the same in all releases.
        let limit = |which| attribute(api, ordinal, which);
        let extent =
            |[x, y, z]: [u32; 3]| Ok::<_, Error>(Dim3::xyz(limit(x)?, limit(y)?, limit(z)?));
        let info = DeviceInfo {
            id: format!("rocm:{ordinal}"),
            // Cards that libdrm's table does not list have no name.
            name: if name.is_empty() { "AMD GPU".into() } else { name },
            platform: Platform::Rocm,
            arch: target.split(':').next().unwrap_or_default().into(),
            driver,
            checked: false,
            wave_size: limit(api::WAVE_SIZE)?,
            multiprocessors: limit(api::COMPUTE_UNITS)?,
            max_threads_per_multiprocessor: limit(api::MAX_THREADS_PER_UNIT)?,
            max_threads_per_block: limit(api::MAX_THREADS_PER_BLOCK)?,
            max_block: extent([api::MAX_BLOCK_X, api::MAX_BLOCK_Y, api::MAX_BLOCK_Z])?,
            max_grid: extent([api::MAX_GRID_X, api::MAX_GRID_Y, api::MAX_GRID_Z])?,
            max_threads_per_axis: u32::MAX.into(),
            max_cluster_blocks: 1,
            max_shared_bytes: limit(api::MAX_SHARED_BYTES)? as usize,
            cache_bytes: limit(api::L2_BYTES)? as usize,
            memory_bytes,
        };
        Ok(Self { api, info, target, major_version, cache: Cache::new(api, memory_bytes), ordinal })
    }
}

fn attribute(api: &Api, ordinal: i32, which: u32) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(api, hipDeviceGetAttribute(&mut value, which, ordinal)) }.map(|()| value as u32)
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into()
}
