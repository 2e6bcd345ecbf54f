//! `c = a ∘ b`, with broadcasting.

use std::marker::PhantomData;

use super::operands::{LINES, VARIANTS};
use super::skeleton::{self, BroadcastFn};
use super::{Zip, ZipArgs, ZipFn};
use crate::ops::checks::check_broadcast;
use crate::prelude::*;
use crate::{Checked, DataType, Functor};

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
    /// `a / b`. Of integers it rounds toward zero; `x / 0` is 0, and `MIN / -1` is `MIN`.
    Div,
    /// The lesser; NaN if either is.
    Min,
    /// The greater; NaN if either is.
    Max,
    /// `a / b`, rounded down, as Python's `//`.
    FloorDiv,
    /// What a division that rounds toward zero leaves, with the sign of `a`, as Rust's `%`. Of
    /// integers, `x % 0` is 0.
    Rem,
    /// What [`FloorDiv`](Self::FloorDiv) leaves, with the sign of `b`, as Python's `%`.
    FloorRem,
    /// `a` to the power `b`. An integer's negative power rounds toward zero, and that of 0 is 0.
    Pow,
    /// The angle of the point `(b, a)`, for floats.
    Atan2,
    /// `a & b`, for integers and `bool`.
    And,
    /// `a | b`, for integers and `bool`.
    Or,
    /// `a ^ b`, for integers and `bool`.
    Xor,
    /// `a << b`, for integers. A count that is negative, or not below the width, shifts all bits out.
    ShiftLeft,
    /// `a >> b`, which keeps the sign, with counts as for [`ShiftLeft`](Self::ShiftLeft).
    ShiftRight,
}

impl Operator {
    fn check(self, element: DataType) -> Result<()> {
        let (is_taken, kinds) = match self {
            Self::Atan2 => (element.is_float(), "floats"),
            Self::And | Self::Or | Self::Xor => {
                (element.is_integer() || element == DataType::Bool, "integers or bool")
            }
            Self::ShiftLeft | Self::ShiftRight => (element.is_integer(), "integers"),
            _ => (element.is_number(), "numbers"),
        };
        let problem = || format!("is `{self:?}`, which takes {kinds} and not {element}");
        is_taken.then_some(()).ok_or_else(|| Error::invalid_argument("operator", problem()))
    }
}

/// Arithmetic and logic on two views or scalars, each broadcast to the output's shape.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (a, b, mut c) = ([1, 2, 3, 4], [10, 20], [0; 4]);
/// Binary::run(BinaryArgs::new(Operator::Add, a.view([2, 2])?, &b, c.view_mut([2, 2])?))?;
/// assert_eq!(c, [11, 22, 13, 24]);
/// Binary::run(BinaryArgs::in_place(Operator::Rem, &mut c, 10))?;
/// assert_eq!(c, [1, 2, 3, 4]);
/// # Ok::<(), Error>(())
/// ```
pub struct Binary<T>(PhantomData<fn() -> T>);

/// The arguments of [`Binary`].
#[derive(Debug, OpArgs)]
pub struct BinaryArgs<'a, T: Storage> {
    operator: Operator,
    a: Operand<'a, T>,
    b: Operand<'a, T>,
    c: ViewMut<'a, T>,
}

impl<'a, T: Storage> BinaryArgs<'a, T> {
    /// `c = a ∘ b`.
    pub fn new(
        operator: Operator,
        a: impl Into<Operand<'a, T>>,
        b: impl Into<Operand<'a, T>>,
        c: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { operator, a: a.into(), b: b.into(), c: c.into() }
    }

    /// `a = a ∘ b`.
    pub fn in_place(
        operator: Operator,
        a: impl Into<ViewMut<'a, T>>,
        b: impl Into<Operand<'a, T>>,
    ) -> Self {
        let c = a.into();
        // SAFETY: a thread, or a block before its barrier, reads just the elements that it writes.
        Self::new(operator, unsafe { c.alias() }, b, c)
    }

    /// The inputs, if this is one of the common cases that [`Combine`] has every variant for.
    fn common(&self) -> Option<(View<'a, T>, View<'a, T>)> {
        use Operator::*;
        let is_common = matches!(self.operator, Add | Sub | Mul | Min | Max)
            || (self.operator == Div && T::TYPE.is_float());
        self.a.view().zip(self.b.view()).filter(|_| is_common && !Combine::<T>::ENTRIES.is_empty())
    }
}

impl<T: Storage> Launch for Binary<T> {
    type Arguments<'a> = BinaryArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operator.check(T::TYPE)?;
        check_broadcast("a", &args.a, args.c.layout())?;
        check_broadcast("b", &args.b, args.c.layout())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        let applies = |inputs| skeleton::applies(variant, &inputs, &args.c, device);
        args.common().map_or(variant == LINES, applies)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        skeleton::prefers(&args.common()?, &args.c, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        if let Some(inputs) = args.common() {
            return skeleton::enqueue::<Combine<T>>(stream, args.operator, inputs, args.c, variant);
        }
        let BinaryArgs { operator, a, b, c } = args;
        if T::TYPE == DataType::Bool {
            // SAFETY: the logic of bytes that are 0 or 1 gives such bytes.
            let (inputs, c) = ((a.reinterpret::<u8>()?, b.reinterpret::<u8>()?), unsafe {
                c.reinterpret::<u8>()
            }?);
            return Zip::<CombineAny<u8>>::launch(stream, ZipArgs::new(operator, inputs, (c,)));
        }
        Zip::<CombineAny<T>>::launch(stream, ZipArgs::new(operator, (a, b), (c,)))
    }
}

#[functor(source = "device/ops/elementwise/binary.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct Combine<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage> BroadcastFn for Combine<T> {
    type Args<'a> = Operator;
    type Inputs = (T, T);
    type Output = T;
}

#[functor(source = "device/ops/elementwise/binary_any.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct CombineAny<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage> ZipFn for CombineAny<T> {
    type Args<'a> = Operator;
    type Inputs = (T, T);
    type Outputs = (T,);
}
