//! NVIDIA cards, through cudarc's bindings of the driver.

mod api;
mod card;
mod clusters;
mod code;
pub mod compiler;
mod driver;
mod tensor_map;

use std::ffi::CString;
use std::ops::Range;
use std::ptr;
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags, CUresult};

use self::card::Card;
pub use self::card::count;
use self::driver::call;
#[cfg(feature = "cudarc")]
pub use self::driver::failure;
use super::{
    Backend, Direction, EventKind, Function, KernelCall, RawEvent, RawGraph, RawModule, RawStream,
    TensorMapFields, no_tensor_maps,
};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};
use crate::image::Image;

pub fn open(ordinal: usize) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Card::open(ordinal)?))
}

/// One driver call with the card's context bound.
macro_rules! bound {
    ($card:expr, $($call:tt)*) => {{
        let _bound = $card.bind()?;
        // SAFETY: handles and ranges are valid by `Backend`'s contract; other pointers are to locals.
        unsafe { call!($card.driver, $($call)*) }
    }};
}

/// Marks a refused allocation as such.
fn out_of_memory(device: &str, bytes: usize) -> impl Fn(Error) -> Error {
    move |error| match driver::has_code(&error, CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
        true => Error::OutOfMemory {
            device: device.into(),
            requested: bytes as u128,
            reason: error.to_string(),
        },
        false => error,
    }
}

impl Backend for Card {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn create_stream(&self) -> Result<RawStream> {
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        bound!(self, cuStreamCreate(&mut stream, flags as u32))?;
        Ok(RawStream(stream as usize))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        bound!(self, cuStreamDestroy_v2(stream.0 as _))
    }

    unsafe fn synchronize(&self, stream: RawStream) -> Result<()> {
        bound!(self, cuStreamSynchronize(stream.0 as _))
    }

    unsafe fn is_captured(&self, stream: RawStream) -> Result<bool> {
        // A plain integer, as a newer driver may have more states.
        let mut status = 0u32;
        bound!(self, cuStreamIsCapturing(stream.0 as _, ptr::from_mut(&mut status).cast()))
            .map(|()| status != 0)
    }

    fn create_event(&self, kind: EventKind) -> Result<RawEvent> {
        let untimed = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        let sleeping = CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
        let flags = match kind {
            EventKind::Order => untimed,
            EventKind::Timed => sleeping,
            EventKind::Stamp => CUevent_flags::CU_EVENT_DEFAULT as u32,
        };
        let mut event = ptr::null_mut();
        bound!(self, cuEventCreate(&mut event, flags))?;
        Ok(RawEvent(event as usize))
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        bound!(self, cuEventDestroy_v2(event.0 as _))
    }

    unsafe fn record(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        bound!(self, cuEventRecord(event.0 as _, stream.0 as _))
    }

