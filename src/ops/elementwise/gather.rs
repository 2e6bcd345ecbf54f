//! Rows of a table, by index.

use std::any::TypeId;
use std::marker::PhantomData;

use crate::Checked;
use crate::ops::axes::{Axes, Axis, PACK_BYTES, packs_covering};
use crate::prelude::*;

/// `y[i, …] = table[indices[i], …]`, for indices of `i32`, `u32` or `i64`.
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
pub struct GatherArgs<'a, T: Element, I: Element> {
    table: View<'a, T>,
    indices: Slice<'a, I>,
    y: ViewMut<'a, T>,
    bad_count: Option<SliceMut<'a, i64>>,
}

impl<'a, T: Element, I: Element> GatherArgs<'a, T, I> {
    /// `y` has the shape of `table`, but with a row for each index.
    pub fn new(
        table: impl Into<View<'a, T>>,
        indices: impl Into<Slice<'a, I>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { table: table.into(), indices: indices.into(), y: y.into(), bad_count: None }
    }

    /// Adds the number of bad indices to this one element, for the caller to read when it suits. The
    /// launch then does not wait, and can be captured in a graph.
    pub fn bad_count(self, count: impl Into<SliceMut<'a, i64>>) -> Self {
        Self { bad_count: Some(count.into()), ..self }
    }
}

impl<T: Element, I: Element> Launch for Gather<T, I> {
    type Arguments<'a> = GatherArgs<'a, T, I>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        IndexType::of::<I>()?;
        let (table, y, count) = (args.table.shape(), args.y.shape(), args.indices.len());
        if table.is_empty() || y.first() != Some(&count) || y[1..] != table[1..] {
            let problem = format!(
                "is {y:?} and `table` is {table:?}; it must have a row of the table for each of \
                 the {count} indices"
            );
            return Err(Error::invalid_argument("y", problem));
        }
        match args.bad_count.as_ref().map_or(1, SliceMut::len) {
            1 => Ok(()),
            len => Err(Error::invalid_argument("bad_count", format!("has {len} elements, not 1"))),
        }
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        let GatherArgs { table, indices, y, bad_count } = args;
        if let Some(bad_count) = bad_count {
            return gather(stream, table, indices, y, bad_count);
        }
        if stream.is_capturing() {
            return Err(Error::unsupported(
                "it waits to check its indices; to capture it, give it a `bad_count`",
            ));
        }
        let mut bad_count = stream.zeros(1)?;
        gather(stream, table, indices, y, bad_count.as_slice_mut())?;
        if stream.download(&bad_count)? == [0] {
            return Ok(());
        }
        let (indices, rows) = (stream.download(indices)?, table.shape()[0]);
        let is_bad = |index: &I| index.to_usize().is_none_or(|index| index >= rows);
        indices.iter().position(is_bad).map_or(Ok(()), |place| {
            let problem = format!("is {}, but `table` has {rows} rows", indices[place]);
            Err(Error::invalid_argument(format!("indices[{place}]"), problem))
        })
    }
}

fn gather<T: Element, I: Element>(
    stream: &Stream,
    table: View<'_, T>,
    indices: Slice<'_, I>,
    y: ViewMut<'_, T>,
    bad_count: SliceMut<'_, i64>,
) -> Result<()> {
    if y.is_empty() {
        return Ok(());
    }
    let (rows, within) = Axes::new(y.shape(), [y.strides(), table.strides()]).split_off(0);
    let (line, within) = within.sorted_by(0).merged().split_off_last();
    let (pack_len, lines_per_row) = (PACK_BYTES / size_of::<T>(), within.count());
    let of_table = within.clone().after(Axis { len: table.shape()[0], ..rows }).after(line);
    let lines = within.after(rows);
    let is_aligned = y.region().misalignment() == 0 && lines.step_in_packs(0, pack_len);
    let packs_per_line = packs_covering(line.len, pack_len, is_aligned);
    let args = GatherRowsArgs {
        tasks: lines.count() * packs_per_line,
        packs_per_line,
        lines_per_row,
        index_type: IndexType::of::<I>()?,
        indices: indices.into_bytes(),
        bad_count,
        table: of_table.view(1, table)?,
        y: lines.after(line).view_mut(0, y)?,
    };
    GatherRows::launch(stream, args)
}

/// A run-time value, so that there is one kernel for each type of table.
#[derive(Clone, Copy, KernelArgs)]
enum IndexType {
    I32,
    U32,
    I64,
}

impl IndexType {
    fn of<I: Element>() -> Result<Self> {
        let known = [
            (TypeId::of::<i32>(), Self::I32),
            (TypeId::of::<u32>(), Self::U32),
            (TypeId::of::<i64>(), Self::I64),
        ];
        let found = known.into_iter().find(|(id, _)| *id == TypeId::of::<I>());
        found.map(|(_, kind)| kind).ok_or_else(|| {
            Error::invalid_argument(
                "indices",
                format!("are {}; they must be i32, u32 or i64", I::NAME),
            )
        })
    }
}

#[derive(KernelArgs)]
struct GatherRowsArgs<'a, T: Element> {
    tasks: usize,
    packs_per_line: usize,
    lines_per_row: usize,
    index_type: IndexType,
    indices: Slice<'a, u8>,
    bad_count: SliceMut<'a, i64>,
    table: View<'a, T>,
    y: ViewMut<'a, T>,
}

#[kernel(source = "device/ops/elementwise/gather.hpp", T = [f32, f64, f16, bf16, i32, u32, i64, u8], max_threads = 256)]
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
