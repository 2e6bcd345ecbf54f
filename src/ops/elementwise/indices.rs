//! What the ops that follow indices share: their types, their axes, and the report of a bad one.

use crate::DataType;
use crate::ops::axes::{Axes, Axis};
use crate::ops::checks::check_single;
use crate::prelude::*;

pub fn check<I: Element>(bad_count: Option<&SliceMut<'_, i64>>) -> Result<()> {
    if I::IS_FLOAT || size_of::<I>() < 4 {
        let problem = format!("are {}; they must be i32, u32, i64 or u64", I::NAME);
        return Err(Error::invalid_argument("indices", problem));
    }
    check_single("bad_count", bad_count.map(SliceMut::len))
}

/// The least bad index into an axis of this length, for a kernel that reads them with no sign.
pub fn limit<I: Element>(len: usize) -> usize {
    if I::TYPE == DataType::I32 { len.min(1 << 31) } else { len }
}

/// Does `work`, which counts the indices that are not below `len`. With no `bad_count` it waits, and
/// the error for the first bad one ends in `extent`.
pub fn reporting<I: Element>(
    stream: &Stream,
    (indices, bad_count): (View<'_, I>, Option<SliceMut<'_, i64>>),
    (len, extent): (usize, impl FnOnce() -> String),
    work: impl FnOnce(SliceMut<'_, i64>) -> Result<()>,
) -> Result<()> {
    if let Some(bad_count) = bad_count {
        return work(bad_count);
    }
    if stream.is_capturing() {
        return Err(Error::unsupported(
            "it waits to check its indices; to capture it, give it a `bad_count`",
        ));
    }
    let mut bad_count = stream.zeros(1)?;
    work(bad_count.as_slice_mut())?;
    if stream.download(&bad_count)? == [0] {
        return Ok(());
    }
    let values = stream.download(indices)?;
    let is_bad = |index: &I| index.to_usize().is_none_or(|index| index >= len);
    let Some(first) = values.iter().position(is_bad) else { return Ok(()) };
    let (mut place, mut left) = (indices.shape().to_vec(), first);
    for len in place.iter_mut().rev() {
        (*len, left) = (left % *len, left / *len);
    }
    let problem = format!("is {}, but {}", values[first], extent());
    Err(Error::invalid_argument(format!("indices{place:?}"), problem))
}

/// Indices of one axis as a view of `rank` axes in which they lie along `axis`; any others as they are.
pub fn along<I: Element>(indices: View<'_, I>, axis: usize, rank: usize) -> Result<View<'_, I>> {
    let mut shape = [1; crate::MAX_RANK];
    shape[axis] = indices.len();
    if indices.rank() == 1 { indices.reshape(&shape[..rank]) } else { Ok(indices) }
}

/// The axes in the order of operand 0, joined but for `axis`, whose new place it also gives.
pub fn around<const N: usize>(axes: Axes<N>, axis: usize) -> (Axes<N>, usize) {
    let (indexed, others) = axes.split_off(axis);
    let mut axes = others.sorted_by(0).merged();
    let step = |axis: &Axis<N>| axis.strides[0].unsigned_abs();
    let place = axes.0.partition_point(|other| step(other) > step(&indexed));
    axes.0.insert(place, indexed);
    (axes, place)
}
