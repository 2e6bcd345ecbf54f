//! `c = a ∘ b`, with broadcasting.

use std::marker::PhantomData;

use super::operands::{VARIANTS, Walk};
use super::skeleton::{self, BroadcastFn};
use crate::Checked;
use crate::prelude::*;

/// What [`Binary`] computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, KernelArgs)]
#[non_exhaustive]
pub enum Operator {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`, for floats.
    Div,
    /// The lesser; NaN if either is.
    Min,
    /// The greater; NaN if either is.
    Max,
}

/// Arithmetic on two views, each broadcast to the output's shape.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (a, b, mut c) = ([1, 2, 3, 4], [10, 20], [0; 4]);
/// Binary::run(BinaryArgs::new(Operator::Add, a.view([2, 2])?, &b, c.view_mut([2, 2])?))?;
/// assert_eq!(c, [11, 22, 13, 24]);
/// # Ok::<(), Error>(())
/// ```
pub struct Binary<T>(PhantomData<fn() -> T>);

/// The arguments of [`Binary`].
#[derive(Debug, OpArgs)]
pub struct BinaryArgs<'a, T: Element> {
    operator: Operator,
    a: View<'a, T>,
    b: View<'a, T>,
    c: ViewMut<'a, T>,
}

impl<'a, T: Element> BinaryArgs<'a, T> {
    /// `c = a ∘ b`.
    pub fn new(
        operator: Operator,
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
        c: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { operator, a: a.into(), b: b.into(), c: c.into() }
    }

    /// `a = a ∘ b`.
    pub fn in_place(
        operator: Operator,
        a: impl Into<ViewMut<'a, T>>,
        b: impl Into<View<'a, T>>,
    ) -> Self {
        let c = a.into();
        // SAFETY: a thread, or a block before its barrier, reads just the elements that it writes.
        Self::new(operator, unsafe { c.alias() }, b, c)
    }
}

impl<T: Element> Launch for Binary<T> {
    type Arguments<'a> = BinaryArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        if args.operator == Operator::Div && !T::IS_FLOAT {
            let problem = format!("is `Div`, which takes floats and not {}", T::NAME);
            return Err(Error::invalid_argument("operator", problem));
        }
        Walk::new(args.c.region(), &(args.a, args.b), &["a", "b"]).map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        skeleton::applies(variant, &(args.a, args.b), &args.c, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        skeleton::prefers(&(args.a, args.b), &args.c, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        skeleton::enqueue::<Combine<T>>(stream, args.operator, (args.a, args.b), args.c, variant)
    }
}

#[functor(source = "device/ops/elementwise/binary.hpp", T = [f32, f64, f16, bf16, i32, u32, i64, u8])]
struct Combine<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> BroadcastFn for Combine<T> {
    type Args<'a> = Operator;
    type Inputs = (T, T);
    type Output = T;
}
