//! Lists of inputs, for skeletons that take any number of them.

use crate::prelude::*;

mod sealed {
    pub trait Sealed {}
}

/// The element types of a functor's inputs: `()`, `(T,)`, `(T, U)` and so on, up to six.
pub trait Inputs: sealed::Sealed {
    /// A slice of each type.
    #[doc(hidden)]
    type Slices<'a>: KernelArgs + Copy;

    /// The size of the widest type.
    #[doc(hidden)]
    const WIDEST: usize;
}

pub(super) type Slices<'a, I> = <I as Inputs>::Slices<'a>;

/// A tuple with one buffer, slice or host slice for each of the [`Inputs`] `I`.
pub trait IntoSlices<'a, I: Inputs> {
    #[doc(hidden)]
    fn into_slices(self) -> Slices<'a, I>;
}

macro_rules! inputs {
    ($($element:ident $source:ident $index:tt),*) => {
        impl<$($element: Element),*> sealed::Sealed for ($($element,)*) {}

        impl<$($element: Element),*> Inputs for ($($element,)*) {
            type Slices<'a> = ($(Slice<'a, $element>,)*);
            const WIDEST: usize = 1 << (1usize $(| size_of::<$element>())*).ilog2();
        }

        impl<'a, $($element: Element, $source: Into<Slice<'a, $element>>),*>
            IntoSlices<'a, ($($element,)*)> for ($($source,)*)
        {
            #[inline]
            #[allow(clippy::unused_unit, reason = "the empty tuple")]
            fn into_slices(self) -> Slices<'a, ($($element,)*)> {
                ($(self.$index.into(),)*)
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
