//! Grids, blocks and the plan of one launch.

use std::fmt;

use crate::error::{Error, Result};

/// The extent of a grid in blocks, or of a block in threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Dim3 {
    /// The axis along which neighbouring threads lie.
    pub x: u32,
    /// The second axis.
    pub y: u32,
    /// The third axis.
    pub z: u32,
}

impl Dim3 {
    /// A line.
    pub const fn x(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }

    /// A rectangle.
    pub const fn xy(x: u32, y: u32) -> Self {
        Self { x, y, z: 1 }
    }

    /// A box.
    pub const fn xyz(x: u32, y: u32, z: u32) -> Self {
        Self { x, y, z }
    }

    /// `x * y * z`, saturating.
    pub const fn count(self) -> u64 {
        (self.x as u64 * self.y as u64).saturating_mul(self.z as u64)
    }

    /// The smallest line of these blocks that has a thread along x for each of `len` elements.
    pub fn grid_covering(self, len: usize) -> Result<Self> {
        self.grid_covering_xyz(len, 1, 1)
    }

    /// The smallest grid of these blocks that covers `width` by `height` elements.
    pub fn grid_covering_xy(self, width: usize, height: usize) -> Result<Self> {
        self.grid_covering_xyz(width, height, 1)
    }

    /// The smallest grid of these blocks that covers `width` by `height` by `depth` elements.
    pub fn grid_covering_xyz(self, width: usize, height: usize, depth: usize) -> Result<Self> {
        let cover = |len: usize, threads: u32| {
            if threads == 0 {
                return Err(Error::invalid_geometry(format!("block({self}) has no threads")));
            }
            let blocks = len.div_ceil(threads as usize);
            u32::try_from(blocks).map_err(|_| {
                Error::invalid_geometry(format!(
                    "{len} elements need {blocks} blocks of {threads}, over the limit of {}; \
                     use a grid-stride loop",
                    u32::MAX
                ))
            })
        };
        Ok(Self::xyz(cover(width, self.x)?, cover(height, self.y)?, cover(depth, self.z)?))
    }

    pub(crate) const fn axes(self) -> [u32; 3] {
        [self.x, self.y, self.z]
    }
}

/// Leaves out trailing ones: `256`, `16, 16` or `4, 1, 2`.
impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { x, y: 1, z: 1 } => write!(f, "{x}"),
            Self { x, y, z: 1 } => write!(f, "{x}, {y}"),
            Self { x, y, z } => write!(f, "{x}, {y}, {z}"),
        }
    }
}

/// The geometry of one launch. It prints as `grid(4), block(256)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Plan {
    /// Blocks in the grid.
    pub grid: Dim3,
    /// Threads in a block.
    pub block: Dim3,
    /// Blocks in a cluster.
    pub cluster: Dim3,
    /// Bytes of `extern __shared__` memory for each block.
    pub dynamic_shared_bytes: usize,
    /// Whether all blocks are resident together, so that they may wait for each other.
    pub is_cooperative: bool,
}

impl Plan {
    /// A launch with no clusters and no dynamic shared memory.
    pub const fn new(grid: Dim3, block: Dim3) -> Self {
        Self { grid, block, cluster: Dim3::x(1), dynamic_shared_bytes: 0, is_cooperative: false }
    }

    /// Sets the bytes of `extern __shared__` memory.
    pub const fn dynamic_shared_bytes(self, dynamic_shared_bytes: usize) -> Self {
        Self { dynamic_shared_bytes, ..self }
    }

    /// Makes it a cooperative launch, in which `cooperative_groups::this_grid().sync()` works. A grid
    /// that cannot be resident is then refused.
    pub const fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "grid({}), block({})", self.grid, self.block)?;
        if self.cluster.count() != 1 {
            write!(f, ", cluster({})", self.cluster)?;
        }
        if self.dynamic_shared_bytes != 0 {
            write!(f, ", shared({} bytes)", self.dynamic_shared_bytes)?;
        }
        if self.is_cooperative {
            f.write_str(", cooperative")?;
        }
        Ok(())
    }
}
