//! AMD cards, through HIP's runtime.

mod api;
mod cache;
mod card;
mod code_object;
pub mod compiler;
#[cfg(not(feature = "rocm-link"))]
mod library;
#[cfg(feature = "rocm-link")]
mod linked;
mod module;

use std::ops::Range;
use std::ptr;
use std::time::Duration;

pub use self::card::count;
use self::card::{Card, call, has_status};
#[cfg(not(feature = "rocm-link"))]
use self::library::load;
#[cfg(feature = "rocm-link")]
use self::linked::load;
use self::module::{Entry, Module};
use super::{
    Backend, Direction, EventKind, Function, KernelCall, RawEvent, RawGraph, RawModule, RawStream,
};
use crate::device_info::{DeviceInfo, Platform};
use crate::error::{Error, Result};
use crate::image::Image;

pub fn open(ordinal: usize) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Card::open(ordinal)?))
}

/// One HIP call with the card current.
macro_rules! bound {
    ($card:ident . $bind:ident, $($call:tt)*) => {{
        let _bound = $card.$bind()?;
        // SAFETY: handles and ranges are valid by `Backend`'s contract; other pointers are to locals.
        unsafe { call!($card.api, $($call)*) }
    }};
    ($card:ident, $($call:tt)*) => { bound!($card.bind, $($call)*) };
}

