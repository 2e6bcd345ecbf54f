//! A copy between views, which may change the type.

use std::marker::PhantomData;

use super::operands::{VARIANTS, Walk};
use super::skeleton::{self, BroadcastFn};
use crate::Checked;
use crate::prelude::*;

/// Copies a view with any strides into another, and converts each element.
///
/// It is built from each type to itself, between any two floats, between `f32` and each integer, and
/// between `i64` and `i32`. Floats round to nearest even. A float becomes an integer as by Rust's
/// `as`: toward zero, clamped, and 0 for NaN. An `i64` wraps into an `i32`.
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
pub struct CastArgs<'a, T: Element, O: Element> {
    x: View<'a, T>,
    y: ViewMut<'a, O>,
}

impl<'a, T: Element, O: Element> CastArgs<'a, T, O> {
    /// `x` is broadcast to the shape of `y`.
    pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, O>>) -> Self {
        Self { x: x.into(), y: y.into() }
    }
}

impl<T: Element, O: Element> Launch for Cast<T, O> {
    type Arguments<'a> = CastArgs<'a, T, O>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        Walk::new(args.y.region(), &args.x, &["x"]).map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        skeleton::applies(variant, &args.x, &args.y, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        skeleton::prefers(&args.x, &args.y, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        skeleton::enqueue::<Convert<T, O>>(stream, (), (args.x,), args.y, variant)
    }
}

#[functor(
    source = "device/ops/elementwise/cast.hpp",
    (T, O) = [
        (f32, f32), (f32, f64), (f32, f16), (f32, bf16), (f64, f32), (f64, f64), (f64, f16), (f64, bf16),
        (f16, f32), (f16, f64), (f16, f16), (f16, bf16), (bf16, f32), (bf16, f64), (bf16, f16), (bf16, bf16),
        (i32, i32), (u32, u32), (i64, i64), (u8, u8), (i32, i64), (i64, i32),
        (f32, i32), (f32, u32), (f32, i64), (f32, u8), (i32, f32), (u32, f32), (i64, f32), (u8, f32)
    ]
)]
pub(super) struct Convert<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element, O: Element> BroadcastFn for Convert<T, O> {
    type Args<'a> = ();
    type Inputs = (T,);
    type Output = O;
}
