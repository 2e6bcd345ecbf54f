//! The CPU devices, on which work is done when the call that submits it returns.

mod abi;
mod block;
#[cfg(feature = "testing")]
pub mod checker;
pub mod compiler;
mod crash;
mod crew;
mod failure;
mod fiber;
mod float_mode;
mod grid;
mod memory;
mod module;
mod observer;
mod pages;
mod stacks;
mod stall;
mod tools;

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tilekit_model::archs::POSING;

use self::block::Job;
use self::memory::Memory;
use self::module::{Kernel, Module};
use self::tools::MAX_THREADS;
use crate::backend::{
    Backend, Direction, EventKind, Function, KernelCall, RawEvent, RawGraph, RawModule, RawStream,
};
use crate::device_info::{DeviceInfo, Platform};
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::image::Image;

/// On a checked device, and at the least in a cooperative launch.
const RESIDENT_BLOCKS: usize = 8;

/// Opens a CPU device by its name.
pub fn open(name: &str) -> Result<Box<dyn Backend>> {
    // A kernel that is built for every device has one image for both checked devices of 32 lanes.
    let (title, wave_size, archs): (_, _, &[_]) = match name {
        "cpu" => ("CPU", 32, &["cpu"]),
        "cpu-checked" => ("checked CPU", 32, &["cpu-checked"]),
        "cpu-checked-wave64" => ("checked CPU with waves of 64", 64, &["cpu-checked-wave64"]),
        POSING => ("checked CPU posing as sm_90", 32, &[POSING, "cpu-checked"]),
        _ => return Err(Error::unavailable(name, "there is no such CPU device")),
    };
    let checked = name != "cpu";
    if checked && !cfg!(feature = "testing") {
        return Err(Error::unavailable(name, "it needs tilekit's cargo feature `testing`"));
    }
    // The limits are an H100's, or with waves of 64 an MI300's.
    let like_amd = wave_size == 64;
    let info = DeviceInfo {
        id: name.into(),
        name: title.into(),
        platform: Platform::Cpu,
        arch: if name == POSING { "sm_90" } else { name }.into(),
        driver: concat!("tilekit ", env!("CARGO_PKG_VERSION")).into(),
        checked,
        wave_size,
        // Fixed where it is checked, so that a test launches the same grids on every machine.
        multiprocessors: if checked { 4 } else { crew::size() as u32 },
        max_threads_per_multiprocessor: MAX_THREADS as u32,
        max_threads_per_block: MAX_THREADS as u32,
        max_block: Dim3::xyz(1024, 1024, if like_amd { 1024 } else { 64 }),
        max_grid: Dim3::xyz(i32::MAX as u32, 65_535, 65_535),
        max_threads_per_axis: if like_amd { u32::MAX.into() } else { u64::MAX },
        max_cluster_blocks: if name == POSING { 8 } else { 1 },
        max_shared_bytes: if like_amd { 64 << 10 } else { 227 << 10 },
        cache_bytes: 0,
        memory_bytes: super::host_memory_bytes(),
    };
    Ok(Box::new(Cpu {
        memory: Memory::new(info.memory_bytes),
        #[cfg(feature = "testing")]
        unwritten: checker::Unwritten::new(checked),
        #[cfg(feature = "testing")]
        seed: if checked {
            checker::seed().map_err(|why| Error::unavailable(name, why))?
        } else {
            0
        },
        info,
        archs,
    }))
}

struct Cpu {
    info: DeviceInfo,
    /// Of the images that it runs, the best first.
    archs: &'static [&'static str],
    memory: Memory,
    #[cfg(feature = "testing")]
    seed: u64,
    #[cfg(feature = "testing")]
    unwritten: checker::Unwritten,
}

/// What a [`RawEvent`] points to: when it was last recorded.
type Event = Mutex<Instant>;

impl Cpu {
    /// On a checked device buffers lie apart, so that an overrun of one does not land in the next.
    fn padded(&self, bytes: usize) -> usize {
        if self.info.checked { bytes.saturating_add(bytes.clamp(4096, 1 << 20)) } else { bytes }
    }

    fn reserve(&self, bytes: usize) -> Result<usize> {
        self.memory.allocate(self.padded(bytes)).map_err(|reason| Error::OutOfMemory {
            device: self.info.name.clone(),
            requested: bytes as u128,
            reason,
        })
    }

