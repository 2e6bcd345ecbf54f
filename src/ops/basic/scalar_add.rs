//! `y = x + scalar`.

use std::marker::PhantomData;

use super::skeleton::{Elementwise, ElementwiseArgs, ElementwiseFn};
use crate::Checked;
use crate::prelude::*;

/// `y[i] = x[i] + scalar`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0; 3];
/// ScalarAdd::run(ScalarAddArgs::new(&[1, 2, 3], 10, &mut y))?;
/// assert_eq!(y, [11, 12, 13]);
/// # Ok::<(), Error>(())
/// ```
pub struct ScalarAdd<T>(PhantomData<fn() -> T>);

/// The arguments of [`ScalarAdd`].
#[derive(Debug, OpArgs)]
pub struct ScalarAddArgs<'a, T: Element> {
    x: Slice<'a, T>,
    scalar: T,
    y: SliceMut<'a, T>,
}

impl<'a, T: Element> ScalarAddArgs<'a, T> {
    /// `x` is as long as `y`.
    pub fn new(x: impl Into<Slice<'a, T>>, scalar: T, y: impl Into<SliceMut<'a, T>>) -> Self {
        Self { x: x.into(), scalar, y: y.into() }
    }

    /// `x[i] += scalar`.
    pub fn in_place(x: impl Into<SliceMut<'a, T>>, scalar: T) -> Self {
        let y = x.into();
        // SAFETY: both have one alignment, so a thread reads just the elements that it then writes.
        Self::new(unsafe { y.alias() }, scalar, y)
    }
}

impl<T: Element> Launch for ScalarAdd<T> {
    type Arguments<'a> = ScalarAddArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        Error::check_same_len(("x", args.x.len()), ("y", args.y.len()))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        Elementwise::<Offset<T>>::launch(
            stream,
            ElementwiseArgs::new(args.scalar, (args.x,), args.y),
        )
    }
}

#[functor(source = "device/ops/basic/scalar_add.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct Offset<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> ElementwiseFn for Offset<T> {
    type Args<'a> = T;
    type Inputs = (T,);
    type Output = T;
}
