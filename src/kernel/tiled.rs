//! One kernel launch: its arguments, its policy, and the checked path to the device.

use std::mem::MaybeUninit;
use std::sync::Arc;

use tilekit_model::wire::MAX_ARGS_BYTES;

use super::policy::{self, Blocks, Geometry, Grids, LaunchPolicy};
use super::{Checked, Compiled, KernelArgs, Launch, OpArgs, Variant};
use crate::backend::ArgName;
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, in_op};
use crate::geometry::{Dim3, Plan};
use crate::image::Instance;
use crate::runtime::{Device, LoadedKernel, Lowering, ParameterBlock, Stream, Submission};

/// A C++ functor with its arguments and its launch policy.
///
/// Implement it for a type marked [`#[kernel]`](macro@crate::kernel). That type then has
/// [`Launch`] and [`LaunchPolicy`].
///
/// # Safety
/// The implementation vouches for the C++ once, so that every launch is safe. For all arguments
/// that [`validate`](Self::validate) accepts, whatever the buffers hold, the functor touches only
/// the elements of its arguments and its shared memory, writes no input, leaves each `bool` 0 or 1,
/// and has no data race. That holds at the policy's own geometry and at every other that [`BLOCKS`](Self::BLOCKS) and
/// [`GRIDS`](Self::GRIDS) allow.
pub unsafe trait TiledKernel: Compiled {
    /// What the functor is called with.
    type Args<'a>: KernelArgs;

    /// The blocks that a caller or the tuner may use in place of the policy's.
    const BLOCKS: Blocks = Blocks::Policy;

    /// The grids that a caller may use in place of the policy's.
    const GRIDS: Grids = Grids::Policy;

    /// Whether its launches are [cooperative](Plan::cooperative). With [`Grids::AnyLength`], the policy's
    /// grid is then cut to what can be resident.
    const COOPERATIVE: bool = false;

    /// The bytes of an NVIDIA multiprocessor that should be shared memory while it runs, so that the rest
    /// is L1. With none, a launch that overlaps the one before it gets that one's share, which may leave
    /// too little L1 for many loads in flight. It is a hint, and no limit.
    const CARVEOUT: Option<usize> = None;

    /// Refuses arguments that the functor is not right for. It runs before every other method.
    fn validate(args: &Self::Args<'_>) -> Result<()>;

    /// Threads in a block: by default 256, or `max_threads` if that is less.
    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(Self::MAX_THREADS.min(256))
    }

    /// Blocks in the grid. A grid with none launches nothing.
    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3>;

    /// Bytes of `extern __shared__` memory for each block.
    fn dynamic_shared_bytes(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        0
    }

    /// Blocks in a cluster, on cards that have clusters.
    fn cluster_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(1)
    }
}

impl<K: TiledKernel> Launch for K {
    type Arguments<'a> = K::Args<'a>;

    fn op_name() -> String {
        K::name()
    }

    fn check_arguments(args: &K::Args<'_>) -> Result<()> {
        K::validate(args)
    }

    fn enqueue(stream: &Stream, args: Self::Arguments<'_>, variant: Variant) -> Result<()> {
        Self::launch_variant(stream, args, variant)
    }

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        Self::launch(stream, checked.into_parts().0)
    }

    fn other_blocks(device: &Device, args: &K::Args<'_>) -> Vec<Dim3> {
        let lines = [32, 64, 96, 128, 192, 256, 384, 512, 768, 1024].map(Dim3::x);
        let rectangles = [(8, 8), (16, 8), (16, 16), (32, 4), (32, 8), (32, 16), (64, 4), (32, 32)];
        let Ok(Plan { block: own, .. }) = K::plan(device, args, Geometry::new()) else {
            return Vec::new();
        };
        let rectangles = rectangles.into_iter().filter(|_| own.y > 1).map(|(x, y)| Dim3::xy(x, y));
        let blocks = lines.into_iter().chain(rectangles);
        blocks.filter(|&block| block != own && Self::allows_block(device, args, block)).collect()
    }

    fn allows_block(device: &Device, args: &K::Args<'_>, block: Dim3) -> bool {
        K::plan(device, args, Geometry::new().block(block)).is_ok()
    }

    fn launch_in_blocks(stream: &Stream, args: K::Args<'_>, block: Dim3) -> Result<()> {
        K::launch_with(stream, args, Geometry::new().block(block))
    }

    #[inline]
    fn launch(stream: &Stream, args: K::Args<'_>) -> Result<()> {
        in_op(launch::<K>(stream, &args, Geometry::default()), K::name)
    }
}