    fn mark_written(&self, _address: usize, _bytes: usize) {
        #[cfg(feature = "testing")]
        self.unwritten.remove(_address.._address + _bytes);
    }
}

fn no_graphs<T>() -> Result<T> {
    Err(Error::unsupported("a CPU device runs work at once, and has no graphs of its own"))
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn is_immediate(&self) -> bool {
        true
    }

    fn create_stream(&self) -> Result<RawStream> {
        Ok(RawStream(0))
    }

    unsafe fn destroy_stream(&self, _: RawStream) -> Result<()> {
        Ok(())
    }

    unsafe fn synchronize(&self, _: RawStream) -> Result<()> {
        Ok(())
    }

    fn create_event(&self, _: EventKind) -> Result<RawEvent> {
        Ok(RawEvent(Box::into_raw(Box::new(Event::new(Instant::now()))) as usize))
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        // SAFETY: the handle is a live box from `create_event`.
        drop(unsafe { Box::from_raw(event.0 as *mut Event) });
        Ok(())
    }

    unsafe fn record(&self, _: RawStream, event: RawEvent) -> Result<()> {
        // SAFETY: the handle is a live box from `create_event`.
        *unsafe { &*(event.0 as *const Event) }.lock() = Instant::now();
        Ok(())
    }

    unsafe fn wait_for_event(&self, _: RawStream, _: RawEvent) -> Result<()> {
        Ok(())
    }

    unsafe fn synchronize_event(&self, _: RawEvent) -> Result<()> {
        Ok(())
    }

    unsafe fn is_event_done(&self, _: RawEvent) -> Result<bool> {
        Ok(true)
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        // SAFETY: the handles are live boxes from `create_event`.
        let [start, end] = [start, end].map(|event| *unsafe { &*(event.0 as *const Event) }.lock());
        Ok(end.saturating_duration_since(start))
    }

    unsafe fn allocate(&self, _: RawStream, bytes: usize) -> Result<usize> {
        let address = self.reserve(bytes)?;
        #[cfg(feature = "testing")]
        self.unwritten.insert(address..address + bytes);
        Ok(address)
    }

    unsafe fn free(&self, _: RawStream, address: usize, bytes: usize) -> Result<()> {
        self.mark_written(address, bytes);
        // SAFETY: the caller's promise.
        unsafe { self.free_pinned(address, bytes) }
    }

    fn trim(&self) -> Result<()> {
        self.memory.trim();
        tools::trim();
        Ok(())
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(pages::available())
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<usize> {
        self.reserve(bytes)
    }

    unsafe fn free_pinned(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the block came from `reserve`, and all work on it has run.
        unsafe { self.memory.free(address, self.padded(bytes)) };
        Ok(())
    }

    unsafe fn copy(
        &self,
        _: RawStream,
        _: Direction,
        to: usize,
        from: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: both ranges are valid, and they do not overlap.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) };
        self.mark_written(to, bytes);
        Ok(())
    }

    unsafe fn zero(&self, _: RawStream, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the range is valid.
        unsafe { self.memory.zero(address, bytes) };
        self.mark_written(address, bytes);
        Ok(())
    }

    fn note_written(&self, address: usize, bytes: usize) -> Result<()> {
        self.mark_written(address, bytes);
        Ok(())
    }

    #[cfg(feature = "testing")]
    fn note_unwritten(&self, address: usize, bytes: usize) -> Result<()> {
        self.unwritten.insert(address..address + bytes);
        Ok(())
    }

    #[cfg(feature = "testing")]
    fn encode_tensor_map(&self, fields: &super::TensorMapFields) -> Result<[u8; 128]> {
        match self.info.poses_as_card() {
            true => Ok(checker::encode_tensor_map(fields)),
            false => Err(super::no_tensor_maps(&self.info)),
        }
    }

    fn run_tasks(&self, task: &(dyn Fn(usize) + Sync), count: usize) -> Result<()> {
        let next = std::sync::atomic::AtomicUsize::new(0);
        let claim = || next.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        crew::share(count.saturating_sub(1), &|| {
            let numbers = std::iter::repeat_with(claim).take_while(|&number| number < count);
            float_mode::isolated(|| numbers.for_each(task));
        });
        Ok(())
    }

    fn candidates<'a>(&self, images: &[Image<'a>]) -> Vec<Image<'a>> {
        let own = images.iter().filter(|image| image.platform == Platform::Cpu);
        let built_for = |&arch| own.clone().filter(move |image| image.arch == arch);
        self.archs.iter().flat_map(built_for).copied().collect()
    }

    unsafe fn load(&self, image: &[u8]) -> Result<RawModule> {
        // A library that was linked with `-ffast-math` changes the mode as it is loaded.
        // SAFETY: the caller vouches for the code.
        let (module, _) = float_mode::isolated(|| unsafe { Module::load(image, self.archs) });
        Ok(RawModule(Box::into_raw(Box::new(module?)) as usize))
    }

    unsafe fn unload(&self, module: RawModule) -> Result<()> {
        // SAFETY: the handle is a live box from `load`.
        float_mode::isolated(|| drop(unsafe { Box::from_raw(module.0 as *mut Module) }));
        Ok(())
    }

    unsafe fn function(&self, module: RawModule, symbol: &str) -> Result<Option<Function>> {
        // SAFETY: the handle is a live box from `load`.
        Ok(unsafe { &*(module.0 as *const Module) }.function(symbol))
    }

    unsafe fn constant(
        &self,
        module: RawModule,
        symbol: &str,
        bytes: usize,
    ) -> Result<Option<Vec<u8>>> {
        // SAFETY: the handle is a live box from `load`, and the caller knows the constant's size.
        Ok(unsafe { (*(module.0 as *const Module)).constant(symbol, bytes) })
    }

    unsafe fn variable(&self, module: RawModule, symbol: &str) -> Result<Option<Range<usize>>> {
        // SAFETY: the handle is a live box from `load`.
        Ok(unsafe { &*(module.0 as *const Module) }.variables.get(symbol).cloned())
    }

    unsafe fn cooperative_blocks(&self, _: &Function, threads: u32, _: usize) -> Result<u32> {
        let most =
            if self.info.checked { RESIDENT_BLOCKS } else { RESIDENT_BLOCKS.max(crew::size()) };
        Ok(most.min(stacks::BUDGET / threads as usize) as u32)
    }

    unsafe fn resident_blocks(&self, _: &Function, _: u32, _: usize) -> Result<u32> {
        Ok(1)
    }

    unsafe fn launch(&self, _: RawStream, call: &KernelCall<'_>) -> Result<()> {
        // SAFETY: the handle points into a module that is still loaded.
        let kernel = unsafe { &*(call.function.raw.0 as *const Kernel) };
        let parameters: SmallVec<[_; 32]> =
            call.parameters.iter().map(|bytes| bytes.as_ptr()).collect();
        let arrivals = AtomicU64::new(0);
        let launch = abi::Launch {
            grid: call.plan.grid,
            block: call.plan.block,
            parameters: parameters.as_ptr(),
            suspend: fiber::suspend,
            checker: std::ptr::null_mut(),
            arrivals: if call.plan.is_cooperative {
                arrivals.as_ptr()
            } else {
                std::ptr::null_mut()
            },
        };
        let verdict = |failure: Option<String>| {
            failure.map_or(Ok(()), |what| {
                Err(Error::Kernel { report: format!("{} {what}", call.name) })
            })
        };
        #[cfg(feature = "testing")]
        if let Some(symbols) = &kernel.symbols {
            let (unwritten, device, seed) = (&self.unwritten, &self.info, self.seed);
            let check = checker::Check { call, symbols, unwritten, device, seed };
            // SAFETY: the caller has held the launch to the limits, and vouches for the kernel.
            return verdict(unsafe { check.run(kernel.run, launch) }.err());
        }
        // SAFETY: the caller has held the launch to the limits, and vouches for the kernel.
        let job = unsafe { Job::new(kernel.run, &launch, self.info.wave_size) };
        if call.plan.is_cooperative {
            grid::run_cooperatively(&job)
        } else {
            grid::run(&job, kernel)
        }
        verdict(job.failure.into_inner())
    }

    unsafe fn capture(&self, _: RawStream, _: &mut dyn FnMut() -> Result<()>) -> Result<RawGraph> {
        no_graphs()
    }

    unsafe fn replay(&self, _: RawStream, _: RawGraph) -> Result<()> {
        no_graphs()
    }

    unsafe fn destroy_graph(&self, _: RawGraph) -> Result<()> {
        no_graphs()
    }
}
