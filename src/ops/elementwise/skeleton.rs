//! The skeleton for elementwise functors over views, of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::operands::{
    CPU_STRETCH, ELEMENT_TILES, FEW, LINES, Route, TILE_SIDE, TILE_THREADS, TILES, VARIANTS, Walk,
};
use super::patches::PatchPlan;
use crate::ops::inputs::{Inputs, IntoViews, Rearrange, Views};
use crate::prelude::*;
use crate::{Checked, Functor};

/// A C++ function of the elements at one index, which [`Broadcast`] applies to views.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ `operator()` takes
/// the [`Args`](Self::Args), unless they are `()`, then one element of each input, and returns a
/// number that converts to the output's type. With `static constexpr bool takes_packs = true` it
/// takes and returns a `tilekit::Pack` of any length instead, and so can branch once for several.
///
/// # Safety
/// For all arguments and elements, the functor stays within its arguments, has no data race, and
/// uses no barrier or shuffle. It is also called on zeros past the edges, and those results are
/// dropped.
pub unsafe trait BroadcastFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of each input, as a tuple.
    type Inputs: Inputs;

    /// The element type of the output.
    type Output: Storage;
}

/// Applies the functor `F` to views with any strides, at the speed of the built-in ops.
///
/// A functor is compiled by its crate's build.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn with_each_row<'a, F>(
///     options: F::Args<'a>,
///     x: View<'a, f32>,
///     row: &'a [f32],
///     y: ViewMut<'a, f32>,
/// ) -> Result<()>
/// where
///     F: BroadcastFn<Inputs = (f32, f32), Output = f32>,
/// {
///     Broadcast::<F>::run(BroadcastArgs::new(options, (x, row), y))
/// }
/// ```
pub struct Broadcast<F>(PhantomData<fn() -> F>);

/// The arguments of [`Broadcast`].
#[derive(OpArgs)]
pub struct BroadcastArgs<'a, F: BroadcastFn> {
    functor: F::Args<'a>,
    inputs: Views<'a, F::Inputs>,
    output: ViewMut<'a, F::Output>,
}

impl<'a, F: BroadcastFn> BroadcastArgs<'a, F> {
    /// `inputs` is a tuple. Each is broadcast to the shape of `output`, by NumPy's rule.
    pub fn new(
        functor: F::Args<'a>,
        inputs: impl IntoViews<'a, F::Inputs>,
        output: impl Into<ViewMut<'a, F::Output>>,
    ) -> Self {
        Self { functor, inputs: inputs.into_views(), output: output.into() }
    }
}

impl<F: BroadcastFn> fmt::Debug for BroadcastArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BroadcastArgs")
            .field("inputs", &self.inputs)
            .field("output", &self.output)
            .finish_non_exhaustive()
    }
}

impl<F: BroadcastFn> Launch for Broadcast<F> {
    type Arguments<'a> = BroadcastArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        Walk::new(args.output.region(), &args.inputs, &[]).map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        applies(variant, &args.inputs, &args.output, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        prefers(&args.inputs, &args.output, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        enqueue::<F>(stream, args.functor, args.inputs, args.output, variant)
    }
}

pub(super) fn applies<O: Storage>(
    variant: Variant,
    inputs: &dyn OpArgs,
    output: &ViewMut<'_, O>,
    device: &Device,
) -> bool {
    Walk::new(output.region(), inputs, &[]).is_ok_and(|walk| walk.applies(variant, device.info()))
}

pub(super) fn takes_patches<O: Storage>(
    inputs: &dyn OpArgs,
    output: &View<'_, O>,
    device: &Device,
) -> bool {
    Walk::new(output.region(), inputs, &[]).is_ok_and(|walk| walk.takes_patches(device.info()))
}

pub(super) fn prefers<O: Storage>(
    inputs: &dyn OpArgs,
    output: &ViewMut<'_, O>,
    device: &Device,
) -> Option<Variant> {
    Walk::new(output.region(), inputs, &[]).ok()?.prefers(device.info())
}

pub(super) fn enqueue<'a, F: BroadcastFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    inputs: Views<'a, F::Inputs>,
    output: ViewMut<'a, F::Output>,
    variant: Variant,
) -> Result<()> {
    let walk = Walk::new(output.region(), &inputs, &[])?;
    if output.is_empty() {
        return Ok(());
    }
    // A caller can come here with any variant, and a route is for one kernel alone.
    let variant = if walk.applies(variant, stream.device().info()) { variant } else { LINES };
    let Route {
        output: layout,
        inputs: layouts,
        tasks: [tasks, tasks_down, tasks_across],
        block,
        lens,
        patches,
        shared_bytes,
    } = walk.route(variant, stream.device().info())?;
    // SAFETY: the walk only broadcasts inputs, and reorders and joins axes.
    let (inputs, output) = unsafe { (inputs.rearranged(&layouts)?, output.rearranged(layout)?) };
    let mut args = BroadcastKernelArgs {
        first: 0,
        tasks,
        tasks_down,
        tasks_across,
        lens,
        shared_bytes,
        block,
        patches,
        functor,
        inputs,
        output,
    };
    if variant == FEW {
        return BroadcastKernel::<F, 3>::launch(stream, args);
    }
    // A loop in the kernel would hold all of its arguments in registers, so the rare grid that is too
    // long is split here.
    while args.first < tasks {
        match variant {
            TILES => BroadcastKernel::<F, 1>::launch_by_ref(stream, &mut args),
            ELEMENT_TILES => BroadcastKernel::<F, 2>::launch_by_ref(stream, &mut args),
            _ => BroadcastKernel::<F, 0>::launch_by_ref(stream, &mut args),
        }?;
        let block = Dim3::xy(block[0], block[1]);
        args.first +=
            grid(tasks - args.first, block, stream.device().info()).x as usize * block.y as usize;
    }
    Ok(())
}

fn grid(tasks: usize, block: Dim3, device: &DeviceInfo) -> Dim3 {
    device.grid_capped(tasks.div_ceil(block.y as usize), block)
}

#[derive(KernelArgs)]
struct BroadcastKernelArgs<'a, A, I, O: Storage> {
    /// The task of the first team or block.
    first: usize,
    tasks: usize,
    tasks_down: usize,
    tasks_across: usize,
    lens: [[u32; 3]; 3],
    shared_bytes: usize,
    block: [u32; 2],
    patches: PatchPlan,
    functor: A,
    inputs: I,
    output: ViewMut<'a, O>,
}

#[kernel(
    source = "tilekit/elementwise/kernel.hpp",
    functor = "tilekit::skeletons::BroadcastKernel",
    skeleton = BroadcastFn,
    constants = [CPU_STRETCH, TILE_SIDE, TILE_THREADS],
    FORM = [0, 1, 2, 3],
    max_threads = 256
)]
struct BroadcastKernel<F, const FORM: u32>;

// SAFETY: only `enqueue` makes the arguments, with views of one shape and the tasks that cover it.
// Lines and windows clip at its edges, and `BroadcastFn` vouches for the functor.
unsafe impl<F: BroadcastFn, const FORM: u32> TiledKernel for BroadcastKernel<F, FORM> {
    type Args<'a> = BroadcastKernelArgs<'a, F::Args<'a>, Views<'a, F::Inputs>, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(args.block[0], args.block[1])
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        if FORM == 3 {
            block.grid_covering(args.tasks)
        } else {
            Ok(grid(args.tasks - args.first, block, device))
        }
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.shared_bytes
    }
}
