//! The driver's functions, with cudarc's types.
//!
//! cudarc's own wrappers panic on a missing symbol, and return an enum that lacks the codes of newer
//! drivers, which would be undefined behaviour to hold. Here a status is a plain integer.

use std::ffi::{c_char, c_void};

use cudarc::driver::sys::*;
use libloading::Library;

pub type Status = u32;

type Describe = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
type ParamInfo = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> Status;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            pub cuGetErrorName: Describe,
            pub cuGetErrorString: Describe,
            // cudarc has these two or not by the build machine's toolkit.
            pub cuEventElapsedTime: unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> Status,
            /// From CUDA 12.4.
            pub cuFuncGetParamInfo: Option<ParamInfo>,
        }

        impl Api {
            /// Fails with the name of a function that the library lacks.
            ///
            /// # Safety
            /// The library is NVIDIA's driver, and outlives the result.
            pub unsafe fn from_library(library: &Library) -> Result<Self, &'static str> {
                // SAFETY: these are the types of cuda.h.
                unsafe {
                    Ok(Self {
                        $($name: find(library, stringify!($name))?,)*
                        cuGetErrorName: find(library, "cuGetErrorName")?,
                        cuGetErrorString: find(library, "cuGetErrorString")?,
                        cuEventElapsedTime: find(library, "cuEventElapsedTime")?,
                        cuFuncGetParamInfo: find(library, "cuFuncGetParamInfo").ok(),
                    })
                }
            }
        }

        /// This compiles only if each function's parameters are cudarc's.
        #[cfg(test)]
        const _: () = {$(
            let _: unsafe fn($($parameter),*) -> CUresult = $name;
        )*};
    };
}

/// # Safety
/// `F` is the function's type.
unsafe fn find<F: Copy>(library: &Library, name: &'static str) -> Result<F, &'static str> {
    // SAFETY: the caller's promise.
    unsafe { library.get(name) }.map(|function| *function).map_err(|_| name)
}

functions! {
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxSetCurrent(CUcontext);
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice);
    cuDeviceGetCount(*mut i32);
    cuDeviceGetName(*mut c_char, i32, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDriverGetVersion(*mut i32);
    cuEventCreate(*mut CUevent, u32);
    cuEventDestroy_v2(CUevent);
    cuEventQuery(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventSynchronize(CUevent);
    cuFuncGetAttribute(*mut i32, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, i32);
    cuGraphDestroy(CUgraph);
    cuGraphExecDestroy(CUgraphExec);
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuInit(u32);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
    cuMemAllocFromPoolAsync(*mut CUdeviceptr, usize, CUmemoryPool, CUstream);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuMemFreeHost(*mut c_void);
    cuMemFree_v2(CUdeviceptr);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemHostAlloc(*mut *mut c_void, usize, u32);
    cuMemPoolCreate(*mut CUmemoryPool, *const CUmemPoolProps);
    cuMemPoolDestroy(CUmemoryPool);
    cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *mut c_void);
    cuMemPoolTrimTo(CUmemoryPool, usize);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleGetGlobal_v2(*mut CUdeviceptr, *mut usize, CUmodule, *const c_char);
    cuModuleLoadDataEx(*mut CUmodule, *const c_void, u32, *mut CUjit_option, *mut *mut c_void);
    cuModuleUnload(CUmodule);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut i32, CUfunction, i32, usize);
    cuOccupancyMaxPotentialClusterSize(*mut i32, CUfunction, *const CUlaunchConfig);
    cuStreamBeginCapture_v2(CUstream, CUstreamCaptureMode);
    cuStreamCreate(*mut CUstream, u32);
    cuStreamDestroy_v2(CUstream);
    cuStreamEndCapture(CUstream, *mut CUgraph);
    cuStreamIsCapturing(CUstream, *mut CUstreamCaptureStatus);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, u32);
    cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
    cuTensorMapEncodeTiled(
        *mut CUtensorMap, CUtensorMapDataType, u32, *mut c_void, *const u64, *const u64, *const u32,
        *const u32, CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
        CUtensorMapFloatOOBfill
    );
}
