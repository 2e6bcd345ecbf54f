//! Writing or adding elements at indices, in a fixed order.

use std::marker::PhantomData;

use super::packed::axis_last;
use super::{Sort, SortArgs};
use crate::ops::axes::Axes;
use crate::ops::checks::{check_same_but, checked_axis};
use crate::ops::elementwise::indices;
use crate::ops::{Zip, ZipArgs, ZipFn};
use crate::prelude::*;
use crate::{Checked, DataType, MAX_RANK};

/// A thread adds up to 2 to this power of a run's elements or chunks, at each level.
const CHUNK_BITS: u32 = 6;
/// Of one launch: whole blocks, which a grid has on every device.
const MAX_TASKS: usize = 1 << 31;

/// `y[…, indices[…, i, …], …] = x[…, i, …]`, or `+=`. The rest of `y` keeps its values.
///
/// Of equal indices the last wins. Sums are wide, are rounded once, and repeat bit for bit. A bad index
/// is never followed, and is reported as by [`Gather`](crate::ops::Gather).
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0; 3];
/// Scatter::run(ScatterArgs::new(&[7, 8, 9], &[2, 0, 2], &mut y))?;
/// assert_eq!(y, [8, 0, 9]);
/// Scatter::run(ScatterArgs::new(&[7, 8, 9], &[2, 0, 2], &mut y).accumulate())?;
/// assert_eq!(y, [16, 0, 25]);
/// # Ok::<(), Error>(())
/// ```
pub struct Scatter<T, I>(PhantomData<fn() -> (T, I)>);

/// The arguments of [`Scatter`].
#[derive(Debug, OpArgs)]
pub struct ScatterArgs<'a, T: Storage, I: Element> {
    x: View<'a, T>,
    indices: View<'a, I>,
    y: ViewMut<'a, T>,
    axis: Option<usize>,
    adds: bool,
    bad_count: Option<SliceMut<'a, i64>>,
}

impl<'a, T: Storage, I: Element> ScatterArgs<'a, T, I> {
    /// `y` has the shape of `x` but for the last axis. `indices` is broadcast to `x`; if it has one
    /// axis, that lies along the indexed one, so whole rows move.
    pub fn new(
        x: impl Into<View<'a, T>>,
        indices: impl Into<View<'a, I>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self {
            x: x.into(),
            indices: indices.into(),
            y: y.into(),
            axis: None,
            adds: false,
            bad_count: None,
        }
    }

    /// The axis that is indexed, in place of the last.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// Adds to `y`: a scatter-add.
    pub fn accumulate(self) -> Self {
        Self { adds: true, ..self }
    }

    /// See [`GatherElementsArgs::bad_count`](crate::ops::GatherElementsArgs::bad_count).
    pub fn bad_count(self, count: impl Into<SliceMut<'a, i64>>) -> Self {
        Self { bad_count: Some(count.into()), ..self }
    }

    /// Gives the axis, and the indices at the shape of `x`.
    fn check(&self) -> Result<(usize, View<'a, I>)> {
        indices::check::<I>(self.bad_count.as_ref())?;
        let axis = checked_axis(self.axis, self.x.shape())?;
        check_same_but(axis, ("y", self.y.shape()), ("x", self.x.shape()))?;
        if self.adds && !T::TYPE.is_float() && (!T::TYPE.is_number() || size_of::<T>() == 2) {
            return Err(Error::invalid_argument(
                "x",
                format!("holds {}, which has no sums", T::TYPE),
            ));
        }
        let indices = indices::along(self.indices, axis, self.x.rank())?.broadcast(self.x.shape());
        indices.map(|indices| (axis, indices)).map_err(|_| {
            let (indices, x) = (self.indices.layout(), self.x.layout());
            Error::invalid_argument(
                "indices",
                format!("is {indices}, which does not broadcast to the {x} of `x`"),
            )
        })
    }
}

impl<T: Storage, I: Element> Launch for Scatter<T, I> {
    type Arguments<'a> = ScatterArgs<'a, T, I>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check().map(drop)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        let ((axis, spread), ScatterArgs { x, indices, y, adds, bad_count, .. }) =
            (args.check()?, args);
        let len = y.shape()[axis];
        let extent = || format!("axis {axis} of `y` has {len} elements");
        indices::reporting(stream, (indices, bad_count), (len, extent), |bad_count| {
            if x.is_empty() {
                return Ok(());
            }
            let runs = Runs::new(stream, spread, axis, len)?;
            macro_rules! as_type {
                ($Type:ty) => {{
                    // SAFETY: an element gets the bits of one of its type, or is a number.
                    let y = unsafe { y.reinterpret() }?;
                    runs.enqueue::<$Type>(stream, x.reinterpret()?, y, adds, bad_count)
                }};
            }
            // Integers of one size wrap alike, and a move keeps the bits of any type.
            match (T::TYPE, size_of::<T>()) {
                (DataType::F16, _) => as_type!(f16),
                (DataType::F32, _) => as_type!(f32),
                (DataType::F64, _) => as_type!(f64),
                _ => with_word!(T, Word in [u8, bf16, u32, u64] => as_type!(Word)),
            }
        })
    }
}

/// Each distinct line of indices, sorted, with the place along the axis that each came from.
struct Runs {
    axis: usize,
    keys: Buffer<u64>,
    positions: Buffer<i64>,
    /// Of both, at the shape of `x`.
    strides: [isize; MAX_RANK],
    /// Whether they are broadcast along the axis.
    is_one_index: bool,
}

