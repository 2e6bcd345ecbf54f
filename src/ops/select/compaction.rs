//! The skeleton for compaction, for predicates of any crate.

use std::fmt;
use std::marker::PhantomData;
use std::mem::transmute;

use super::packed;
use crate::ops::axes::PACK_BYTES;
use crate::ops::checks::check_single;
use crate::prelude::*;
use crate::{Checked, Functor};

const THREADS: usize = 384;
/// Of a thread, which has a bit of one word for each. It tests so many at once.
const MAX_ITEMS: usize = 32;
const BATCH: usize = 16;

/// A C++ test of one element, by which [`SelectIf`] keeps it.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ `operator()` takes
/// the [`Args`](Self::Args), unless they are `()`, then the element, then if it wants a
/// `tilekit::Position`, and returns a `bool`. It is called once for each element.
///
/// # Safety
/// For all arguments that [`validate`](Self::validate) accepts and all elements, the functor stays
/// within its arguments, has no data race, and uses no barrier or shuffle.
pub unsafe trait PredicateFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type.
    type Element: Storage;

    /// Refuses arguments that the functor is not right for at this number of elements.
    fn validate(_args: &Self::Args<'_>, _len: usize) -> Result<()> {
        Ok(())
    }
}

/// As [`Select`](super::Select), by the predicate `F` in place of a mask.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn kept<F>(x: &[f32]) -> Result<Vec<f32>>
/// where
///     F: for<'a> PredicateFn<Args<'a> = (), Element = f32>,
/// {
///     let (mut y, mut count) = (vec![0.0; x.len()], [0]);
///     SelectIf::<F>::run(SelectIfArgs::new((), x, &mut y, &mut count))?;
///     y.truncate(count[0] as usize);
///     Ok(y)
/// }
/// ```
pub struct SelectIf<F>(PhantomData<fn() -> F>);

/// The arguments of [`SelectIf`].
#[derive(OpArgs)]
pub struct SelectIfArgs<'a, F: PredicateFn> {
    functor: F::Args<'a>,
    operands: Operands<'a, F::Element>,
}

#[derive(Debug, OpArgs)]
pub struct Operands<'a, T: Storage> {
    pub x: View<'a, T>,
    pub y: Option<ViewMut<'a, T>>,
    pub indices: Option<ViewMut<'a, i64>>,
    pub count: SliceMut<'a, i64>,
}

impl<T: Storage> Operands<'_, T> {
    pub fn check(&self) -> Result<()> {
        let (y, indices) = (self.y.as_ref(), self.indices.as_ref());
        for (name, shape) in
            [("y", y.map(ViewMut::shape)), ("indices", indices.map(ViewMut::shape))]
        {
            if let Some(shape) = shape.filter(|shape| shape.len() != 1) {
                return Err(Error::invalid_argument(
                    name,
                    format!("is {shape:?}; it needs one axis"),
                ));
            }
        }
        check_single("count", Some(self.count.len()))
    }
}

impl<'a, F: PredicateFn> SelectIfArgs<'a, F> {
    /// See [`SelectArgs::new`](super::SelectArgs::new).
    pub fn new(
        functor: F::Args<'a>,
        x: impl Into<View<'a, F::Element>>,
        y: impl Into<ViewMut<'a, F::Element>>,
        count: impl Into<SliceMut<'a, i64>>,
    ) -> Self {
        let operands =
            Operands { x: x.into(), y: Some(y.into()), indices: None, count: count.into() };
        Self { functor, operands }
    }

    /// See [`SelectArgs::indices`](super::SelectArgs::indices).
    pub fn indices(mut self, indices: impl Into<ViewMut<'a, i64>>) -> Self {
        self.operands.indices = Some(indices.into());
        self
    }
}

impl<F: PredicateFn> fmt::Debug for SelectIfArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SelectIfArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: PredicateFn> Launch for SelectIf<F> {
    type Arguments<'a> = SelectIfArgs<'a, F>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operands.check()?;
        F::validate(&args.functor, args.operands.x.len())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        enqueue::<F>(stream, args.functor, args.operands)
    }
}

pub fn enqueue<'a, F: PredicateFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    Operands { x, y, indices, count }: Operands<'a, F::Element>,
) -> Result<()> {
    // Few tiles are bound by latency, so they are made short.
    let is_brief = x.len() < stream.device().info().multiprocessors as usize * THREADS * MAX_ITEMS;
    let items = if is_brief || size_of::<F::Element>() == 8 { BATCH } else { MAX_ITEMS };
    // Even an empty input has a tile, which writes the count.
    let tiles = x.len().div_ceil(THREADS * items).max(1);
    let (mut copy, mut statuses) = (None, packed::cleared(stream, 1 + tiles)?);
    let (x, statuses) = (packed::input(stream, x, &mut copy)?, statuses.as_slice_mut());
    packed::updated(stream, y, |y| {
        packed::updated(stream, indices, |indices| {
            let args = SelectKernelArgs { statuses, x, count, y, indices, items, functor };
            // SAFETY: only a lifetime changes, as the functor's cannot shrink; the launch ends within both.
            let args = unsafe {
                transmute::<
                    SelectKernelArgs<'_, F::Args<'a>, F::Element>,
                    SelectKernelArgs<'a, F::Args<'a>, F::Element>,
                >(args)
            };
            SelectKernel::<F>::launch(stream, args)
        })
    })
}

#[derive(KernelArgs)]
struct SelectKernelArgs<'a, A, T: Storage> {
    /// The count of tickets that were taken, and then a word for each tile.
    statuses: SliceMut<'a, u64>,
    x: Slice<'a, T>,
    count: SliceMut<'a, i64>,
    /// An output that is not wanted is empty.
    y: SliceMut<'a, T>,
    indices: SliceMut<'a, i64>,
    /// Of a thread.
    items: usize,
    functor: A,
}

#[kernel(
    source = "tilekit/select/kernel.hpp",
    functor = "tilekit::skeletons::SelectKernel",
    skeleton = PredicateFn,
    constants = [THREADS, MAX_ITEMS, BATCH],
    max_threads = 384, min_blocks = 2
)]
struct SelectKernel<F>;

// SAFETY: only `enqueue` makes the arguments, with cleared statuses and checked outputs. There is a
// block for each ticket, which waits only for earlier ones, and a place is tested before it is written.
unsafe impl<F: PredicateFn> TiledKernel for SelectKernel<F> {
    type Args<'a> = SelectKernelArgs<'a, F::Args<'a>, F::Element>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        F::validate(&args.functor, args.x.len())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(if device.is_plain_cpu() { 1 } else { THREADS as u32 })
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.statuses.len() - 1)
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        THREADS * args.items * size_of::<F::Element>() + 2 * PACK_BYTES
    }
}
