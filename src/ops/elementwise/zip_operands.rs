//! The inputs and outputs of [`Zip`](super::Zip), of which it takes any number.

use std::fmt::Debug;

use crate::Layout;
use crate::prelude::*;

pub(super) const MAX_OUTPUTS: usize = 4;

/// As a kernel takes it.
fn lowered<T: Storage>(operand: Operand<'_, T>) -> (Option<View<'_, T>>, T) {
    (operand.view(), if let Operand::Scalar(value) = operand { value } else { T::default() })
}

mod sealed {
    pub trait Sealed {}

    pub trait Rearrange: Sized {
        /// Gives each view the next layout.
        ///
        /// # Safety
        /// Each layout names only elements of its view, and those of an output once.
        unsafe fn rearranged(
            self,
            next: &mut impl FnMut() -> crate::Result<crate::Layout>,
        ) -> crate::Result<Self>;
    }
}

pub(super) use sealed::Rearrange;

/// The element types of a [`ZipFn`](super::ZipFn)'s inputs: a tuple of up to six. It is sealed.
pub trait Operands: sealed::Sealed {
    /// For each type, a view or else a value.
    #[doc(hidden)]
    type ViewsOrScalars<'a>: KernelArgs + Debug + Rearrange;

    /// The bits of all the types' sizes.
    #[doc(hidden)]
    const SIZES: usize;
}

/// The element types of a [`ZipFn`](super::ZipFn)'s outputs: a tuple of one to four. It is sealed.
pub trait Outputs: Operands {
    /// A view of each type.
    #[doc(hidden)]
    type ViewsMut<'a>: KernelArgs + Debug + Rearrange;
}

pub(super) type ViewsOrScalars<'a, I> = <I as Operands>::ViewsOrScalars<'a>;
pub(super) type ViewsMut<'a, O> = <O as Outputs>::ViewsMut<'a>;

/// A tuple with something that converts to an [`Operand`] for each of the [`Operands`] `I`. It is sealed.
pub trait IntoOperands<'a, I: Operands>: sealed::Sealed {
    #[doc(hidden)]
    fn into_operands(self) -> I::ViewsOrScalars<'a>;
}

/// A tuple with one mutable view, buffer or slice for each of the [`Outputs`] `O`. It is sealed.
pub trait IntoViewsMut<'a, O: Outputs>: sealed::Sealed {
    #[doc(hidden)]
    fn into_views_mut(self) -> O::ViewsMut<'a>;
}

macro_rules! operands {
    ($($element:ident $source:ident $index:tt),*) => {
        impl<$($element),*> sealed::Sealed for ($($element,)*) {}

        impl<$($element: Storage),*> Operands for ($($element,)*) {
            type ViewsOrScalars<'a> = ($((Option<View<'a, $element>>, $element),)*);
            const SIZES: usize = 1 $(| size_of::<$element>())*;
        }

        impl<'a, $($element: Storage, $source: Into<Operand<'a, $element>>),*>
            IntoOperands<'a, ($($element,)*)> for ($($source,)*)
        {
            #[allow(clippy::unused_unit, reason = "the empty tuple")]
            fn into_operands(self) -> ($((Option<View<'a, $element>>, $element),)*) {
                ($(lowered(self.$index.into()),)*)
            }
        }

        impl<$($element: Storage),*> Rearrange for ($((Option<View<'_, $element>>, $element),)*) {
            unsafe fn rearranged(self, _next: &mut impl FnMut() -> Result<Layout>) -> Result<Self> {
                Ok(($({
                    let (view, value) = self.$index;
                    // SAFETY: the caller's promise.
                    (view.map(|it| unsafe { it.rearranged(_next()?) }).transpose()?, value)
                },)*))
            }
        }
    };
}

macro_rules! outputs {
    ($($element:ident $source:ident $index:tt),+) => {
        operands!($($element $source $index),+);

        impl<$($element: Storage),+> Outputs for ($($element,)+) {
            type ViewsMut<'a> = ($(ViewMut<'a, $element>,)+);
        }

        impl<'a, $($element: Storage, $source: Into<ViewMut<'a, $element>>),+>
            IntoViewsMut<'a, ($($element,)+)> for ($($source,)+)
        {
            fn into_views_mut(self) -> ($(ViewMut<'a, $element>,)+) {
                ($(self.$index.into(),)+)
            }
        }

        impl<$($element: Storage),+> Rearrange for ($(ViewMut<'_, $element>,)+) {
            unsafe fn rearranged(self, next: &mut impl FnMut() -> Result<Layout>) -> Result<Self> {
                // SAFETY: the caller's promise.
                Ok(($(unsafe { self.$index.rearranged(next()?) }?,)+))
            }
        }
    };
}

operands!();
outputs!(A SA 0);
outputs!(A SA 0, B SB 1);
outputs!(A SA 0, B SB 1, C SC 2);
outputs!(A SA 0, B SB 1, C SC 2, D SD 3);
operands!(A SA 0, B SB 1, C SC 2, D SD 3, E SE 4);
operands!(A SA 0, B SB 1, C SC 2, D SD 3, E SE 4, F SF 5);
