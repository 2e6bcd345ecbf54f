//! Which geometries a kernel is right for, and choosing among them.

use bytemuck::Pod;

use super::{KernelArgs, TiledKernel, limits, tiled};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, in_op};
use crate::geometry::{Dim3, Plan};
use crate::runtime::{Device, LoadedKernel, Stream, Variable};

/// The blocks that a kernel is right for, besides its policy's own. `max_threads` bounds them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blocks {
    /// No other.
    Policy,
    /// Lines of whole waves whose length is a power of two, as a tree reduction needs.
    PowersOfTwo,
    /// Lines of whole waves, as shuffles need.
    WholeWaves,
    /// Lines of any length.
    AnyLine,
    /// Blocks of any shape.
    AnyShape,
}

/// The grids that a kernel is right for, besides the one that its policy gives for the block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grids {
    /// No other.
    Policy,
    /// With more blocks along x: the kernel tests its index against the length.
    Longer,
    /// With any number of blocks along x but none: the kernel has a grid-stride loop.
    AnyLength,
}

impl Blocks {
    fn check(self, block: Dim3, own: Dim3, wave: u32) -> Result<()> {
        let is_line = block == Dim3::x(block.x);
        let whole_waves = is_line && block.x.is_multiple_of(wave);
        let allowed = match self {
            _ if block == own => return Ok(()),
            Self::Policy => format!("only its own, block({own})"),
            Self::PowersOfTwo if !(whole_waves && block.x.is_power_of_two()) => {
                format!("lines whose length is a power of two from {wave}")
            }
            Self::WholeWaves if !whole_waves => {
                format!("lines whose length is a multiple of {wave}")
            }
            Self::AnyLine if !is_line => "lines along x".into(),
            _ => return Ok(()),
        };
        Err(Error::invalid_geometry(format!(
            "block({block}) is refused; the kernel allows {allowed}"
        )))
    }
}

impl Grids {
    fn check(self, grid: Dim3, own: Dim3, block: Dim3) -> Result<()> {
        let same_across = (grid.y, grid.z) == (own.y, own.z);
        let allowed = match self {
            _ if grid == own => return Ok(()),
            Self::Longer if same_across && grid.x > own.x => return Ok(()),
            Self::AnyLength if same_across && grid.x > 0 => return Ok(()),
            Self::Policy => "alone",
            Self::Longer => "or one that is longer along x",
            Self::AnyLength => "or one with any other number of blocks along x but none",
        };
        Err(Error::invalid_geometry(format!(
            "grid({grid}) is refused; with block({block}) the kernel allows grid({own}) {allowed}"
        )))
    }
}

/// A caller's choice of grid or block. What it leaves open, the kernel's policy decides.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Geometry {
    grid: Option<Dim3>,
    block: Option<Dim3>,
}

impl Geometry {
    /// Leaves both to the policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the grid.
    pub fn grid(self, grid: Dim3) -> Self {
        Self { grid: Some(grid), ..self }
    }

    /// Sets the block.
    pub fn block(self, block: Dim3) -> Self {
        Self { block: Some(block), ..self }
    }
}

/// A kernel's constants. The checks take these, so that they are compiled once for all kernels.
struct Rules {
    max_threads: u32,
    blocks: Blocks,
    grids: Grids,
}

impl Rules {
    const fn of<K: TiledKernel>() -> Self {
        Self { max_threads: K::MAX_THREADS, blocks: K::BLOCKS, grids: K::GRIDS }
    }

    #[inline]
    fn max_threads(&self, kernel: &LoadedKernel) -> u32 {
        self.max_threads.min(kernel.function.max_threads)
    }

    #[inline]
    fn block(
        &self,
        own: Dim3,
        geometry: Geometry,
        device: &DeviceInfo,
        kernel: &LoadedKernel,
    ) -> Result<Dim3> {
        let block = geometry.block.unwrap_or(own);
        limits::check_block(block, device, self.max_threads(kernel))?;
        self.blocks.check(block, own, device.wave_size)?;
        Ok(block)
    }

    /// `own` has a checked block, and the policy's grid for it.
    #[inline]
    fn plan(
        &self,
        mut own: Plan,
        geometry: Geometry,
        device: &DeviceInfo,
        kernel: &LoadedKernel,
    ) -> Result<Plan> {
        if own.is_cooperative
            && self.grids == Grids::AnyLength
            && own.dynamic_shared_bytes <= device.max_shared_bytes
        {
            let across = Dim3 { x: 1, ..own.grid }.count().max(1);
            let resident = kernel.cooperative_blocks(own.block, own.dynamic_shared_bytes)?;
            own.grid.x = own.grid.x.min((u64::from(resident) / across).max(1) as u32);
        }
        let plan = Plan { grid: geometry.grid.unwrap_or(own.grid), ..own };
        self.grids.check(plan.grid, own.grid, own.block)?;
        limits::check_plan(&plan, device, kernel)?;
        Ok(plan)
    }
}

