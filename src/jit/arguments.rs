//! The positional arguments of a plain function.

use tilekit_model::wire::{Kind, Memory, Wire};

use crate::backend::ArgName;
use crate::error::Result;
use crate::kernel::KernelArgs;
use crate::runtime::DeviceCopy;
use crate::runtime::{Buffer, Lowering, Region, Slice, SliceMut};

/// Why a trait cannot be implemented outside this module.
mod sealed {
    use super::*;

    pub trait Argument {
        fn wire(&self) -> &'static Wire;

        fn regions<'s>(
            &'s self,
            name: ArgName,
            visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
        ) -> Result<()>;

        /// Writes the value into `wire().size` bytes that are zero.
        fn write(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()>;

        /// How many of those bytes the kernel takes. Of a slice it takes the address, which is first.
        fn size(&self) -> usize {
            match self.wire().kind {
                Kind::Memory(Memory::Slice | Memory::SliceMut, _)
                | Kind::Optional(Wire {
                    kind: Kind::Memory(Memory::Slice | Memory::SliceMut, _),
                    ..
                }) => size_of::<usize>(),
                _ => self.wire().size,
            }
        }
    }

    pub trait Arguments {
        fn get(&self, index: usize) -> Option<&dyn super::Argument>;
    }
}

/// One argument of a [`Function`](super::Function).
///
/// | In Rust | The parameter in C++ |
/// |---|---|
/// | `&Buffer<T>`, `Slice<T>` | `const T*` |
/// | `&mut Buffer<T>`, `SliceMut<T>` | `T*` |
/// | an `Option` of a slice | a pointer that may be null |
/// | any other [`KernelArgs`]: a number, a struct, a view | its twin, by value |
///
/// A launch refuses any other pair, but for these:
///
/// - Any memory passes for `void*`, `char*` or `unsigned char*`, and mutable memory for `const T*`.
/// - Memory of one type of number passes for a pointer to a vector or array of it, as `float4*` is.
/// - An integer passes for one of its size and the other signedness, if that holds its value.
/// - A struct, tuple or array passes for a struct that is no twin and has the same members.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "pass a number, `&Buffer`, `&mut Buffer`, a `Slice`, or a type that derives `KernelArgs`"
)]
pub trait Argument: sealed::Argument {}

impl<T: KernelArgs> Argument for T {}

impl<T: KernelArgs> sealed::Argument for T {
    fn wire(&self) -> &'static Wire {
        T::WIRE
    }

    fn regions<'s>(
        &'s self,
        name: ArgName,
        visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
    ) -> Result<()> {
        self.visit(name, visitor)
    }

    fn write(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
        self.lower(cx, out)
    }
}

macro_rules! buffer {
    ($borrow:ty as $slice:ident, writable: $writable:literal) => {
        impl<T: DeviceCopy + KernelArgs> Argument for $borrow {}

        impl<T: DeviceCopy + KernelArgs> sealed::Argument for $borrow {
            fn wire(&self) -> &'static Wire {
                $slice::<T>::WIRE
            }

            fn regions<'s>(
                &'s self,
                name: ArgName,
                visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
            ) -> Result<()> {
                let mut region = self.as_slice().region();
                region.writable = $writable;
                visitor(name, region)
            }

            fn write(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
                self.as_slice().lower(cx, out)
            }
        }
    };
}

buffer!(&Buffer<T> as Slice, writable: false);
buffer!(&mut Buffer<T> as SliceMut, writable: true);

/// All arguments of a [`Function`](super::Function): a tuple of up to 16, or where their number is
/// known only at run time, a `Vec<Box<dyn Argument>>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of arguments",
    note = "pass a tuple of `Argument`s; one alone is written `(x,)`"
)]
pub trait Arguments: sealed::Arguments {}

impl Arguments for Vec<Box<dyn Argument + '_>> {}

impl sealed::Arguments for Vec<Box<dyn Argument + '_>> {
    fn get(&self, index: usize) -> Option<&dyn Argument> {
        self[..].get(index).map(|argument| &**argument as _)
    }
}

macro_rules! tuples {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first: Argument, $($rest: Argument),*)?> Arguments for ($($first, $($rest),*)?) {}

        impl<$($first: Argument, $($rest: Argument),*)?> sealed::Arguments
            for ($($first, $($rest),*)?)
        {
            #[allow(non_snake_case, reason = "each member is named for its type")]
            fn get(&self, index: usize) -> Option<&dyn Argument> {
                let ($($first, $($rest),*)?) = self;
                let members: &[&dyn Argument] = &[$($first, $($rest),*)?];
                members.get(index).copied()
            }
        }

        $(tuples!($($rest)*);)?
    };
}

tuples!(A B C D E F G H I J K L M N O P);
