//! The elementwise skeleton, for functors of any crate.

use std::fmt;
use std::marker::PhantomData;

use crate::ArgName;
use crate::ops::inputs::{Inputs, IntoSlices, Slices};
use crate::prelude::*;
use crate::{Checked, Functor};

/// A C++ function of the elements at one index, which [`Elementwise`] applies to whole slices.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ `operator()` takes
/// the [`Args`](Self::Args), unless they are `()`, then one element of each input, then if it wants
/// a `tilekit::Position`, and returns the output's element.
///
/// The tutorial's `saxpy` is a whole program.
///
/// ```text
/// #[functor(source = "device/saxpy.hpp", T = [f32])]
/// struct Saxpy<T>;
///
/// // SAFETY: the functor only does arithmetic on its parameters.
/// unsafe impl<T: Element> ElementwiseFn for Saxpy<T> {
///     type Args<'a> = T;
///     type Inputs = (T, T);
///     type Output = T;
/// }
///
/// Elementwise::<Saxpy<f32>>::launch(&stream, ElementwiseArgs::new(2.0, (&x, &y), &mut z))?;
/// ```
///
/// # Safety
/// For all arguments that [`validate`](Self::validate) accepts and all elements, the functor stays
/// within its arguments, has no data race, and uses no barrier or shuffle.
pub unsafe trait ElementwiseFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of each input, as a tuple.
    type Inputs: Inputs;

    /// The element type of the output.
    type Output: Storage;

    /// Refuses arguments that the functor is not right for at this number of elements.
    fn validate(_args: &Self::Args<'_>, _len: usize) -> Result<()> {
        Ok(())
    }
}

/// Applies the functor `F` to every element, at the speed of the built-in ops.
///
/// A functor is compiled by its crate's build; the tutorial's `saxpy` has one.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn combine<'a, F>(options: F::Args<'a>, x: &'a [f32], y: &'a [f32], z: &'a mut [f32]) -> Result<()>
/// where
///     F: ElementwiseFn<Inputs = (f32, f32), Output = f32>,
/// {
///     Elementwise::<F>::run(ElementwiseArgs::new(options, (x, y), z))
/// }
/// ```
pub struct Elementwise<F>(PhantomData<fn() -> F>);

/// The arguments of [`Elementwise`].
#[derive(OpArgs)]
pub struct ElementwiseArgs<'a, F: ElementwiseFn> {
    kernel: MapArgs<'a, F::Args<'a>, Slices<'a, F::Inputs>, F::Output>,
}

impl<'a, F: ElementwiseFn> ElementwiseArgs<'a, F> {
    /// `inputs` is a tuple. Each is as long as `output`.
    #[inline]
    pub fn new(
        functor: F::Args<'a>,
        inputs: impl IntoSlices<'a, F::Inputs>,
        output: impl Into<SliceMut<'a, F::Output>>,
    ) -> Self {
        Self { kernel: MapArgs { functor, inputs: inputs.into_slices(), output: output.into() } }
    }
}

impl<F: ElementwiseFn> fmt::Debug for ElementwiseArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ElementwiseArgs")
            .field("inputs", &self.kernel.inputs)
            .field("output", &self.kernel.output)
            .finish_non_exhaustive()
    }
}

impl<F: ElementwiseFn> Launch for Elementwise<F> {
    type Arguments<'a> = ElementwiseArgs<'a, F>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        MapKernel::<F>::validate(&args.kernel)
    }

    enqueue_through_launch!();

    #[inline]
    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        MapKernel::<F>::launch(stream, args.kernel)
    }
}

#[derive(KernelArgs)]
struct MapArgs<'a, A, I, O: Storage> {
    functor: A,
    inputs: I,
    output: SliceMut<'a, O>,
}

#[kernel(
    source = "tilekit/basic/kernel.hpp",
    functor = "tilekit::skeletons::MapKernel",
    skeleton = ElementwiseFn,
    max_threads = 256
)]
struct MapKernel<F>;

// SAFETY: `tilekit::map` stays below the output's length, `validate` makes every input as long, and
// `ElementwiseFn` vouches for the functor.
unsafe impl<F: ElementwiseFn> TiledKernel for MapKernel<F> {
    type Args<'a> = MapArgs<'a, F::Args<'a>, Slices<'a, F::Inputs>, F::Output>;

    #[inline]
    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let len = args.output.len();
        args.inputs.visit(
            ArgName::named("inputs"),
            &mut |name, input| match input.len() == len {
                true => Ok(()),
                false => Error::check_same_len((&name.to_string(), input.len()), ("output", len)),
            },
        )?;
        F::validate(&args.functor, len)
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        map_block(device)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        let widest = F::Inputs::WIDEST.max(size_of::<F::Output>());
        Ok(map_grid(args.output.len(), widest, block, device))
    }
}

/// The block for `tilekit::map`.
#[inline]
pub(super) fn map_block(device: &DeviceInfo) -> Dim3 {
    Dim3::x(if device.is_plain_cpu() { 1 } else { 256 })
}

/// Its grid: a thread for each 16 bytes of the widest operand, or on a CPU a block for each 4 KiB.
pub(super) fn map_grid(len: usize, widest_bytes: usize, block: Dim3, device: &DeviceInfo) -> Dim3 {
    let packs = if block.x == 1 && device.is_plain_cpu() { 256 } else { block.x as usize };
    device.grid_capped(len.div_ceil(16 / widest_bytes * packs), block)
}
