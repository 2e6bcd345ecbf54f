//! The part of HIP's C interface that tilekit uses, which is the same in ROCm 5.2, 6 and 7.
//!
//! Enums are plain integers here, as newer runtimes return values that older headers lack.

use std::ffi::{c_char, c_void};

pub type Status = u32;

macro_rules! handles {
    ($($handle:ident => $object:ident),* $(,)?) => {$(
        pub enum $object {}
        pub type $handle = *mut $object;
    )*};
}

handles! {
    Stream => StreamObject,
    Event => EventObject,
    Module => ModuleObject,
    Kernel => KernelObject,
    Graph => GraphObject,
    GraphNode => GraphNodeObject,
    Executable => ExecutableObject,
}

/// Room for `hipDeviceProp_t` in any of its layouts.
#[repr(C, align(8))]
pub struct Properties(pub [u8; 4096]);

/// Where `gcnArchName` is in what `hipGetDeviceProperties` fills.
pub const ARCH_NAME_OFFSET: usize = 396;
/// And in what its successor from ROCm 6, `hipGetDevicePropertiesR0600`, fills.
pub const ARCH_NAME_OFFSET_R0600: usize = 1160;
pub type GetProperties = unsafe extern "C" fn(*mut Properties, i32) -> Status;

pub type LaunchCooperative = unsafe extern "C" fn(
    Kernel,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    Stream,
    *mut *mut c_void,
) -> Status;

/// The keys of a launch's `extra` list. They are C macros, which `hip-runtime-sys` lacks.
pub const LAUNCH_BUFFER_POINTER: usize = 1;
pub const LAUNCH_BUFFER_SIZE: usize = 2;
pub const LAUNCH_END: usize = 3;

macro_rules! constants {
    ($($name:ident = $value:literal, $($theirs:ident)::+;)*) => {$(
        pub const $name: u32 = $value;
        #[cfg(feature = "rocm-link")]
        static_assertions::const_assert_eq!($name as u64, hip_runtime_sys::$($theirs)::+ as u64);
    )*};
}

constants! {
    SUCCESS = 0, hipError_t::hipSuccess;
    OUT_OF_MEMORY = 2, hipError_t::hipErrorOutOfMemory;
    NO_DEVICE = 100, hipError_t::hipErrorNoDevice;
    NO_BINARY_FOR_GPU = 209, hipError_t::hipErrorNoBinaryForGpu;
    NOT_FOUND = 500, hipError_t::hipErrorNotFound;
    NOT_READY = 600, hipError_t::hipErrorNotReady;
    ILLEGAL_ADDRESS = 700, hipError_t::hipErrorIllegalAddress;
    LAUNCH_TIME_OUT = 702, hipError_t::hipErrorLaunchTimeOut;
    FAILED_ASSERT = 710, hipError_t::hipErrorAssert;
    LAUNCH_FAILURE = 719, hipError_t::hipErrorLaunchFailure;

    L2_BYTES = 19, hipDeviceAttribute_t::hipDeviceAttributeL2CacheSize;
    MAX_BLOCK_X = 26, hipDeviceAttribute_t::hipDeviceAttributeMaxBlockDimX;
    MAX_BLOCK_Y = 27, hipDeviceAttribute_t::hipDeviceAttributeMaxBlockDimY;
    MAX_BLOCK_Z = 28, hipDeviceAttribute_t::hipDeviceAttributeMaxBlockDimZ;
    MAX_GRID_X = 29, hipDeviceAttribute_t::hipDeviceAttributeMaxGridDimX;
    MAX_GRID_Y = 30, hipDeviceAttribute_t::hipDeviceAttributeMaxGridDimY;
    MAX_GRID_Z = 31, hipDeviceAttribute_t::hipDeviceAttributeMaxGridDimZ;
    MAX_THREADS_PER_BLOCK = 56, hipDeviceAttribute_t::hipDeviceAttributeMaxThreadsPerBlock;
    MAX_THREADS_PER_UNIT = 57, hipDeviceAttribute_t::hipDeviceAttributeMaxThreadsPerMultiProcessor;
    COMPUTE_UNITS = 63, hipDeviceAttribute_t::hipDeviceAttributeMultiprocessorCount;
    MAX_SHARED_BYTES = 74, hipDeviceAttribute_t::hipDeviceAttributeMaxSharedMemoryPerBlock;
    WAVE_SIZE = 87, hipDeviceAttribute_t::hipDeviceAttributeWarpSize;

    STREAM_NON_BLOCKING = 1, hipStreamNonBlocking;
    EVENT_BLOCKING_SYNC = 1, hipEventBlockingSync;
    EVENT_DISABLE_TIMING = 2, hipEventDisableTiming;
    HOST_MALLOC_DEFAULT = 0, hipHostMallocDefault;
    HOST_TO_DEVICE = 1, hipMemcpyKind::hipMemcpyHostToDevice;
    DEVICE_TO_HOST = 2, hipMemcpyKind::hipMemcpyDeviceToHost;
    DEVICE_TO_DEVICE = 3, hipMemcpyKind::hipMemcpyDeviceToDevice;
    CAPTURE_RELAXED = 2, hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// HIP's functions. They stay valid for the life of the process.
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
            pub hipGetDevicePropertiesR0600: Option<GetProperties>,
            /// ROCm 5.2 lacks it.
            pub hipModuleLaunchCooperativeKernel: Option<LaunchCooperative>,
        }

        impl Api {
            /// Fails with the name of a function that the library lacks.
            ///
            /// # Safety
            /// The library is HIP's, and is never unloaded.
            #[cfg(not(feature = "rocm-link"))]
            pub unsafe fn from_library(library: &libloading::Library) -> Result<Self, &'static str> {
                // SAFETY: these are the types of HIP's functions, as `linked` asserts.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).map_err(|_| stringify!($name))?,)*
                        hipGetDevicePropertiesR0600:
                            library.get("hipGetDevicePropertiesR0600").ok().map(|found| *found),
                        hipModuleLaunchCooperativeKernel:
                            library.get("hipModuleLaunchCooperativeKernel").ok().map(|found| *found),
                    })
                }
            }

            /// This compiles only if each signature is that of `hip-runtime-sys`.
            #[cfg(feature = "rocm-link")]
            pub fn linked() -> Self {
                use super::linked::{inferred, plain};
                Self {
                    $($name: plain(
                        hip_runtime_sys::$name as unsafe extern "C" fn($(inferred!($parameter)),*) -> _
                    ),)*
                    hipGetDevicePropertiesR0600: None,
                    // SAFETY: that is its type. `hip-runtime-sys` lacks it, but the library may not.
                    hipModuleLaunchCooperativeKernel: unsafe {
                        let process = libloading::os::unix::Library::this();
                        process.get("hipModuleLaunchCooperativeKernel").ok().map(|found| *found)
                    },
                }
            }
        }
    };
}

