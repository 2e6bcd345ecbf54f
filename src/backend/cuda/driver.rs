//! Finding the driver, and turning its status codes into errors.
//!
//! cudarc panics on a missing library or symbol. The back end therefore calls only the functions
//! that this module exports, and each of those is looked up before any is called.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUresult};
use libloading::Library;

use crate::error::{Error, Result};

/// In the order that cudarc tries them, so that both find the same file.
const LIBRARY_NAMES: [&str; 2] = ["libcuda.so", "libcuda.so.1"];
const OLDEST_VERSION: c_int = 12000;
/// After these the context refuses all work.
const STICKY_CODES: [i32; 13] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];
/// An image that is damaged, is for another card, or is newer than the driver.
const IMAGE_CODES: [i32; 7] = [200, 209, 218, 221, 222, 223, 300];

macro_rules! probed {
    ($($name:ident),* $(,)?) => {
        pub use sys::{$($name),*};
        const SYMBOLS: &[&str] = &[$(stringify!($name)),*];
    };
}

probed! {
    cuCtxGetCurrent, cuCtxSetCurrent, cuDeviceGet, cuDeviceGetAttribute, cuDeviceGetCount,
    cuDeviceGetName, cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRetain, cuDeviceTotalMem_v2,
    cuDriverGetVersion, cuEventCreate, cuEventDestroy_v2, cuEventQuery, cuEventRecord,
    cuEventSynchronize, cuFuncGetAttribute, cuFuncSetAttribute, cuGetErrorName, cuGetErrorString,
    cuGraphDestroy, cuGraphExecDestroy, cuGraphInstantiateWithFlags, cuGraphLaunch, cuInit,
    cuLaunchKernelEx, cuMemAllocFromPoolAsync, cuMemAlloc_v2, cuMemFreeAsync, cuMemFreeHost,
    cuMemFree_v2, cuMemGetInfo_v2, cuMemHostAlloc, cuMemPoolCreate, cuMemPoolDestroy,
    cuMemPoolSetAttribute, cuMemPoolTrimTo, cuMemcpyDtoDAsync_v2, cuMemcpyDtoHAsync_v2,
    cuMemcpyHtoDAsync_v2, cuMemsetD8Async, cuModuleGetFunction, cuModuleLoadDataEx, cuModuleUnload,
    cuOccupancyMaxActiveBlocksPerMultiprocessor, cuStreamBeginCapture_v2, cuStreamCreate,
    cuStreamDestroy_v2, cuStreamEndCapture, cuStreamSynchronize, cuStreamWaitEvent,
    cuTensorMapEncodeTiled,
}

type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult;
type ParamInfo = unsafe extern "C" fn(*mut c_void, usize, *mut usize, *mut usize) -> c_uint;

/// The initialised driver.
pub struct Driver {
    /// Such as 13000 for CUDA 13.0.
    pub version: c_int,
    // cudarc has these two or not by the build machine's toolkit, which says nothing of the driver.
    pub elapsed_time: ElapsedTime,
    pub param_info: Option<ParamInfo>,
    _library: Library,
}

impl Driver {
    pub fn get() -> Result<&'static Self> {
        static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(Driver::load);
        DRIVER.as_ref().map_err(|reason| Error::unavailable("cuda", reason))
    }

    fn load() -> Result<Self, String> {
        // SAFETY: loading NVIDIA's driver runs only its own initialisers.
        let open = |name| unsafe { Library::new(name) };
        let library =
            open(LIBRARY_NAMES[0]).or_else(|_| open(LIBRARY_NAMES[1])).map_err(|error| {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                format!("no NVIDIA driver ({cause}); install one to use an NVIDIA card")
            })?;
        let lacks =
            |symbol| format!("the NVIDIA driver lacks `{symbol}`; update it to CUDA 12 or later");
        for symbol in SYMBOLS {
            // SAFETY: the symbol is not used.
            unsafe { library.get::<*const c_void>(*symbol) }.map_err(|_| lacks(*symbol))?;
        }
        // SAFETY: the types are those of cuda.h, and `self` keeps the library loaded.
        let (elapsed_time, param_info) = unsafe {
            let elapsed_time = library.get::<ElapsedTime>("cuEventElapsedTime");
            let param_info = library.get::<ParamInfo>("cuFuncGetParamInfo");
            (*elapsed_time.map_err(|_| lacks("cuEventElapsedTime"))?, param_info.ok().map(|f| *f))
        };
        let mut version = 0;
        // SAFETY: the symbols exist, and the pointer is to a local.
        let started =
            unsafe { call!(cuInit(0)).and_then(|()| call!(cuDriverGetVersion(&mut version))) };
        started.map_err(|error| format!("the NVIDIA driver did not start: {error}"))?;
        if version < OLDEST_VERSION {
            let found = version_name(version);
            return Err(format!("the NVIDIA driver is for {found}; update it to CUDA 12 or later"));
        }
        Ok(Self { version, elapsed_time, param_info, _library: library })
    }
}

pub fn version_name(version: c_int) -> String {
    format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
}

/// Calls a probed function and checks its status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::driver::check(
            stringify!($name),
            $crate::backend::cuda::driver::$name($($argument),*),
        )
    };
}
pub(super) use call;

#[inline]
pub fn check(call: &'static str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(call, status)) }
}

#[cold]
pub fn failure(call: &'static str, status: CUresult) -> Error {
    let text = |lookup: unsafe fn(CUresult, *mut *const c_char) -> CUresult| {
        let mut text = std::ptr::null();
        // SAFETY: the driver stores a static string, or leaves null for a code that it lacks.
        unsafe {
            lookup(status, &mut text);
            if text.is_null() { "unknown".into() } else { CStr::from_ptr(text).to_string_lossy() }
        }
    };
    let code = status as i32;
    let description = format!("{}: {}", text(cuGetErrorName), text(cuGetErrorString));
    if STICKY_CODES.contains(&code) {
        Error::Fault { cause: format!("{description} (code {code})"), kernels: Vec::new() }
    } else {
        Error::Driver { call, code, description }
    }
}

pub fn has_code(error: &Error, status: CUresult) -> bool {
    matches!(error, Error::Driver { code, .. } if *code == status as i32)
}

pub fn is_about_the_image(error: &Error) -> bool {
    matches!(error, Error::Driver { code, .. } if IMAGE_CODES.contains(code))
}