/// The checked plan for valid arguments.
#[inline]
pub(crate) fn plan<K: TiledKernel>(
    args: &K::Args<'_>,
    geometry: Geometry,
    device: &DeviceInfo,
    kernel: &LoadedKernel,
) -> Result<Plan> {
    let rules = const { &Rules::of::<K>() };
    let block = rules.block(K::block_size(args, device), geometry, device, kernel)?;
    let own = Plan {
        block,
        dynamic_shared_bytes: K::dynamic_shared_bytes(args, block, device),
        grid: K::grid_size(args, block, device)?,
        cluster: K::cluster_size(args, device),
        is_cooperative: K::COOPERATIVE,
    };
    rules.plan(own, geometry, device, kernel)
}

/// Looking at and overriding the geometry of a [`TiledKernel`]. Every one has this trait.
pub trait LaunchPolicy: TiledKernel + Sized {
    /// Whether this program holds code of the kernel that the device takes. It is for choosing
    /// between a kernel that is built for some architectures and one that is built for all.
    fn is_available(device: &Device) -> bool {
        let bytes = <Self::Args<'static>>::WIRE.size;
        Self::instance().is_some_and(|instance| device.has_kernel(instance, bytes))
    }

    /// Whether its code on this device can run in clusters. A card that has them may be running an
    /// older card's PTX.
    fn has_cluster_code(device: &Device) -> bool {
        // Waiting for a predecessor came with the same architecture.
        let is_posing = device.info().poses_as_card();
        tiled::load::<Self>(device).is_ok_and(|it| is_posing || it.function.waits_for_predecessor)
    }

    /// What a launch with this choice would do. [`Geometry::new`] gives the policy's own plan.
    fn plan(device: &Device, args: &Self::Args<'_>, geometry: Geometry) -> Result<Plan> {
        let planned = Self::validate(args)
            .and_then(|()| tiled::load::<Self>(device))
            .and_then(|kernel| plan::<Self>(args, geometry, device.info(), &kernel));
        in_op(planned, Self::name)
    }

    /// Of the policy's block and the allowed lines of whole waves, the one that keeps the most
    /// threads on a multiprocessor, given the kernel's registers and shared memory. Ties go to the
    /// block that is closest to the policy's.
    fn best_occupancy_block(device: &Device, args: &Self::Args<'_>) -> Result<Dim3> {
        let own = Self::plan(device, args, Geometry::new())?;
        let (kernel, info) = (tiled::load::<Self>(device)?, device.info());
        let rank = |plan: Plan| -> Result<_> {
            let threads = plan.block.count();
            let blocks = kernel.resident_blocks(threads as u32, plan.dynamic_shared_bytes)?;
            Ok((
                threads * u64::from(blocks),
                std::cmp::Reverse(threads.abs_diff(own.block.count())),
            ))
        };
        let mut best = (rank(own)?, own.block);
        for waves in 1..=Rules::of::<Self>().max_threads(&kernel) / info.wave_size {
            let line = Geometry::new().block(Dim3::x(waves * info.wave_size));
            if let Ok(plan) = plan::<Self>(args, line, info, &kernel) {
                best = std::cmp::max_by_key((rank(plan)?, plan.block), best, |(rank, _)| *rank);
            }
        }
        Ok(best.1)
    }

    /// A `__device__` or `__constant__` variable of its C++ on this device. The instances of one kernel share
    /// it, and no other kernel does.
    ///
    /// # Safety
    /// It holds elements of `T`, and the kernel's promise holds whatever the program writes there.
    unsafe fn variable<T: Pod>(device: &Device, name: &str) -> Result<Variable<T>> {
        let found = || {
            let module = &tiled::load::<Self>(device)?.module;
            let mut symbols = Variable::<T>::symbols_of(name).into_iter();
            let found =
                symbols.find_map(|symbol| module.variable(device, name, &symbol).transpose());
            let problem = || {
                format!(
                    "is `{name}`, but it has no `__device__` or `__constant__` variable of that name"
                )
            };
            found.ok_or_else(|| Error::invalid_argument("name", problem()))??.cast()
        };
        in_op(found(), Self::name)
    }

    /// Launches with a grid or block of the caller's. One that the kernel does not allow is refused.
    fn launch_with(stream: &Stream, args: Self::Args<'_>, geometry: Geometry) -> Result<()> {
        in_op(tiled::launch::<Self>(stream, &args, geometry), Self::name)
    }

    /// Launches, and leaves the arguments to the caller, for an op that launches several times.
    fn launch_by_ref(stream: &Stream, args: &mut Self::Args<'_>) -> Result<()> {
        in_op(tiled::launch::<Self>(stream, args, Geometry::new()), Self::name)
    }
}

impl<K: TiledKernel> LaunchPolicy for K {}
