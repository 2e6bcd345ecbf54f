//! Streams as a driver's handles.

use std::ffi::c_void;

use crate::backend::RawStream;
use crate::device_info::Platform;
use crate::error::{Error, Result};
use crate::runtime::{Device, Stream};

/// `CU_STREAM_PER_THREAD` and `hipStreamPerThread`.
const PER_THREAD: usize = 2;

impl Stream {
    /// A stream that queues its work on a `hipStream_t` or `CUstream` of the caller's. Null is the
    /// default stream.
    ///
    /// Dropping it leaves the handle to the caller, who may destroy it at once. The buffers and
    /// graphs that were used on it stay usable. The drop waits only if it closes the device, or while
    /// another thread waits for this stream.
    ///
    /// # Safety
    /// The handle is a stream of this device, on CUDA in its primary context. It stays so until the
    /// result is dropped, and with it each tensor that was [exported](super::dlpack::Managed::export)
    /// on it. If its owner captures a graph on it, each buffer that is made in the capture is dropped in it,
    /// and the device and all other memory that the captured ops use outlive that graph's replays.
    pub unsafe fn from_raw(device: &Device, handle: *mut c_void) -> Result<Self> {
        check_has_handles(device, "from_raw")?;
        if handle.addr() == PER_THREAD {
            let problem = "is the per-thread default stream, which is another one on each thread; \
                           use any other stream";
            return Err(Error::invalid_argument("stream", problem));
        }
        // SAFETY: the caller's promise.
        unsafe { device.adopt(RawStream(handle.expose_provenance())) }
    }

    /// The `hipStream_t` or `CUstream`, which is valid while `self` lives. Work that you queue on it
    /// runs in this stream's order. Get its pointers from a [`scope`](Self::scope).
    pub fn as_raw(&self) -> Result<*mut c_void> {
        check_has_handles(self.device(), "as_raw")?;
        self.refuse_in_own_capture("as_raw")?;
        Ok(std::ptr::with_exposed_provenance_mut(self.handle().0))
    }
}

fn check_has_handles(device: &Device, method: &str) -> Result<()> {
    if device.info().platform != Platform::Cpu {
        return Ok(());
    }
    Err(Error::unsupported(format!("{device} has no driver, and so no handles")).in_op(method))
}
