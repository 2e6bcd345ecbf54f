//! The one trait that every back end implements.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};
use crate::geometry::Plan;
use crate::image::Image;
use crate::layout::Layout;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub usize);
    )*};
}

handles! {
    /// A driver's stream.
    RawStream,
    /// A driver's event.
    RawEvent,
    /// A loaded image.
    RawModule,
    /// An entry of a module, which lives as long as the module.
    RawFunction,
    /// An instantiated graph.
    RawGraph,
}

/// Every allocation starts at a multiple of this.
pub const ALLOCATION_ALIGNMENT: usize = 256;

/// An entry of a loaded module, and what the driver knows of it.
#[derive(Debug, Clone)]
pub struct Function {
    pub raw: RawFunction,
    /// The largest block that its launch bounds and registers allow.
    pub max_threads: u32,
    pub static_shared_bytes: usize,
    /// The size of each parameter, where the driver or the image tells.
    pub parameter_sizes: Option<Vec<usize>>,
    /// Whether a generated entry of this image waits for the kernel before it by itself.
    pub waits_for_predecessor: bool,
}

/// An argument as errors name it: `x`, or `inputs[1]`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArgName {
    /// The innermost named field.
    pub field: &'static str,
    /// The place in a tuple or array.
    pub index: Option<usize>,
}

impl ArgName {
    /// With no index.
    pub const fn named(field: &'static str) -> Self {
        Self { field, index: None }
    }

    /// The member at this place of the same field.
    pub const fn at(self, index: usize) -> Self {
        Self { index: Some(index), ..self }
    }
}

impl fmt::Display for ArgName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.field)?;
        self.index.map_or(Ok(()), |index| write!(f, "[{index}]"))
    }
}

/// Memory that a kernel was given, for a checked device to hold it to.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only the checker reads it"))]
pub struct Operand {
    pub name: ArgName,
    /// Of the element at index zero.
    pub address: usize,
    pub element_size: usize,
    pub layout: Layout,
    pub writable: bool,
}

/// One launch, already checked against the limits of the device and the function.
pub struct KernelCall<'a> {
    pub name: &'a str,
    pub function: &'a Function,
    /// The grid is not empty.
    pub plan: Plan,
    /// The bytes of each parameter, aligned as its type is. A generated entry has one.
    pub parameters: &'a [&'a [u8]],
    /// Empty unless the device is a checked one.
    #[cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only the checker reads it"))]
    pub operands: &'a [Operand],
}

/// The most axes of a tensor map.
pub const TENSOR_MAP_AXES: usize = 4;

/// A view that TMA can take, with the fastest axis first and absent ones last.
pub struct TensorMapFields {
    pub address: usize,
    pub element_size: usize,
    pub shape: [u64; TENSOR_MAP_AXES],
    pub stride_bytes: [u64; TENSOR_MAP_AXES],
    pub tile: [u32; TENSOR_MAP_AXES],
}

impl TensorMapFields {
    /// The width of the swizzle, which is that of a tile's row; or 0 for none.
    pub fn swizzle_bytes(&self) -> u32 {
        match self.tile[0] * self.element_size as u32 {
            bytes @ (32 | 64 | 128) => bytes,
            _ => 0,
        }
    }
}

pub fn no_tensor_maps(device: &DeviceInfo) -> Error {
    Error::unsupported(format!(
        "a tensor map needs an NVIDIA card of sm_90 or later, or cpu-checked-sm90, not {device}"
    ))
}

/// Which sides of a copy are device memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
    OnDevice,
}

/// What an event is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    /// Ordering alone, which is cheapest.
    Order,
    /// It has a time stamp, and a thread that waits for it sleeps.
    Timed,
    /// It has a time stamp, and a thread that waits for it may spin. The interrupt that would wake
    /// it costs the device about a microsecond.
    Stamp,
}