functions! {
    hipGetErrorName(Status) -> *const c_char;
    hipGetErrorString(Status) -> *const c_char;
    hipGetLastError() -> Status;
    hipRuntimeGetVersion(*mut i32) -> Status;

    hipGetDeviceCount(*mut i32) -> Status;
    hipGetDevice(*mut i32) -> Status;
    hipSetDevice(i32) -> Status;
    hipDeviceGetName(*mut c_char, i32, i32) -> Status;
    hipDeviceTotalMem(*mut usize, i32) -> Status;
    hipDeviceGetAttribute(*mut i32, u32, i32) -> Status;
    hipGetDeviceProperties(*mut Properties, i32) -> Status;

    hipStreamCreateWithFlags(*mut Stream, u32) -> Status;
    hipStreamDestroy(Stream) -> Status;
    hipStreamSynchronize(Stream) -> Status;
    hipStreamWaitEvent(Stream, Event, u32) -> Status;
    hipEventCreateWithFlags(*mut Event, u32) -> Status;
    hipEventDestroy(Event) -> Status;
    hipEventRecord(Event, Stream) -> Status;
    hipEventSynchronize(Event) -> Status;
    hipEventQuery(Event) -> Status;
    hipEventElapsedTime(*mut f32, Event, Event) -> Status;

    hipMalloc(*mut *mut c_void, usize) -> Status;
    hipFree(*mut c_void) -> Status;
    hipMemGetInfo(*mut usize, *mut usize) -> Status;
    hipHostMalloc(*mut *mut c_void, usize, u32) -> Status;
    hipHostFree(*mut c_void) -> Status;
    hipMemcpyAsync(*mut c_void, *const c_void, usize, u32, Stream) -> Status;
    hipMemsetAsync(*mut c_void, i32, usize, Stream) -> Status;

    hipModuleLoadData(*mut Module, *const c_void) -> Status;
    hipModuleUnload(Module) -> Status;
    hipModuleGetFunction(*mut Kernel, Module, *const c_char) -> Status;
    hipModuleGetGlobal(*mut *mut c_void, *mut usize, Module, *const c_char) -> Status;
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(*mut i32, Kernel, i32, usize) -> Status;
    hipModuleLaunchKernel(
        Kernel, u32, u32, u32, u32, u32, u32, u32, Stream, *mut *mut c_void, *mut *mut c_void
    ) -> Status;

    hipThreadExchangeStreamCaptureMode(*mut u32) -> Status;
    hipStreamBeginCapture(Stream, u32) -> Status;
    hipStreamEndCapture(Stream, *mut Graph) -> Status;
    hipStreamIsCapturing(Stream, *mut u32) -> Status;
    hipGraphInstantiate(*mut Executable, Graph, *mut GraphNode, *mut c_char, usize) -> Status;
    hipGraphLaunch(Executable, Stream) -> Status;
    hipGraphDestroy(Graph) -> Status;
    hipGraphExecDestroy(Executable) -> Status;
}
