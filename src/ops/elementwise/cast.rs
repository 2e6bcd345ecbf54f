//! A copy between views, which may change the type.

use std::marker::PhantomData;

use super::operands::{LINES, VARIANTS};
use super::skeleton::{self, BroadcastFn};
use super::{Zip, ZipArgs, ZipFn};
use crate::ops::checks::check_broadcast;
use crate::prelude::*;
use crate::{Checked, DataType, Functor};

/// Copies a view with any strides into another, and converts each element.
///
/// It takes any two [`Storage`] types, and converts as Rust's `as` does. Floats round once, to nearest
/// even. A float becomes an integer toward zero, clamped, and 0 for NaN. Integers wrap. Anything but
/// zero is `true`. An 8-bit float saturates if the value is finite.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0u8; 3];
/// Cast::run(CastArgs::new(&[-1.0f32, 2.9, 300.0], &mut y))?;
/// assert_eq!(y, [0, 2, 255]);
/// # Ok::<(), Error>(())
/// ```
pub struct Cast<T, O>(PhantomData<fn() -> (T, O)>);

/// The arguments of [`Cast`].
#[derive(Debug, OpArgs)]
pub struct CastArgs<'a, T: Storage, O: Storage> {
    x: View<'a, T>,
    y: ViewMut<'a, O>,
}

impl<'a, T: Storage, O: Storage> CastArgs<'a, T, O> {
    /// `x` is broadcast to the shape of `y`.
    pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, O>>) -> Self {
        Self { x: x.into(), y: y.into() }
    }
}

impl<T: Storage, O: Storage> Cast<T, O> {
    const IS_COMMON: bool =
        T::TYPE as u32 == O::TYPE as u32 || !Convert::<T, O>::ENTRIES.is_empty();
}

impl<T: Storage, O: Storage> Launch for Cast<T, O> {
    type Arguments<'a> = CastArgs<'a, T, O>;

    const VARIANTS: &'static [Variant] = if Self::IS_COMMON { VARIANTS } else { &[LINES] };

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_broadcast("x", &args.x, args.y.layout())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        skeleton::applies(variant, &args.x, &args.y, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        skeleton::prefers(&args.x, &args.y, device).filter(|_| Self::IS_COMMON)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (CastArgs { x, y }, variant) = checked.into_parts();
        if T::TYPE == O::TYPE {
            return copy(stream, x, y, variant);
        }
        if Self::IS_COMMON {
            return skeleton::enqueue::<Convert<T, O>>(stream, (), (x,), y, variant);
        }
        with_word!(T, From => with_word!(O, To => {
            // SAFETY: the functor gives values of the type that it is told.
            let (x, y) = (x.reinterpret::<From>()?, unsafe { y.reinterpret::<To>() }?);
            Zip::<ConvertAny<From, To>>::launch(stream, ZipArgs::new([T::TYPE, O::TYPE], (x,), (y,)))
        }))
    }
}

/// The two types are one.
pub(super) fn copy<T: Storage, O: Storage>(
    stream: &Stream,
    x: View<'_, T>,
    y: ViewMut<'_, O>,
    variant: Variant,
) -> Result<()> {
    with_word!(T, Word in [u8, bf16, f32, f64] => {
        // SAFETY: each element gets the bits of one of its type.
        let (x, y) = (x.reinterpret()?, unsafe { y.reinterpret() }?);
        skeleton::enqueue::<Convert<Word, Word>>(stream, (), (x,), y, variant)
    })
}

#[functor(
    source = "device/ops/elementwise/cast.hpp",
    (T, O) = [
        (f32, f32), (f32, f64), (f32, f16), (f32, bf16), (f64, f32), (f64, f64), (f64, f16), (f64, bf16),
        (f16, f32), (f16, f64), (f16, bf16), (bf16, f32), (bf16, f64), (bf16, f16), (bf16, bf16),
        (u8, u8), (i32, i64), (i64, i32),
        (f32, i32), (f32, u32), (f32, i64), (f32, u8), (i32, f32), (u32, f32), (i64, f32), (u8, f32)
    ]
)]
struct Convert<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage> BroadcastFn for Convert<T, O> {
    type Args<'a> = ();
    type Inputs = (T,);
    type Output = O;
}

/// Between any two types of the sizes of these words.
#[functor(source = "device/ops/elementwise/cast_any.hpp", T = [u8, u16, u32, u64], O = [u8, u16, u32, u64])]
struct ConvertAny<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element, O: Element> ZipFn for ConvertAny<T, O> {
    type Args<'a> = [DataType; 2];
    type Inputs = (T,);
    type Outputs = (O,);
}