/// Marks a refused allocation as such.
fn out_of_memory(device: &str, bytes: usize) -> impl Fn(Error) -> Error {
    move |error| match has_status(&error, api::OUT_OF_MEMORY) {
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

    /// HIP 5.2 runs a module's kernel at once instead of capturing it.
    fn has_graphs(&self) -> bool {
        self.major_version >= 6
    }

    /// A HIP event keeps a pointer to its stream, and follows it in every later call.
    fn events_outlive_streams(&self) -> bool {
        false
    }

    fn create_stream(&self) -> Result<RawStream> {
        let mut stream = ptr::null_mut();
        bound!(self, hipStreamCreateWithFlags(&mut stream, api::STREAM_NON_BLOCKING))?;
        Ok(RawStream(stream as usize))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        let _bound = self.bind_to_release()?;
        let trimmed = self.cache.trim_where(|owner| owner == stream);
        // SAFETY: the stream is alive, and no event of the cache points to it any more.
        unsafe { call!(self.api, hipStreamDestroy(stream.0 as _)) }.and(trimmed)
    }

    unsafe fn retire_stream(&self, stream: RawStream, heir: RawStream) -> Result<()> {
        let _bound = self.bind_to_release()?;
        // SAFETY: the card is bound, and the rest is the caller's promise.
        unsafe { self.cache.bequeath(stream, heir) }
    }

    unsafe fn synchronize(&self, stream: RawStream) -> Result<()> {
        bound!(self, hipStreamSynchronize(stream.0 as _))
    }

    unsafe fn is_captured(&self, stream: RawStream) -> Result<bool> {
        let mut status = 0;
        bound!(self, hipStreamIsCapturing(stream.0 as _, &mut status)).map(|()| status != 0)
    }

    fn create_event(&self, kind: EventKind) -> Result<RawEvent> {
        let flags = match kind {
            EventKind::Order => api::EVENT_DISABLE_TIMING,
            EventKind::Timed => api::EVENT_BLOCKING_SYNC,
            EventKind::Stamp => 0,
        };
        let mut event = ptr::null_mut();
        bound!(self, hipEventCreateWithFlags(&mut event, flags))?;
        Ok(RawEvent(event as usize))
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        bound!(self.bind_to_release, hipEventDestroy(event.0 as _))
    }

    unsafe fn record(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        bound!(self, hipEventRecord(event.0 as _, stream.0 as _))
    }

    unsafe fn wait_for_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        bound!(self, hipStreamWaitEvent(stream.0 as _, event.0 as _, 0))
    }

    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()> {
        bound!(self, hipEventSynchronize(event.0 as _))
    }

    unsafe fn is_event_done(&self, event: RawEvent) -> Result<bool> {
        match bound!(self, hipEventQuery(event.0 as _)) {
            Err(error) if has_status(&error, api::NOT_READY) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let mut milliseconds = 0.0;
        bound!(self, hipEventElapsedTime(&mut milliseconds, start.0 as _, end.0 as _))?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    unsafe fn allocate(&self, stream: RawStream, bytes: usize) -> Result<usize> {
        let _bound = self.bind()?;
        // SAFETY: the card is bound, and the stream is alive.
        unsafe { self.cache.allocate(stream, bytes) }.map_err(out_of_memory(&self.info.id, bytes))
    }

    unsafe fn free(&self, stream: RawStream, address: usize, _bytes: usize) -> Result<()> {
        let _bound = self.bind_to_release()?;
        // SAFETY: the card is bound, and the rest is the caller's promise.
        unsafe { self.cache.free(stream, address) }
    }

    fn trim(&self) -> Result<()> {
        let _bound = self.bind()?;
        self.cache.trim()
    }

    fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        bound!(self, hipMemGetInfo(&mut free, &mut total)).map(|()| free)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<usize> {
        let mut memory = ptr::null_mut();
        bound!(self, hipHostMalloc(&mut memory, bytes, api::HOST_MALLOC_DEFAULT))
            .map_err(out_of_memory("the host", bytes))?;
        Ok(memory.expose_provenance())
    }

    unsafe fn free_pinned(&self, address: usize, _bytes: usize) -> Result<()> {
        bound!(self.bind_to_release, hipHostFree(address as _))
    }

    unsafe fn copy(
        &self,
        stream: RawStream,
        direction: Direction,
        to: usize,
        from: usize,
        bytes: usize,
    ) -> Result<()> {
        let kind = match direction {
            Direction::ToDevice => api::HOST_TO_DEVICE,
            Direction::ToHost => api::DEVICE_TO_HOST,
            Direction::OnDevice => api::DEVICE_TO_DEVICE,
        };
        bound!(self, hipMemcpyAsync(to as _, from as _, bytes, kind, stream.0 as _))
    }

    unsafe fn zero(&self, stream: RawStream, address: usize, bytes: usize) -> Result<()> {
        bound!(self, hipMemsetAsync(address as _, 0, bytes, stream.0 as _))
    }

    fn candidates<'a>(&self, images: &[Image<'a>]) -> Vec<Image<'a>> {
        let runs_here = |image: &Image<'_>| {
            image.platform == Platform::Rocm && code_object::runs_on(image.arch, &self.target)
        };
        let mut candidates: Vec<_> = images.iter().copied().filter(runs_here).collect();
        candidates.sort_by_key(|image| image.arch.contains("generic"));
        candidates
    }

    unsafe fn load(&self, image: &[u8]) -> Result<RawModule> {
        let _bound = self.bind()?;
        // SAFETY: the card is bound, and the caller vouches for the image.
        let module = unsafe { Module::load(self, image) }?;
        Ok(RawModule(Box::into_raw(Box::new(module)) as usize))
    }

    unsafe fn unload(&self, module: RawModule) -> Result<()> {
        let module = module.0 as *mut Module;
        bound!(self.bind_to_release, hipModuleUnload((*module).raw))?;
        // SAFETY: `load` boxed it, and HIP no longer reads its image.
        drop(unsafe { Box::from_raw(module) });
        Ok(())
    }

    unsafe fn function(&self, module: RawModule, symbol: &str) -> Result<Option<Function>> {
        let _bound = self.bind()?;
        // SAFETY: the card is bound, and the module is alive.
        unsafe { (*(module.0 as *const Module)).function(self, symbol) }
    }

    unsafe fn constant(
        &self,
        module: RawModule,
        symbol: &str,
        bytes: usize,
    ) -> Result<Option<Vec<u8>>> {
        // SAFETY: the module is alive.
        Ok(unsafe { &*(module.0 as *const Module) }.constant(symbol, bytes))
    }

    unsafe fn variable(&self, module: RawModule, symbol: &str) -> Result<Option<Range<usize>>> {
        let _bound = self.bind()?;
        // SAFETY: the card is bound, and the module is alive.
        unsafe { (*(module.0 as *const Module)).variable(self, symbol) }
    }

    /// Releases differ in that, and one that does not would run the kernel at once.
    fn captures_cooperative_launches(&self) -> bool {
        false
    }

    unsafe fn resident_blocks(
        &self,
        function: &Function,
        threads: u32,
        dynamic_shared_bytes: usize,
    ) -> Result<u32> {
        let mut blocks = 0;
        bound!(
            self,
            hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                Entry::of(function).raw(),
                threads as i32,
                dynamic_shared_bytes,
            )
        )?;
        Ok(blocks as u32)
    }

    unsafe fn launch(&self, stream: RawStream, call: &KernelCall<'_>) -> Result<()> {
        let _bound = self.bind()?;
        // SAFETY: the card is bound, and the caller vouches for the launch.
        unsafe { Entry::of(call.function).launch(self, stream.0 as _, call) }
    }

    unsafe fn capture(
        &self,
        stream: RawStream,
        submit: &mut dyn FnMut() -> Result<()>,
    ) -> Result<RawGraph> {
        let (_bound, api, stream) = (self.bind()?, self.api, stream.0 as _);
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is alive and ours alone, and the pointers are to locals. An executable
        // graph does not need the one that it was made from.
        unsafe {
            // The stricter modes would make other threads' allocations fail meanwhile.
            call!(api, hipStreamBeginCapture(stream, api::CAPTURE_RELAXED))?;
            let built =
                submit().and(call!(api, hipStreamEndCapture(stream, &mut graph))).and_then(|()| {
                    let (no_node, no_log) = (ptr::null_mut(), ptr::null_mut());
                    call!(api, hipGraphInstantiate(&mut executable, graph, no_node, no_log, 0))
                });
            if !graph.is_null()
                && let Err(error) = call!(api, hipGraphDestroy(graph))
            {
                log::warn!("releasing a captured graph on {}: {error}", self.info);
            }
            built.map(|()| RawGraph(executable as usize))
        }
    }

    unsafe fn replay(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        bound!(self, hipGraphLaunch(graph.0 as _, stream.0 as _))
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) -> Result<()> {
        bound!(self.bind_to_release, hipGraphExecDestroy(graph.0 as _))
    }
}
