//! Cutting slices and views.

use std::ops::Bound;

use tilekit::prelude::*;

use crate::harness::*;

#[test]
fn ranges_are_checked() -> Result<()> {
    let mut x = stream().zeros::<f32>(10)?;
    assert_eq!(x.slice(10..)?.len(), 0);
    assert_eq!(x.slice(2..=4)?.slice(1..)?.len(), 2);
    assert_says(x.slice(5..11), &["5..11", "0..10"]);
    assert_says(x.slice((Bound::Included(6), Bound::Excluded(5))), &["6..5"]);
    assert_says(x.slice_mut(..=usize::MAX), &["18446744073709551616"]);
    assert_says(x.as_slice_mut().split_at(11), &["0..11"]);
    Ok(())
}

#[test]
fn shapes_are_checked() -> Result<()> {
    let x = stream().zeros::<f32>(12)?;
    assert_says(x.view([5, 2]), &["5 × 2", "10 elements", "12"]);
    assert_says(x.view([1; 9]), &["9 axes", "8"]);
    assert_says(x.view([1 << 40, 1 << 40]), &["more than"]);
    assert_says(x.as_slice().view_strided([3, 4], [5, 1]), &["spans 14", "12"]);
    assert_says(x.as_slice().view_strided([3, 4], [4]), &["one for each axis"]);
    assert_says(x.as_slice().view_strided([3, 4], [isize::MAX, isize::MIN]), &["overflow"]);
    let matrix = x.view([3, 4])?;
    assert_says(matrix.permute([0, 0]), &["each of 2 axes once"]);
    assert_says(matrix.narrow(2, ..), &["`axis` is 2"]);
    assert_says(matrix.t().reshape([12]), &["copy the view first"]);
    assert_says(matrix.broadcast([4, 4]), &["does not broadcast"]);
    Ok(())
}

#[test]
fn an_output_may_not_overlap_itself() -> Result<()> {
    let mut x = stream().zeros::<f32>(12)?;
    for strides in [[0, 1], [1, 1], [3, 1], [-2, 1]] {
        assert!(x.as_slice().view_strided([3, 4], strides).is_ok());
        assert_says(x.as_slice_mut().view_strided_mut([3, 4], strides), &["overlap"]);
    }
    assert!(x.as_slice_mut().view_strided_mut([1, 3, 4], [0, -1, 3]).is_ok());
    Ok(())
}

#[test]
fn views_name_the_right_elements() -> Result<()> {
    let stream = stream();
    let x = stream.upload(&[0, 1, 2, 3, 4, 5])?;
    let matrix = x.view([2, 3])?;
    assert_eq!(stream.download(matrix.t())?, [0, 3, 1, 4, 2, 5]);
    assert_eq!(stream.download(matrix.flip(1)?.narrow(1, ..2)?)?, [2, 1, 5, 4]);
    assert_eq!(stream.download(matrix.narrow(1, 1..2)?.broadcast([2, 2])?)?, [1, 1, 4, 4]);
    assert_eq!(stream.download(x.as_slice().view_strided([2, 2], [-4, 1])?)?, [4, 5, 0, 1]);
    assert_eq!(stream.download(matrix.narrow(0, 2..)?.flip(0)?)?, []);
    assert_eq!(stream.download(x.slice(4..5)?.view([])?)?, [4]);
    Ok(())
}

/// The stride of an axis with one element, or of an empty view, is never multiplied out.
#[test]
fn unused_strides_may_be_anything() -> Result<()> {
    let stream = stream();
    let x = stream.upload(&[1u64, 2, 3])?;
    let row = x.as_slice().view_strided([1, 2], [isize::MAX, 2])?;
    assert_eq!(stream.download(row.flip(0)?)?, [1, 3]);
    assert_eq!(stream.download(row.narrow(0, 1..)?)?, []);
    let empty = x.as_slice().view_strided([0, 3], [1, isize::MAX / 2])?;
    assert_eq!(stream.download(empty.flip(1)?.narrow(1, 2..)?)?, []);
    Ok(())
}

#[test]
fn a_strided_view_splits_any_axis_and_joins_those_with_no_gap() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let buffer = stream.upload(&Vec::from_iter(0..72))?;
    let middle = buffer.view([2, 3, 12])?.narrow(2, 4..8)?;
    for (view, shape) in [
        (middle, &[2, 3, 2, 2][..]),
        (middle, &[3, 2, 1, 4]),
        (middle.flip(2)?, &[6, 2, 2]),
        (middle.t(), &[2, 2, 2, 3]),
        (middle.broadcast([4, 2, 3, 4])?, &[2, 2, 6, 4]),
    ] {
        assert_eq!(stream.download(view.reshape(shape)?)?, stream.download(view)?, "{shape:?}");
    }
    assert_says(middle.reshape([2, 12]), &["copy the view first"]);
    assert_says(middle.reshape([8, 3]), &["copy the view first"]);
    Ok(())
}
