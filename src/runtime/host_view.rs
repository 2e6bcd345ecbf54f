//! Views of a host slice.

use super::DeviceCopy;
use super::{Slice, SliceMut, View, ViewMut};
use crate::error::Result;

/// Shaped views of host data, for [`run`](crate::Launch::run).
pub trait HostView<T: DeviceCopy>: AsRef<[T]> + AsMut<[T]> {
    /// All the elements, as a row-major array of this shape.
    fn view(&self, shape: impl AsRef<[usize]>) -> Result<View<'_, T>> {
        Slice::from(self.as_ref()).view(shape)
    }

    /// All the elements, as a row-major output of this shape.
    fn view_mut(&mut self, shape: impl AsRef<[usize]>) -> Result<ViewMut<'_, T>> {
        SliceMut::from(self.as_mut()).view_mut(shape)
    }
}

impl<T: DeviceCopy> HostView<T> for [T] {}