/// One open device. Any method may be called from any thread, and none panics.
///
/// A back end does what it is told: ordering between streams, lifetimes and limits are the
/// runtime's job. A status after which the device is unusable is `Error::Fault`, and exhausted
/// memory is `Error::OutOfMemory`.
///
/// The `unsafe` methods share one contract: each handle came from this back end and has not been
/// released, and each address range is non-empty and stays valid until the work on it has run.
pub trait Backend: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Whether work is finished when the call that submits it returns, in memory that the host
    /// shares. Such a device needs no ordering between streams, and has no graphs of its own.
    fn is_immediate(&self) -> bool {
        false
    }

    /// Whether [`capture`](Self::capture) works. If not, a replay submits each step again.
    fn has_graphs(&self) -> bool {
        !self.is_immediate()
    }

    /// Whether it works for a cooperative launch too.
    fn captures_cooperative_launches(&self) -> bool {
        true
    }

    /// Whether an event may be used after the stream that recorded it has been destroyed.
    fn events_outlive_streams(&self) -> bool {
        true
    }

    /// A stream that no other stream holds up.
    fn create_stream(&self) -> Result<RawStream>;
    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()>;
    /// Another library's stream is used no more, and `heir` follows all of its work.
    unsafe fn retire_stream(&self, _stream: RawStream, _heir: RawStream) -> Result<()> {
        Ok(())
    }
    unsafe fn synchronize(&self, stream: RawStream) -> Result<()>;
    /// Whether the driver is capturing a graph on it.
    unsafe fn is_captured(&self, _stream: RawStream) -> Result<bool> {
        Ok(false)
    }

    fn create_event(&self, kind: EventKind) -> Result<RawEvent>;
    /// The event may still be pending.
    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()>;
    unsafe fn record(&self, stream: RawStream, event: RawEvent) -> Result<()>;
    /// Holds the stream's later work until the event's latest record is reached.
    unsafe fn wait_for_event(&self, stream: RawStream, event: RawEvent) -> Result<()>;
    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()>;
    unsafe fn is_event_done(&self, event: RawEvent) -> Result<bool>;
    /// Both events are timed and done. Zero if `end` came first.
    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration>;

    /// Memory of unspecified contents, usable in the stream's order.
    unsafe fn allocate(&self, stream: RawStream, bytes: usize) -> Result<usize>;
    /// Releases memory once the stream's earlier work has run.
    unsafe fn free(&self, stream: RawStream, address: usize, bytes: usize) -> Result<()>;
    /// Hands the pool's idle memory back to the system.
    fn trim(&self) -> Result<()>;
    /// Bytes that neither this process, its pool included, nor another holds.
    fn free_memory(&self) -> Result<usize>;
    /// Page-locked host memory of unspecified contents.
    fn allocate_pinned(&self, bytes: usize) -> Result<usize>;
    /// No queued work uses the memory.
    unsafe fn free_pinned(&self, address: usize, bytes: usize) -> Result<()>;

    /// The ranges do not overlap. Host memory, pageable too, is in use until the stream has run.
    unsafe fn copy(
        &self,
        stream: RawStream,
        direction: Direction,
        to: usize,
        from: usize,
        bytes: usize,
    ) -> Result<()>;
    unsafe fn zero(&self, stream: RawStream, address: usize, bytes: usize) -> Result<()>;

    /// Tells a checked device that another library may write this range.
    fn note_written(&self, _address: usize, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Tells a checked device that nothing has written this range, as a new buffer has taken it.
    fn note_unwritten(&self, _address: usize, _bytes: usize) -> Result<()> {
        Ok(())
    }

    fn encode_tensor_map(&self, _fields: &TensorMapFields) -> Result<[u8; 128]> {
        Err(no_tensor_maps(self.info()))
    }

    /// Calls `task` for each number below `count`, on the device's cores if they are the host's.
    fn run_tasks(&self, _task: &(dyn Fn(usize) + Sync), _count: usize) -> Result<()> {
        Err(Error::unsupported(format!("{} cannot run the host's code", self.info())))
    }

    /// Those of `images` that might run here, the best first.
    fn candidates<'a>(&self, images: &[Image<'a>]) -> Vec<Image<'a>>;
    /// Loads an image, which need not outlive the call. One that is for another architecture is
    /// `Error::NoImage`. The caller vouches for the code.
    unsafe fn load(&self, image: &[u8]) -> Result<RawModule>;
    /// No queued work uses the module.
    unsafe fn unload(&self, module: RawModule) -> Result<()>;
    /// Finds an entry and lets it use all of the device's shared memory.
    unsafe fn function(&self, module: RawModule, symbol: &str) -> Result<Option<Function>>;
    /// Asks for so much of a multiprocessor to be shared memory, where it could also be L1.
    unsafe fn prefer_carveout(&self, _function: &Function, _bytes: usize) -> Result<()> {
        Ok(())
    }
    /// A constant's value, if the module has one of that name. It has so many bytes.
    unsafe fn constant(
        &self,
        module: RawModule,
        symbol: &str,
        bytes: usize,
    ) -> Result<Option<Vec<u8>>>;
    /// Where a `__device__` or `__constant__` variable lies, if the module has one of that symbol.
    unsafe fn variable(&self, module: RawModule, symbol: &str) -> Result<Option<Range<usize>>>;
    /// How many such blocks a cooperative launch may have.
    unsafe fn cooperative_blocks(
        &self,
        function: &Function,
        threads: u32,
        dynamic_shared_bytes: usize,
    ) -> Result<u32> {
        // SAFETY: the caller's promise.
        let each = unsafe { self.resident_blocks(function, threads, dynamic_shared_bytes) }?;
        Ok(each * self.info().multiprocessors)
    }
    /// How many such blocks one multiprocessor holds at a time.
    unsafe fn resident_blocks(
        &self,
        function: &Function,
        threads: u32,
        dynamic_shared_bytes: usize,
    ) -> Result<u32>;
    /// Allocates nothing on the heap once it is warm, unless the device is a checked one.
    unsafe fn launch(&self, stream: RawStream, call: &KernelCall<'_>) -> Result<()>;

    /// Makes a graph of the launches, copies and zero fills that `submit` puts on the stream, which
    /// nothing else is using. The stream is usable afterwards, whatever fails.
    unsafe fn capture(
        &self,
        stream: RawStream,
        submit: &mut dyn FnMut() -> Result<()>,
    ) -> Result<RawGraph>;
    unsafe fn replay(&self, stream: RawStream, graph: RawGraph) -> Result<()>;
    /// No replay of it is still queued.
    unsafe fn destroy_graph(&self, graph: RawGraph) -> Result<()>;
}
