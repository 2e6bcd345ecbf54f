//! What a device is, and its limits.

use std::fmt;

use crate::geometry::Dim3;

/// The kind of a device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Platform {
    /// An NVIDIA GPU.
    Cuda,
    /// An AMD GPU.
    Rocm,
    /// The host's cores.
    Cpu,
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Rocm => "ROCm",
            Self::Cpu => "CPU",
        })
    }
}

/// A device's identity and limits, which a launch policy sizes its grid by.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that [`Device::open`](crate::Device::open) takes, such as `cuda:0` or `cpu`.
    pub id: String,
    /// The product's name, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// Whose driver runs it.
    pub platform: Platform,
    /// The instruction set: `sm_90` or `gfx942`; for a CPU device, its `id`, or the one that it poses as.
    pub arch: String,
    /// The driver's version, for people to read.
    pub driver: String,
    /// Whether every access of a kernel is checked.
    pub checked: bool,
    /// Threads in a warp or wave.
    pub wave_size: u32,
    /// Multiprocessors, compute units or cores.
    pub multiprocessors: u32,
    /// Threads that one multiprocessor holds at a time.
    pub max_threads_per_multiprocessor: u32,
    /// Threads in a block, over all axes.
    pub max_threads_per_block: u32,
    /// Threads along each axis of a block.
    pub max_block: Dim3,
    /// Blocks along each axis of a grid.
    pub max_grid: Dim3,
    /// Grid times block along any one axis; below 2³² on ROCm.
    pub max_threads_per_axis: u64,
    /// Blocks in a cluster: 8 from sm_90, fewer in a small MIG partition, and 1 where there are none.
    pub max_cluster_blocks: u32,
    /// Static plus dynamic shared memory of one block, in bytes.
    pub max_shared_bytes: usize,
    /// The last-level cache, in bytes; 0 where it is not known.
    pub cache_bytes: usize,
    /// The device's memory, in bytes.
    pub memory_bytes: usize,
}

impl DeviceInfo {
    /// Whether this is the plain CPU device, on which barriers and shuffles are dear.
    pub fn is_plain_cpu(&self) -> bool {
        self.platform == Platform::Cpu && !self.checked
    }

    /// Whether an operand of so many bytes that a launch reads once should be loaded as `Streaming`: a few
    /// of its size displace all else in the cache.
    pub fn streams(&self, bytes: usize) -> bool {
        bytes >= self.cache_bytes / 12
    }

    /// Whether this is a checked device that emulates a card's own instructions.
    pub(crate) fn poses_as_card(&self) -> bool {
        self.checked && self.arch != self.id
    }

    /// A line of `blocks` blocks, or the longest that the device takes: for grid-stride loops.
    pub fn grid_capped(&self, blocks: usize, block: Dim3) -> Dim3 {
        let by_threads = self.max_threads_per_axis / u64::from(block.x.max(1));
        Dim3::x((blocks as u64).min(by_threads).min(self.max_grid.x.into()) as u32)
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}