impl Runs {
    fn new<I: Element>(
        stream: &Stream,
        indices: View<'_, I>,
        axis: usize,
        len: usize,
    ) -> Result<Self> {
        let mut repeated =
            (0..indices.rank()).filter(|&it| it != axis && indices.strides()[it] == 0);
        let order = axis_last(axis, indices.rank());
        let distinct =
            repeated.try_fold(indices, |view, axis| view.narrow(axis, ..1))?.permute(&order)?;
        let (shape, count) = (distinct.shape(), distinct.len());
        let (mut bounded, mut keys, mut positions) =
            (stream.scratch::<u64>(count)?, stream.scratch(count)?, stream.scratch(count)?);
        with_word!(I, Index in [u32, u32, u32, u64] => {
            let (inputs, outputs) = ((distinct.reinterpret::<Index>()?,), (bounded.view_mut(shape)?,));
            Zip::<Bounded<Index>>::launch(stream, ZipArgs::new([indices::limit::<I>(len), len], inputs, outputs))
        })?;
        let args = SortArgs::new(bounded.view(shape)?, keys.view_mut(shape)?)
            .indices(positions.view_mut(shape)?);
        Sort::launch(stream, args.low_bits(usize::BITS - len.leading_zeros()))?;
        let (mut strides, packed) = ([0; MAX_RANK], keys.view(shape)?);
        for (place, &axis) in
            order.as_ref().iter().enumerate().filter(|&(place, _)| shape[place] > 1)
        {
            strides[axis] = packed.strides()[place];
        }
        Ok(Self { axis, keys, positions, strides, is_one_index: indices.strides()[axis] == 0 })
    }

    fn enqueue<T: Element>(
        &self,
        stream: &Stream,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
        adds: bool,
        bad_count: SliceMut<'_, i64>,
    ) -> Result<()> {
        let (len, strides) = (x.shape()[self.axis], &self.strides[..x.rank()]);
        let (axes, axis) =
            indices::around(Axes::new(x.shape(), [x.strides(), strides, y.strides()]), self.axis);
        let mut of_y = axes.clone();
        of_y.0[axis].len = y.shape()[self.axis];
        let levels = if adds { (len - 1).checked_ilog2().unwrap_or(0) / CHUNK_BITS } else { 0 };
        let columns = x.len() / len;
        // In the last launch a thread takes about one run, while that leaves enough threads.
        let spare = x.len() / (stream.device().info().multiprocessors as usize * 2048);
        let last_chunk_len = (len / of_y.0[axis].len.max(1)).min(spare).clamp(1, 1 << CHUNK_BITS);
        let mut partials =
            stream.scratch((1..=levels).map(|level| chunks(len, level) * columns).sum())?;
        let mut args = ScatterRunsArgs {
            axis: axis as u32,
            first: 0,
            tasks: 0,
            chunks: 0,
            chunk_len: 0,
            is_one_index: self.is_one_index,
            level: 0,
            levels,
            adds,
            columns,
            bad_count,
            partials: partials.as_slice_mut(),
            positions: self.positions.as_slice(),
            keys: axes.view(1, self.keys.view_strided(x.shape(), strides)?)?,
            source: axes.view(0, x)?,
            y: of_y.view_mut(2, y)?,
        };
        (1..=levels).chain([0]).try_for_each(|level| {
            args.chunk_len = if level == 0 { last_chunk_len } else { 1 << (level * CHUNK_BITS) };
            args.chunks = len.div_ceil(args.chunk_len);
            (args.level, args.first, args.tasks) = (level, 0, args.chunks * columns);
            while args.first < args.tasks {
                ScatterRuns::launch_by_ref(stream, &mut args)?;
                args.first += MAX_TASKS;
            }
            Ok(())
        })
    }
}

fn chunks(len: usize, level: u32) -> usize {
    len.div_ceil(1 << (level * CHUNK_BITS))
}

#[functor(source = "device/ops/select/bounded.hpp", I = [u32, u64])]
struct Bounded<I>;

// SAFETY: the functor touches no memory.
unsafe impl<I: Element> ZipFn for Bounded<I> {
    type Args<'a> = [usize; 2];
    type Inputs = (I,);
    type Outputs = (u64,);
}

#[derive(KernelArgs)]
struct ScatterRunsArgs<'a, T: Element> {
    first: usize,
    tasks: usize,
    /// Of each column, in this launch.
    chunks: usize,
    chunk_len: usize,
    is_one_index: bool,
    axis: u32,
    /// That whose partial sums this launch leaves; 0 for the last, which writes `y`.
    level: u32,
    levels: u32,
    adds: bool,
    /// The combinations of the other axes.
    columns: usize,
    bad_count: SliceMut<'a, i64>,
    partials: SliceMut<'a, u64>,
    positions: Slice<'a, i64>,
    keys: View<'a, u64>,
    source: View<'a, T>,
    y: ViewMut<'a, T>,
}

#[kernel(
    source = "device/ops/select/scatter.hpp",
    constants = [CHUNK_BITS],
    T = [f32, f64, f16, bf16, u8, u32, u64],
    max_threads = 256
)]
struct ScatterRuns<T>;

// SAFETY: only `Runs::enqueue` makes the arguments. A key is tested before it is followed, the positions
// are a sort's, and equal keys are neighbours, of which one thread writes the element.
unsafe impl<T: Element> TiledKernel for ScatterRuns<T> {
    type Args<'a> = ScatterRunsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering((args.tasks - args.first).min(MAX_TASKS))
    }
}
