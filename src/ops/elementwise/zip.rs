//! The skeleton for elementwise functors with scalars or several outputs, of any crate.

use std::fmt;
use std::marker::PhantomData;

use smallvec::SmallVec;

use super::zip_operands::{
    IntoOperands, IntoViewsMut, MAX_OUTPUTS, Operands, Outputs, Rearrange, ViewsMut, ViewsOrScalars,
};
use crate::ops::axes::{Axes, PACK_BYTES, packs_covering};
use crate::ops::checks::{broadcast_layout, check_same_shape};
use crate::ops::inputs::MAX_INPUTS;
use crate::prelude::*;
use crate::{ArgName, Checked, Functor, Layout};

const MAX_VIEWS: usize = MAX_OUTPUTS + MAX_INPUTS;

/// The packs of a line that a thread of the plain CPU takes.
const CPU_PACKS: usize = 256;

/// A C++ function from the elements at one index to one or more, which [`Zip`] applies to views.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ `operator()` takes
/// the [`Args`](Self::Args), unless they are `()`, then one element of each input. It returns a
/// number, or for several outputs a `tilekit::Tuple`. With `static constexpr bool takes_packs = true`
/// each of those is a `tilekit::Pack` of any length instead.
///
/// # Safety
/// For all arguments and elements, the functor stays within its arguments, has no data race, and
/// uses no barrier or shuffle. It is also called on zeros past the edges, and those results are
/// dropped.
pub unsafe trait ZipFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of each input, as a tuple.
    type Inputs: Operands;

    /// The element type of each output, as a tuple.
    type Outputs: Outputs;
}

/// Applies the functor `F` to views with any strides, and to scalars.
///
/// It is one kernel where [`Broadcast`](super::Broadcast) is four, so it builds faster, and is slower
/// for an operand that is transposed.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn by_ten<F>(x: &[i32], quotients: &mut [i32], remainders: &mut [i32]) -> Result<()>
/// where
///     F: for<'a> ZipFn<Args<'a> = (), Inputs = (i32, i32), Outputs = (i32, i32)>,
/// {
///     Zip::<F>::run(ZipArgs::new((), (x, 10), (quotients, remainders)))
/// }
/// ```
pub struct Zip<F>(PhantomData<fn() -> F>);

/// The arguments of [`Zip`].
#[derive(OpArgs)]
pub struct ZipArgs<'a, F: ZipFn> {
    functor: F::Args<'a>,
    inputs: ViewsOrScalars<'a, F::Inputs>,
    outputs: ViewsMut<'a, F::Outputs>,
}

impl<'a, F: ZipFn> ZipArgs<'a, F> {
    /// Both are tuples. The outputs have one shape, to which each input is broadcast by NumPy's rule.
    pub fn new(
        functor: F::Args<'a>,
        inputs: impl IntoOperands<'a, F::Inputs>,
        outputs: impl IntoViewsMut<'a, F::Outputs>,
    ) -> Self {
        Self { functor, inputs: inputs.into_operands(), outputs: outputs.into_views_mut() }
    }

    /// The axes of the outputs and then of the views among the inputs, in the order of the first's
    /// memory; and that one's misalignment in elements.
    fn axes(&self) -> Result<(Axes<MAX_VIEWS>, usize)> {
        let (mut layouts, mut lead) = (SmallVec::<[Layout; MAX_VIEWS]>::new(), 0);
        self.outputs.visit(ArgName::named("outputs"), &mut |name, output| {
            let layout = output.layout();
            match layouts.first() {
                None => lead = output.misalignment() / output.element_size(),
                Some(first) if first.shape() == layout.shape() => {}
                Some(first) => check_same_shape(
                    (&name.to_string(), layout.shape()),
                    ("outputs[0]", first.shape()),
                )?,
            }
            layouts.push(layout);
            Ok(())
        })?;
        self.inputs.visit(ArgName::named("inputs"), &mut |name, input| {
            layouts.push(broadcast_layout(name, &input.layout(), &layouts[0])?);
            Ok(())
        })?;
        let strides = std::array::from_fn(|i| layouts.get(i).map_or(&[][..], Layout::strides));
        Ok((Axes::new(layouts[0].shape(), strides), lead))
    }
}

impl<F: ZipFn> fmt::Debug for ZipArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZipArgs")
            .field("inputs", &self.inputs)
            .field("outputs", &self.outputs)
            .finish_non_exhaustive()
    }
}

impl<F: ZipFn> Launch for Zip<F> {
    type Arguments<'a> = ZipArgs<'a, F>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.axes().map(drop)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        let (axes, lead) = args.axes()?;
        if axes.count() == 0 {
            return Ok(());
        }
        let (line, others) = axes.sorted_by(0).merged().split_off_last();
        let pack_len = PACK_BYTES >> (F::Inputs::SIZES | F::Outputs::SIZES).ilog2();
        let is_aligned = lead.is_multiple_of(pack_len) && others.step_in_packs(0, pack_len);
        let packs = packs_covering(line.len, pack_len, is_aligned || line.strides[0] != 1);
        let is_cpu = stream.device().info().is_plain_cpu();
        let tasks_across = if is_cpu { packs.div_ceil(CPU_PACKS) } else { packs };
        let tasks = others.count() * tasks_across;
        let (axes, mut taken) = (others.after(line), 0);
        let mut next = || {
            taken += 1;
            axes.layout(taken - 1)
        };
        // SAFETY: the axes only broadcast inputs, and are reordered and joined.
        let (outputs, inputs) =
            unsafe { (args.outputs.rearranged(&mut next)?, args.inputs.rearranged(&mut next)?) };
        let args = ZipKernelArgs { tasks, tasks_across, functor: args.functor, outputs, inputs };
        ZipKernel::<F>::launch(stream, args)
    }
}

#[derive(KernelArgs)]
struct ZipKernelArgs<A, I, O> {
    tasks: usize,
    /// Along each line.
    tasks_across: usize,
    functor: A,
    outputs: O,
    inputs: I,
}

#[kernel(
    source = "tilekit/elementwise/zip.hpp",
    functor = "tilekit::skeletons::ZipKernel",
    skeleton = ZipFn,
    constants = [CPU_PACKS],
    max_threads = 256
)]
struct ZipKernel<F>;

// SAFETY: only `Zip` makes the arguments, with views of one shape and the tasks that cover it. Lines
// clip at their ends, and `ZipFn` vouches for the functor.
unsafe impl<F: ZipFn> TiledKernel for ZipKernel<F> {
    type Args<'a> =
        ZipKernelArgs<F::Args<'a>, ViewsOrScalars<'a, F::Inputs>, ViewsMut<'a, F::Outputs>>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(if device.is_plain_cpu() { 16 } else { 256 })
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.tasks)
    }
}