    unsafe fn wait_for_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        bound!(self, cuStreamWaitEvent(stream.0 as _, event.0 as _, 0))
    }

    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()> {
        bound!(self, cuEventSynchronize(event.0 as _))
    }

    unsafe fn is_event_done(&self, event: RawEvent) -> Result<bool> {
        let _bound = self.bind()?;
        // SAFETY: the event is alive.
        let status = unsafe { (self.driver.api.cuEventQuery)(event.0 as _) };
        if status == CUresult::CUDA_ERROR_NOT_READY as api::Status {
            return Ok(false);
        }
        self.driver.check("cuEventQuery", status).map(|()| true)
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let mut milliseconds = 0.0;
        bound!(self, cuEventElapsedTime(&mut milliseconds, start.0 as _, end.0 as _))?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    unsafe fn allocate(&self, stream: RawStream, bytes: usize) -> Result<usize> {
        let mut address = 0;
        let allocated = match self.pool.is_null() {
            true => bound!(self, cuMemAlloc_v2(&mut address, bytes)),
            false => {
                bound!(self, cuMemAllocFromPoolAsync(&mut address, bytes, self.pool, stream.0 as _))
            }
        };
        allocated.map(|()| address as usize).map_err(out_of_memory(&self.info.id, bytes))
    }

    unsafe fn free(&self, stream: RawStream, address: usize, _bytes: usize) -> Result<()> {
        if self.pool.is_null() {
            bound!(self, cuStreamSynchronize(stream.0 as _))?;
            return bound!(self, cuMemFree_v2(address as u64));
        }
        bound!(self, cuMemFreeAsync(address as u64, stream.0 as _))
    }

    fn trim(&self) -> Result<()> {
        if self.pool.is_null() { Ok(()) } else { bound!(self, cuMemPoolTrimTo(self.pool, 0)) }
    }

    fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        bound!(self, cuMemGetInfo_v2(&mut free, &mut total)).map(|()| free)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<usize> {
        let mut memory = ptr::null_mut();
        bound!(self, cuMemHostAlloc(&mut memory, bytes, 0))
            .map_err(out_of_memory("the host", bytes))?;
        Ok(memory.expose_provenance())
    }

    unsafe fn free_pinned(&self, address: usize, _bytes: usize) -> Result<()> {
        bound!(self, cuMemFreeHost(address as _))
    }

    unsafe fn copy(
        &self,
        stream: RawStream,
        direction: Direction,
        to: usize,
        from: usize,
        bytes: usize,
    ) -> Result<()> {
        let stream = stream.0 as _;
        match direction {
            Direction::ToDevice => {
                bound!(self, cuMemcpyHtoDAsync_v2(to as _, from as _, bytes, stream))
            }
            Direction::ToHost => {
                bound!(self, cuMemcpyDtoHAsync_v2(to as _, from as _, bytes, stream))
            }
            Direction::OnDevice => {
                bound!(self, cuMemcpyDtoDAsync_v2(to as _, from as _, bytes, stream))
            }
        }
    }

    unsafe fn zero(&self, stream: RawStream, address: usize, bytes: usize) -> Result<()> {
        bound!(self, cuMemsetD8Async(address as u64, 0, bytes, stream.0 as _))
    }

    fn encode_tensor_map(&self, fields: &TensorMapFields) -> Result<[u8; 128]> {
        if self.capability < 90 {
            return Err(no_tensor_maps(&self.info));
        }
        let _bound = self.bind()?;
        tensor_map::encode(self.driver, fields)
    }

    fn candidates<'a>(&self, images: &[Image<'a>]) -> Vec<Image<'a>> {
        code::candidates(self.capability, images)
    }

    unsafe fn load(&self, image: &[u8]) -> Result<RawModule> {
        let _bound = self.bind()?;
        // SAFETY: the context is bound, and the caller vouches for the image.
        unsafe { self.load_image(image) }
    }

    unsafe fn unload(&self, module: RawModule) -> Result<()> {
        bound!(self, cuModuleUnload(module.0 as _))
    }

    unsafe fn function(&self, module: RawModule, symbol: &str) -> Result<Option<Function>> {
        let _bound = self.bind()?;
        // SAFETY: the context is bound, and the module is alive.
        unsafe { self.find(module, symbol) }
    }

    unsafe fn prefer_carveout(&self, function: &Function, bytes: usize) -> Result<()> {
        let attribute =
            sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
        let percent = bytes.min(self.info.max_shared_bytes) * 100 / self.info.max_shared_bytes;
        bound!(self, cuFuncSetAttribute(function.raw.0 as _, attribute, percent as i32))
    }

    unsafe fn constant(
        &self,
        module: RawModule,
        symbol: &str,
        bytes: usize,
    ) -> Result<Option<Vec<u8>>> {
        // SAFETY: the caller's promise.
        let Some(place) = unsafe { self.variable(module, symbol) }? else { return Ok(None) };
        let (address, size) = (place.start, place.len());
        // The null stream would wait for other libraries' work, and break their captures.
        let (stream, mut value) = (self.create_stream()?, vec![0u8; bytes.min(size)]);
        let (to, len) = (value.as_mut_ptr().expose_provenance(), value.len());
        // SAFETY: both ranges are that long, and the copy ends before its stream does.
        let read = || unsafe {
            let copied = self.copy(stream, Direction::ToHost, to, address, len);
            copied.and(self.synchronize(stream)).and(self.destroy_stream(stream))
        };
        // In the default mode, that wait would void another library's capture.
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        bound!(self, cuThreadExchangeStreamCaptureMode(&mut mode))?;
        let read = read();
        bound!(self, cuThreadExchangeStreamCaptureMode(&mut mode)).and(read)?;
        Ok(Some(value).filter(|_| size == bytes))
    }

    unsafe fn variable(&self, module: RawModule, symbol: &str) -> Result<Option<Range<usize>>> {
        let (Ok(symbol), mut address, mut size) = (CString::new(symbol), 0, 0) else {
            return Ok(None);
        };
        let name = symbol.as_ptr();
        match bound!(self, cuModuleGetGlobal_v2(&mut address, &mut size, module.0 as _, name)) {
            Err(error) if driver::has_code(&error, sys::CUresult::CUDA_ERROR_NOT_FOUND) => Ok(None),
            found => found.map(|()| Some(address as usize..address as usize + size)),
        }
    }

    unsafe fn resident_blocks(
        &self,
        function: &Function,
        threads: u32,
        dynamic_shared_bytes: usize,
    ) -> Result<u32> {
        let (mut blocks, function, threads) = (0, function.raw.0 as _, threads as i32);
        let shared = dynamic_shared_bytes;
        bound!(
            self,
            cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, shared)
        )?;
        Ok(blocks as u32)
    }

    unsafe fn launch(&self, stream: RawStream, call: &KernelCall<'_>) -> Result<()> {
        let _bound = self.bind()?;
        // SAFETY: the context is bound, and the caller vouches for the launch.
        unsafe { self.launch_call(stream, call) }
    }

    unsafe fn capture(
        &self,
        stream: RawStream,
        submit: &mut dyn FnMut() -> Result<()>,
    ) -> Result<RawGraph> {
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // The stricter modes would make other threads' allocations fail meanwhile.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        bound!(self, cuStreamBeginCapture_v2(stream.0 as _, mode))?;
        let submitted = submit();
        let _bound = self.bind()?;
        // SAFETY: the stream is capturing, and the graph is destroyed once it has been instantiated.
        unsafe {
            let built = submitted
                .and(call!(self.driver, cuStreamEndCapture(stream.0 as _, &mut graph)))
                .and_then(|()| {
                    call!(self.driver, cuGraphInstantiateWithFlags(&mut executable, graph, 0))
                });
            if !graph.is_null() {
                (self.driver.api.cuGraphDestroy)(graph);
            }
            built.map(|()| RawGraph(executable as usize))
        }
    }

    unsafe fn replay(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        bound!(self, cuGraphLaunch(graph.0 as _, stream.0 as _))
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) -> Result<()> {
        bound!(self, cuGraphExecDestroy(graph.0 as _))
    }
}
