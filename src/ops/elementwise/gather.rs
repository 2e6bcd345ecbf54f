//! Rows of a table, by index.

use std::marker::PhantomData;

use super::{gather_elements, indices};
use crate::ops::axes::{Axes, Axis, PACK_BYTES, packs_covering};
use crate::ops::checks::check_same_but;
use crate::prelude::*;
use crate::{Checked, DataType};

/// `y[i, …] = table[indices[i], …]`, for indices of 32 or 64 bits.
///
/// An index outside the table is never followed, and its row of `y` is zeros. The launch waits for the
/// device so that it can return that as an error, unless it is given a
/// [`bad_count`](GatherArgs::bad_count).
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (table, mut y) = ([1, 2, 3, 4, 5, 6], [0; 4]);
/// Gather::run(GatherArgs::new(table.view([3, 2])?, &[2u32, 0], y.view_mut([2, 2])?))?;
/// assert_eq!(y, [5, 6, 1, 2]);
/// # Ok::<(), Error>(())
/// ```
pub struct Gather<T, I>(PhantomData<fn() -> (T, I)>);

/// The arguments of [`Gather`].
#[derive(Debug, OpArgs)]
pub struct GatherArgs<'a, T: Storage, I: Element> {
    table: View<'a, T>,
    indices: Slice<'a, I>,
    y: ViewMut<'a, T>,
    axis: usize,
    bad_count: Option<SliceMut<'a, i64>>,
}

impl<'a, T: Storage, I: Element> GatherArgs<'a, T, I> {
    /// `y` has the shape of `table`, but with a row for each index.
    pub fn new(
        table: impl Into<View<'a, T>>,
        indices: impl Into<Slice<'a, I>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { table: table.into(), indices: indices.into(), y: y.into(), axis: 0, bad_count: None }
    }

    /// The axis that is indexed, in place of the first.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis, ..self }
    }

    /// Adds the number of bad indices to this one element, for the caller to read when it suits. The
    /// launch then does not wait, and can be captured in a graph.
    pub fn bad_count(self, count: impl Into<SliceMut<'a, i64>>) -> Self {
        Self { bad_count: Some(count.into()), ..self }
    }
}

impl<T: Storage, I: Element> Launch for Gather<T, I> {
    type Arguments<'a> = GatherArgs<'a, T, I>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        indices::check::<I>(args.bad_count.as_ref())?;
        let (table, y, count) = (args.table.shape(), args.y.shape(), args.indices.len());
        if args.axis >= table.len() {
            let problem = format!("is {}, but `table` is {table:?}", args.axis);
            return Err(Error::invalid_argument("axis", problem));
        }
        check_same_but(args.axis, ("y", y), ("table", table))?;
        if y[args.axis] != count {
            let problem = format!("is {y:?}; it must have a row for each of the {count} indices");
            return Err(Error::invalid_argument("y", problem));
        }
        Ok(())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (GatherArgs { table, indices, y, axis, bad_count }, _) = checked.into_parts();
        let rows = table.shape()[axis];
        let extent = || format!("`table` has {rows} rows");
        indices::reporting(stream, (indices.into(), bad_count), (rows, extent), |bad_count| {
            let step = |axis: usize| y.strides()[axis].unsigned_abs();
            // Rows are moved in packs, for which they need an axis that is faster than theirs.
            if !(0..y.rank()).any(|other| y.shape()[other] > 1 && step(other) < step(axis)) {
                let indices = indices::along(indices.into(), axis, y.rank())?;
                return gather_elements::enqueue(stream, (table, axis), indices, y, bad_count);
            }
            with_word!(T, Word in [u8, bf16, f32, f64] => {
                // SAFETY: each element gets the bits of one of the table's, or zeros.
                let (table, y) = (table.reinterpret::<Word>()?, unsafe { y.reinterpret() }?);
                gather(stream, (table, axis), indices, y, bad_count)
            })
        })
    }
}

fn gather<T: Element, I: Element>(
    stream: &Stream,
    (table, axis): (View<'_, T>, usize),
    indices: Slice<'_, I>,
    y: ViewMut<'_, T>,
    bad_count: SliceMut<'_, i64>,
) -> Result<()> {
    if y.is_empty() {
        return Ok(());
    }
    let (rows, within) = Axes::new(y.shape(), [y.strides(), table.strides()]).split_off(axis);
    let (line, within) = within.sorted_by(0).merged().split_off_last();
    let (pack_len, lines_per_row) = (PACK_BYTES / size_of::<T>(), within.count());
    let of_table = within.clone().after(Axis { len: table.shape()[axis], ..rows }).after(line);
    let lines = within.after(rows);
    let is_aligned = y.region().misalignment() == 0 && lines.step_in_packs(0, pack_len);
    let packs_per_line = packs_covering(line.len, pack_len, is_aligned);
    let args = GatherRowsArgs {
        tasks: lines.count() * packs_per_line,
        packs_per_line,
        lines_per_row,
        index_type: I::TYPE,
        indices: indices.into_bytes(),
        bad_count,
        table: of_table.view(1, table)?,
        y: lines.after(line).view_mut(0, y)?,
    };
    GatherRows::launch(stream, args)
}

#[derive(KernelArgs)]
struct GatherRowsArgs<'a, T: Element> {
    tasks: usize,
    packs_per_line: usize,
    lines_per_row: usize,
    /// A run-time value, so that there is one kernel for each size of element.
    index_type: DataType,
    indices: Slice<'a, u8>,
    bad_count: SliceMut<'a, i64>,
    table: View<'a, T>,
    y: ViewMut<'a, T>,
}

#[kernel(source = "device/ops/elementwise/gather.hpp", T = [u8, bf16, f32, f64], max_threads = 256)]
struct GatherRows<T>;

// SAFETY: only `gather` makes the arguments, with an index for each row of `y` and the tasks that
// cover it. An index is tested before it is followed, and lines clip at their ends.
unsafe impl<T: Element> TiledKernel for GatherRows<T> {
    type Args<'a> = GatherRowsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(device.grid_capped(args.tasks.div_ceil(block.x as usize), block))
    }
}
