//! What ops and kernels are called with.

mod compound;
mod memory;
mod scalars;

use tilekit_model::wire::Wire;

use crate::backend::ArgName;
use crate::error::Result;
use crate::runtime::{Lowering, Region, Tagger};

/// The arguments of an op, which say what memory it reads and writes.
///
/// Derive it for a struct or enum that an op takes and no kernel does. Its fields are anything
/// that is `OpArgs`, which includes all that is [`KernelArgs`].
///
/// ```
/// use tilekit::{OpArgs, Slice, View, ViewMut};
///
/// #[derive(OpArgs)]
/// enum Scale<'a> {
///     Uniform(f32),
///     PerColumn(Slice<'a, f32>),
/// }
///
/// #[derive(OpArgs)]
/// struct RescaleArgs<'a> {
///     x: View<'a, f32>,
///     scale: Scale<'a>,
///     y: ViewMut<'a, f32>,
/// }
/// ```
///
/// # Safety
/// Only the derives implement this. They reach every slice and view in a value, and refuse a type
/// with drop glue, so that a bitwise copy of a value is a valid one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of an op",
    label = "not an argument type",
    note = "use a number, `bool`, array, tuple or `Option`, or derive `KernelArgs` or `OpArgs` for a type of your own",
    note = "pass memory as a `Slice`, `SliceMut`, `View` or `ViewMut`"
)]
pub unsafe trait OpArgs {
    /// Shows each slice and view to `visitor`, in the order of the fields.
    fn visit<'s>(
        &'s self,
        name: ArgName,
        visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
    ) -> Result<()>;

    /// Ties each output to one stream.
    #[doc(hidden)]
    fn tag_outputs(&mut self, tagger: Tagger);
}

/// The arguments of a kernel. The build writes their C++ twin, with the same names.
///
/// Derive it for a struct, or for an enum without fields.
///
/// ```
/// use tilekit::{Element, KernelArgs, Slice, SliceMut};
///
/// #[derive(KernelArgs)]
/// struct ScaleArgs<'a, T: Element> {
///     x: Slice<'a, T>,
///     factor: f32,
///     y: SliceMut<'a, T>,
/// }
/// ```
///
/// | A field in Rust | In C++ |
/// |---|---|
/// | a number, `bool`, `usize` | `float`, `tilekit::bf16`, `int32_t`, `bool`, `size_t`, … |
/// | [`Slice`](crate::Slice), [`SliceMut`](crate::SliceMut) | `tilekit::Slice<T>`, `SliceMut<T>` |
/// | [`View`](crate::View), [`ViewMut`](crate::ViewMut) | `tilekit::View<T>`, `ViewMut<T>` |
/// | [`TensorMap`](crate::TensorMap), [`TensorMapMut`](crate::TensorMapMut) | `tilekit::TensorMap<T>`, `TensorMapMut<T>` |
/// | [`Tiled`](crate::Tiled), [`TiledMut`](crate::TiledMut) | `tilekit::Tiled<T>`, `TiledMut<T>` |
/// | [`TiledA`](crate::TiledA), [`TiledB`](crate::TiledB) | `tilekit::TiledA<T>`, `TiledB<T>` |
/// | `[T; N]` | `tilekit::Array<T, N>` |
/// | `Option<T>` | `tilekit::Optional<T>` |
/// | a tuple of up to 6 | `tilekit::Tuple<…>` |
/// | a struct or enum that derives `KernelArgs` | a `struct` or `enum class` of that name |
///
/// A kernel's arguments take at most 4,096 bytes. A struct that is the element of a slice or view
/// must also be `#[repr(C)]` and [`Pod`](bytemuck::Pod).
///
/// # Safety
/// Only the derive implements this. It writes each field where the C++ twin reads it, and no
/// address but those of the memory that [`OpArgs`] reports.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    label = "this type has no twin in C++",
    note = "use a number, `bool`, array, tuple or `Option`, or `#[derive(KernelArgs)]` for a type of your own",
    note = "pass memory as a `Slice`, `SliceMut`, `View` or `ViewMut`"
)]
pub unsafe trait KernelArgs: OpArgs {
    /// The layout that a kernel sees.
    #[doc(hidden)]
    const WIRE: &'static Wire;

    /// Whether a value lies in Rust's memory just as a kernel sees it.
    #[doc(hidden)]
    const IS_PLAIN: bool = false;

    /// Writes the value into `WIRE.size` bytes that are zero.
    #[doc(hidden)]
    fn lower(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()>;
}

/// Implements [`OpArgs`] for a type that holds no memory.
macro_rules! holds_no_memory {
    ($([$($generics:tt)*])? $name:ident $(<$argument:ty>)?) => {
        // SAFETY: it is `Copy`, and has nothing to visit.
        unsafe impl<$($($generics)*)?> OpArgs for $name $(<$argument>)? {
            #[inline]
            fn visit<'s>(
                &'s self,
                _name: crate::backend::ArgName,
                _visitor: &mut dyn FnMut(
                    crate::backend::ArgName,
                    crate::runtime::Region<'s>,
                ) -> Result<()>,
            ) -> Result<()> {
                Ok(())
            }

            fn tag_outputs(&mut self, _tagger: crate::runtime::Tagger) {}
        }
    };
}
use holds_no_memory;
