//! Finding the driver, and turning its status codes into errors.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use cudarc::driver::sys::CUresult;
use libloading::Library;

use super::api::{Api, Status};
use crate::backend::loader;
use crate::error::{Error, Result};

/// In the order that cudarc tries them, so that both find the same file.
const LIBRARY_NAMES: [&str; 2] = ["libcuda.so", "libcuda.so.1"];
const OLDEST_VERSION: c_int = 12000;
/// After these the context refuses all work.
const STICKY_CODES: [i32; 13] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];
/// An image that is damaged, is for another card, or is newer than the driver.
const IMAGE_CODES: [i32; 7] = [200, 209, 218, 221, 222, 223, 300];

/// The initialised driver.
pub struct Driver {
    /// Such as 13000 for CUDA 13.0.
    pub version: c_int,
    pub api: Api,
    _library: Library,
}

impl Driver {
    pub fn get() -> Result<&'static Self> {
        static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(Driver::load);
        DRIVER.as_ref().map_err(|reason| Error::unavailable("cuda", reason))
    }

    fn load() -> Result<Self, String> {
        loader::check_vendor_libraries()?;
        // SAFETY: loading NVIDIA's driver runs only its own initialisers.
        let open = |name| unsafe { loader::open(name) };
        let library =
            open(LIBRARY_NAMES[0]).or_else(|_| open(LIBRARY_NAMES[1])).map_err(|cause| {
                format!("no NVIDIA driver ({cause}); install one to use an NVIDIA card")
            })?;
        // SAFETY: it has the driver's name, and the two are kept together.
        let api = unsafe { Api::from_library(&library) }.map_err(|symbol| {
            format!("the NVIDIA driver lacks `{symbol}`; update it to CUDA 12 or later")
        })?;
        let (driver, mut version) = (Self { version: 0, api, _library: library }, 0);
        // SAFETY: the pointer is to a local.
        let started = unsafe {
            call!(driver, cuInit(0)).and_then(|()| call!(driver, cuDriverGetVersion(&mut version)))
        };
        started.map_err(|error| format!("the NVIDIA driver did not start: {error}"))?;
        if version < OLDEST_VERSION {
            let found = version_name(version);
            return Err(format!("the NVIDIA driver is for {found}; update it to CUDA 12 or later"));
        }
        Ok(Self { version, ..driver })
    }

    #[inline]
    pub fn check(&self, call: &'static str, status: Status) -> Result<()> {
        let succeeded = status == CUresult::CUDA_SUCCESS as Status;
        if succeeded { Ok(()) } else { Err(self.failure(call, status)) }
    }

    #[cold]
    fn failure(&self, call: &'static str, status: Status) -> Error {
        let [name, text] = [self.api.cuGetErrorName, self.api.cuGetErrorString].map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: the driver stores a static string, or leaves null for a code that it lacks.
            unsafe {
                describe(status, &mut text);
                if text.is_null() { c"unknown" } else { CStr::from_ptr(text) }.to_string_lossy()
            }
        });
        let (code, description) = (status as i32, format!("{name}: {text}"));
        if STICKY_CODES.contains(&code) {
            Error::Fault { cause: format!("{description} (code {code})"), kernels: Vec::new() }
        } else {
            Error::Driver { call, code, description }
        }
    }
}

pub fn version_name(version: c_int) -> String {
    format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
}

/// One driver call, its status turned into a `Result`. It belongs in an `unsafe` block.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($name), ($driver.api.$name)($($argument),*))
    };
}
pub(super) use call;

/// The error for a status that a call of cudarc's gave.
#[cfg(feature = "cudarc")]
pub fn failure(call: &'static str, status: CUresult) -> Error {
    Driver::get().map_or_else(|error| error, |driver| driver.failure(call, status as Status))
}

pub fn has_code(error: &Error, status: CUresult) -> bool {
    matches!(error, Error::Driver { code, .. } if *code == status as i32)
}

pub fn is_about_the_image(error: &Error) -> bool {
    matches!(error, Error::Driver { code, .. } if IMAGE_CODES.contains(code))
}
