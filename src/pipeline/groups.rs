//! The table of the grouped scheduler, which is made on the device.

use crate::prelude::*;

/// A kernel's coordinates reach so far.
const MAX_ROWS: usize = 1 << 30;

/// Rows in groups whose sizes are on the device, cut into rows of tiles: what the `groups` of a
/// [`TileFn`](super::TileFn)'s C++ returns.
#[derive(Debug)]
pub struct GroupTiles {
    table: Buffer<[i32; 4]>,
    tile_rows: usize,
}

impl GroupTiles {
    /// Queues the kernel that makes the table. The groups follow each other from row 0. A negative size
    /// counts as 0, and a group ends where the `rows` do. Any rows after the last group get tiles too.
    pub fn new(
        stream: &Stream,
        sizes: Slice<'_, i32>,
        rows: usize,
        tile_rows: usize,
    ) -> Result<Self> {
        if !(1..=MAX_ROWS).contains(&tile_rows) {
            return Err(Error::invalid_argument(
                "tile_rows",
                format!("is {tile_rows}; it must be from 1 to 2³⁰"),
            ));
        }
        // Each group, and the rest, may end within a tile.
        let most = (rows / tile_rows).saturating_add(rows.min(sizes.len() + 1));
        if most.saturating_mul(tile_rows).max(sizes.len()) > MAX_ROWS {
            let problem = format!(
                "has {} groups of {rows} rows; in whole tiles of {tile_rows}, the limit is 2³⁰ rows",
                sizes.len()
            );
            return Err(Error::invalid_argument("sizes", problem));
        }
        let mut table = stream.scratch(most)?;
        let (rows, height) = (rows as i32, tile_rows as i32);
        let args = PlanGroupsArgs { rows, tile_rows: height, sizes, table: table.as_slice_mut() };
        PlanGroups::launch(stream, args)?;
        Ok(Self { table, tile_rows })
    }

    /// For the kernel's arguments.
    pub fn table(&self) -> Slice<'_, [i32; 4]> {
        self.table.as_slice()
    }

    /// The rows of the kernel's [`extent`](super::TileFn::extent), which has one matrix.
    pub fn extent_rows(&self) -> usize {
        self.table.len() * self.tile_rows
    }
}

#[derive(KernelArgs)]
struct PlanGroupsArgs<'a> {
    rows: i32,
    tile_rows: i32,
    sizes: Slice<'a, i32>,
    table: SliceMut<'a, [i32; 4]>,
}

#[kernel(
    source = "tilekit/scheduler/groups.hpp",
    functor = "tilekit::detail::PlanGroups",
    max_threads = 256
)]
struct PlanGroups;

// SAFETY: only `GroupTiles::new` makes the arguments, with room for the most tiles that the rows can make
// whatever the sizes are, and each is written by one thread.
unsafe impl TiledKernel for PlanGroups {
    type Args<'a> = PlanGroupsArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(256)
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }
}
