//! Lists of inputs, for skeletons that take any number of them.

use std::fmt::Debug;

use crate::prelude::*;

mod sealed {
    pub trait Sealed {}

    /// The new layout of each input.
    pub struct Layouts(pub(in crate::ops) [crate::Layout; super::MAX_INPUTS]);

    pub trait Rearrange: Sized {
        /// # Safety
        /// Each layout names only elements of its view.
        unsafe fn rearranged(self, layouts: &Layouts) -> crate::Result<Self>;
    }
}

pub(super) use sealed::{Layouts, Rearrange};

pub(super) const MAX_INPUTS: usize = 6;

/// The element types of a functor's inputs: `()`, `(T,)`, `(T, U)` and so on, up to six. It is sealed.
pub trait Inputs: sealed::Sealed {
    /// A slice of each type.
    #[doc(hidden)]
    type Slices<'a>: KernelArgs + Copy + Debug;

    /// A view of each type.
    #[doc(hidden)]
    type Views<'a>: KernelArgs + Copy + Debug + Rearrange;

    /// The size of the widest type.
    #[doc(hidden)]
    const WIDEST: usize;
}

pub(super) type Slices<'a, I> = <I as Inputs>::Slices<'a>;

/// A tuple with one buffer, slice or host slice for each of the [`Inputs`] `I`. It is sealed.
pub trait IntoSlices<'a, I: Inputs>: sealed::Sealed {
    #[doc(hidden)]
    fn into_slices(self) -> Slices<'a, I>;
}

#[cfg(feature = "elementwise")]
pub(super) type Views<'a, I> = <I as Inputs>::Views<'a>;

/// A tuple with one view, buffer or slice for each of the [`Inputs`] `I`. It is sealed.
pub trait IntoViews<'a, I: Inputs>: sealed::Sealed {
    #[doc(hidden)]
    fn into_views(self) -> I::Views<'a>;
}

macro_rules! inputs {
    ($($element:ident $source:ident $index:tt),*) => {
        impl<$($element),*> sealed::Sealed for ($($element,)*) {}

        impl<$($element: Storage),*> Inputs for ($($element,)*) {
            type Slices<'a> = ($(Slice<'a, $element>,)*);
            type Views<'a> = ($(View<'a, $element>,)*);
            const WIDEST: usize = 1 << (1usize $(| size_of::<$element>())*).ilog2();
        }

        impl<'a, $($element: Storage, $source: Into<Slice<'a, $element>>),*>
            IntoSlices<'a, ($($element,)*)> for ($($source,)*)
        {
            #[inline]
            #[allow(clippy::unused_unit, reason = "the empty tuple")]
            fn into_slices(self) -> Slices<'a, ($($element,)*)> {
                ($(self.$index.into(),)*)
            }
        }

        impl<'a, $($element: Storage, $source: Into<View<'a, $element>>),*>
            IntoViews<'a, ($($element,)*)> for ($($source,)*)
        {
            #[allow(clippy::unused_unit, reason = "the empty tuple")]
            fn into_views(self) -> ($(View<'a, $element>,)*) {
                ($(self.$index.into(),)*)
            }
        }

        impl<$($element: Storage),*> Rearrange for ($(View<'_, $element>,)*) {
            unsafe fn rearranged(self, _layouts: &Layouts) -> Result<Self> {
                // SAFETY: the caller's promise.
                Ok(($(unsafe { self.$index.rearranged(_layouts.0[$index]) }?,)*))
            }
        }
    };
}

inputs!();
inputs!(A SA 0);
inputs!(A SA 0, B SB 1);
inputs!(A SA 0, B SB 1, C SC 2);
inputs!(A SA 0, B SB 1, C SC 2, D SD 3);
inputs!(A SA 0, B SB 1, C SC 2, D SD 3, E SE 4);
inputs!(A SA 0, B SB 1, C SC 2, D SD 3, E SE 4, F SF 5);
