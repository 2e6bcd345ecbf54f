//! Scratch memory that most launches of an op do not need.

use std::mem::transmute;

use crate::DeviceCopy;
use crate::prelude::*;

/// With no elements it holds no buffer, which would cost the launch an allocation on the heap.
pub struct Scratch<S>(Option<Buffer<S>>);

impl<S: DeviceCopy> Scratch<S> {
    pub fn new(len: usize, allocate: impl FnOnce(usize) -> Result<Buffer<S>>) -> Result<Self> {
        (len > 0).then(|| allocate(len)).transpose().map(Self)
    }

    pub fn buffer(&self) -> Option<&Buffer<S>> {
        self.0.as_ref()
    }

    /// All of it, to go into one struct with `output`.
    ///
    /// # Safety
    /// `self` outlives the slice, and is not used meanwhile.
    pub unsafe fn lend<'a>(&mut self, output: &ViewMut<'a, impl DeviceCopy>) -> SliceMut<'a, S> {
        // SAFETY: the caller's promise.
        unsafe { self.lend_any() }.unwrap_or_else(|| output.empty_slice())
    }

    /// The same, if it has any elements.
    ///
    /// # Safety
    /// As for [`lend`](Self::lend).
    pub unsafe fn lend_any<'a>(&mut self) -> Option<SliceMut<'a, S>> {
        let all = self.0.as_mut()?.as_slice_mut();
        // SAFETY: only the lifetime changes, for which the caller answers.
        Some(unsafe { transmute::<SliceMut<'_, S>, SliceMut<'a, S>>(all) })
    }
}
