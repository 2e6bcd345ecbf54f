//! `c = if condition { a } else { b }`.

use std::marker::PhantomData;

use crate::Checked;
use crate::ops::checks::check_broadcast;
use crate::ops::{Zip, ZipArgs, ZipFn};
use crate::prelude::*;

/// Takes each element from one of two views or scalars. The other's value, a NaN too, does not show.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut scores = [1.0f32, 2.0];
/// Where::run(WhereArgs::in_place(&[true, false], &mut scores, f32::NEG_INFINITY))?;
/// assert_eq!(scores, [1.0, f32::NEG_INFINITY]);
/// # Ok::<(), Error>(())
/// ```
pub struct Where<T>(PhantomData<fn() -> T>);

/// The arguments of [`Where`].
#[derive(Debug, OpArgs)]
pub struct WhereArgs<'a, T: Storage> {
    condition: View<'a, bool>,
    a: Operand<'a, T>,
    b: Operand<'a, T>,
    c: ViewMut<'a, T>,
}

impl<'a, T: Storage> WhereArgs<'a, T> {
    /// `c` is `a` where the condition holds, and else `b`. All three are broadcast to its shape.
    pub fn new(
        condition: impl Into<View<'a, bool>>,
        a: impl Into<Operand<'a, T>>,
        b: impl Into<Operand<'a, T>>,
        c: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { condition: condition.into(), a: a.into(), b: b.into(), c: c.into() }
    }

    /// `a` becomes `b` where the condition does not hold.
    pub fn in_place(
        condition: impl Into<View<'a, bool>>,
        a: impl Into<ViewMut<'a, T>>,
        b: impl Into<Operand<'a, T>>,
    ) -> Self {
        let c = a.into();
        // SAFETY: a thread reads just the elements that it then writes.
        Self::new(condition, unsafe { c.alias() }, b, c)
    }
}

impl<T: Storage> Launch for Where<T> {
    type Arguments<'a> = WhereArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_broadcast("condition", &args.condition, args.c.layout())?;
        check_broadcast("a", &args.a, args.c.layout())?;
        check_broadcast("b", &args.b, args.c.layout())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (WhereArgs { condition, a, b, c }, _) = checked.into_parts();
        let condition = condition.reinterpret::<u8>()?;
        with_word!(T, Word => {
            let inputs = (condition, a.reinterpret::<Word>()?, b.reinterpret::<Word>()?);
            // SAFETY: each element gets the bits of one of its type.
            let c = unsafe { c.reinterpret::<Word>() }?;
            Zip::<Either<Word>>::launch(stream, ZipArgs::new((), inputs, (c,)))
        })
    }
}

#[functor(source = "device/ops/select/where.hpp", T = [u8, u16, u32, u64])]
struct Either<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> ZipFn for Either<T> {
    type Args<'a> = ();
    type Inputs = (u8, T, T);
    type Outputs = (T,);
}
