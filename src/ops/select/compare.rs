//! `c = a < b`, and the other comparisons.

use std::marker::PhantomData;

use crate::ops::checks::check_broadcast;
use crate::ops::{Zip, ZipArgs, ZipFn};
use crate::prelude::*;
use crate::{Checked, DataType};

/// What [`Compare`] tests. With a NaN, only `Ne` holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, OpArgs)]
pub enum Comparison {
    /// `a == b`.
    Eq,
    /// `a != b`.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
    /// `a > b`.
    Gt,
    /// `a >= b`.
    Ge,
}

/// Compares two views or scalars, each broadcast to the output's shape.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut is_large = [false; 3];
/// Compare::run(CompareArgs::new(Comparison::Ge, &[1, 5, 9], 5, &mut is_large))?;
/// assert_eq!(is_large, [false, true, true]);
/// # Ok::<(), Error>(())
/// ```
pub struct Compare<T>(PhantomData<fn() -> T>);

/// The arguments of [`Compare`].
#[derive(Debug, OpArgs)]
pub struct CompareArgs<'a, T: Storage> {
    comparison: Comparison,
    a: Operand<'a, T>,
    b: Operand<'a, T>,
    c: ViewMut<'a, bool>,
}

impl<'a, T: Storage> CompareArgs<'a, T> {
    /// `c = a ∘ b`.
    pub fn new(
        comparison: Comparison,
        a: impl Into<Operand<'a, T>>,
        b: impl Into<Operand<'a, T>>,
        c: impl Into<ViewMut<'a, bool>>,
    ) -> Self {
        Self { comparison, a: a.into(), b: b.into(), c: c.into() }
    }
}

impl<T: Storage> Launch for Compare<T> {
    type Arguments<'a> = CompareArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_broadcast("a", &args.a, args.c.layout())?;
        check_broadcast("b", &args.b, args.c.layout())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        use Comparison::*;
        let (CompareArgs { comparison, a, b, c }, _) = checked.into_parts();
        let wanted = Outcomes {
            less: matches!(comparison, Lt | Le).into(),
            equal: matches!(comparison, Eq | Ne | Le | Ge).into(),
            greater: matches!(comparison, Gt | Ge).into(),
            inverts: (comparison == Ne).into(),
        };
        if T::TYPE == DataType::Bool {
            let inputs = (a.reinterpret::<u8>()?, b.reinterpret::<u8>()?);
            return Zip::<Compared<u8>>::launch(stream, ZipArgs::new(wanted, inputs, (c,)));
        }
        Zip::<Compared<T>>::launch(stream, ZipArgs::new(wanted, (a, b), (c,)))
    }
}

/// Each is 0 or 1.
#[derive(KernelArgs)]
struct Outcomes {
    less: u32,
    equal: u32,
    greater: u32,
    inverts: u32,
}

#[functor(source = "device/ops/select/compare.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct Compared<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage> ZipFn for Compared<T> {
    type Args<'a> = Outcomes;
    type Inputs = (T, T);
    type Outputs = (bool,);
}