/// The kernel's code on this device.
#[inline]
pub(crate) fn load<K: TiledKernel>(device: &Device) -> Result<Arc<LoadedKernel>> {
    load_instance(device, K::instance(), K::INSTANCES, <K::Args<'static>>::WIRE.size)
}

#[inline]
fn load_instance(
    device: &Device,
    instance: Option<&'static Instance>,
    built: &[&str],
    args_bytes: usize,
) -> Result<Arc<LoadedKernel>> {
    let Some(instance) = instance else {
        let built = built.join(", ");
        return Err(Error::no_image(format!(
            "it was built only as {built}; add these parameters to the lists in its attribute"
        )));
    };
    device.kernel(instance, args_bytes)
}

#[inline]
pub(crate) fn launch<K: TiledKernel>(
    stream: &Stream,
    args: &K::Args<'_>,
    geometry: Geometry,
) -> Result<()> {
    K::validate(args)?;
    let kernel = load::<K>(stream.device())?;
    if let Some(bytes) = K::CARVEOUT {
        kernel.prefer_carveout(bytes)?;
    }
    let plan = policy::plan::<K>(args, geometry, stream.device().info(), &kernel)?;
    // SAFETY: the arguments are valid and the plan is one that the kernel allows, which is what
    // its `unsafe impl` vouches for.
    unsafe { launch_loaded(&Lowering::new(stream), &kernel, plan, args) }
}

/// Admits the arguments' memory, lowers them and queues the kernel.
///
/// # Safety
/// The kernel takes `A`, and keeps to these arguments' memory at this plan, which is within limits.
#[inline]
pub(crate) unsafe fn launch_loaded<A: KernelArgs>(
    cx: &Lowering<'_>,
    kernel: &Arc<LoadedKernel>,
    plan: Plan,
    args: &A,
) -> Result<()> {
    const { assert!(A::WIRE.size <= MAX_ARGS_BYTES && A::WIRE.align <= align_of::<ParameterBlock>()) };
    // SAFETY: the caller's promise.
    unsafe { submit(cx, kernel, plan, args, A::WIRE.size) }
}

/// Kernel arguments as a trait object, so that a submission is compiled once for all kernels.
trait AnyArgs: OpArgs {
    fn write(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()>;
}

impl<A: KernelArgs> AnyArgs for A {
    #[inline]
    fn write(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
        self.lower(cx, out)
    }
}

/// # Safety
/// As for [`launch_loaded`]; and the arguments take `bytes`, which a launch can hold.
#[inline]
unsafe fn submit(
    cx: &Lowering<'_>,
    kernel: &Arc<LoadedKernel>,
    plan: Plan,
    args: &dyn AnyArgs,
    bytes: usize,
) -> Result<()> {
    let variables = kernel.module.variables();
    let mut submission = Submission::new(cx.stream);
    submission.add_variables(&variables)?;
    args.visit(ArgName::named("args"), &mut |name, region| {
        submission.add(name, cx.tiles.source_of(region)).map(drop)
    })?;
    if plan.grid.count() == 0 {
        return Ok(());
    }

    const BLOCKS: usize = MAX_ARGS_BYTES / size_of::<ParameterBlock>();
    let mut storage = MaybeUninit::<[ParameterBlock; BLOCKS]>::uninit();
    let start = storage.as_mut_ptr().cast::<u8>();
    // SAFETY: the storage is large enough, and these bytes of it are initialised here.
    let wire = unsafe {
        start.write_bytes(0, bytes);
        std::slice::from_raw_parts_mut(start, bytes)
    };
    args.write(cx, wire)?;
    // SAFETY: the caller's promise; the visitor added all the memory that `lower` wrote down.
    unsafe { submission.launch(kernel, plan, &[wire]) }
}
