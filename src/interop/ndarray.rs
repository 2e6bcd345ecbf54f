//! ndarray's views as host data.

use ndarray::{ArrayView, ArrayViewMut, Dimension, IxDyn};

use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::runtime::DeviceCopy;
use crate::runtime::{View, ViewMut};

fn view<T: DeviceCopy, D: Dimension>(array: ArrayView<'_, T, D>) -> Result<View<'_, T>> {
    let layout = Layout::of_foreign(array.shape(), array.strides())?;
    // SAFETY: the array borrows these elements for as long.
    Ok(unsafe { View::of_host(array.as_ptr(), layout) })
}

fn view_mut<T: DeviceCopy, D: Dimension>(
    mut array: ArrayViewMut<'_, T, D>,
) -> Result<ViewMut<'_, T>> {
    let layout = Layout::of_foreign(array.shape(), array.strides())?;
    // SAFETY: the array borrows these elements for as long, alone, and names none twice.
    Ok(ViewMut::exclusive(unsafe { View::of_host(array.as_mut_ptr(), layout) }))
}

macro_rules! fixed_ranks {
    ($($rank:ident)*) => {$(
        impl<'a, T: DeviceCopy> From<ArrayView<'a, T, ndarray::$rank>> for View<'a, T> {
            fn from(array: ArrayView<'a, T, ndarray::$rank>) -> Self {
                view(array).expect("ndarray keeps its counts and offsets within an `isize`")
            }
        }

        impl<'a, T: DeviceCopy> From<ArrayViewMut<'a, T, ndarray::$rank>> for ViewMut<'a, T> {
            fn from(array: ArrayViewMut<'a, T, ndarray::$rank>) -> Self {
                view_mut(array).expect("ndarray keeps its counts and offsets within an `isize`")
            }
        }
    )*};
}

fixed_ranks!(Ix0 Ix1 Ix2 Ix3 Ix4 Ix5 Ix6);

/// More than [`MAX_RANK`](crate::MAX_RANK) axes are refused.
impl<'a, T: DeviceCopy> TryFrom<ArrayView<'a, T, IxDyn>> for View<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, IxDyn>) -> Result<Self> {
        view(array)
    }
}

/// More than [`MAX_RANK`](crate::MAX_RANK) axes are refused.
impl<'a, T: DeviceCopy> TryFrom<ArrayViewMut<'a, T, IxDyn>> for ViewMut<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayViewMut<'a, T, IxDyn>) -> Result<Self> {
        view_mut(array)
    }
}
