//! ndarray's views as the kit's data, and the kit's data as ndarray's views.

use ndarray::{ArrayView, ArrayViewD, Dimension};

use super::{Array, Values};
use crate::element::Element;

impl<T> Array<T> {
    /// The same elements, to compute a reference with ndarray.
    pub fn to_ndarray(&self) -> ArrayViewD<'_, T> {
        ArrayViewD::from_shape(self.shape(), self.as_slice()).expect("an array fills its shape")
    }
}

impl<T: Clone, D: Dimension> From<ArrayView<'_, T, D>> for Array<T> {
    fn from(view: ArrayView<'_, T, D>) -> Self {
        let view = view.into_dyn();
        Self::from_fn(view.shape(), |at| view[at].clone())
    }
}

/// The view's elements, as [`Values::given`].
impl<T: Element, D: Dimension> From<ArrayView<'_, T, D>> for Values<T> {
    fn from(view: ArrayView<'_, T, D>) -> Self {
        Self::given(Vec::from_iter(view.iter().copied()))
    }
}
