//! `c = a * b`.

use std::marker::PhantomData;

use super::skeleton::{Elementwise, ElementwiseArgs, ElementwiseFn};
use crate::Checked;
use crate::prelude::*;

/// `c[i] = a[i] * b[i]`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut c = [0; 3];
/// VectorMul::run(VectorMulArgs::new(&[1, 2, 3], &[4, 5, 6], &mut c))?;
/// assert_eq!(c, [4, 10, 18]);
/// # Ok::<(), Error>(())
/// ```
pub struct VectorMul<T>(PhantomData<fn() -> T>);

/// The arguments of [`VectorMul`].
#[derive(Debug, OpArgs)]
pub struct VectorMulArgs<'a, T: Element> {
    a: Slice<'a, T>,
    b: Slice<'a, T>,
    c: SliceMut<'a, T>,
}

impl<'a, T: Element> VectorMulArgs<'a, T> {
    /// All three have one length.
    #[inline]
    pub fn new(
        a: impl Into<Slice<'a, T>>,
        b: impl Into<Slice<'a, T>>,
        c: impl Into<SliceMut<'a, T>>,
    ) -> Self {
        Self { a: a.into(), b: b.into(), c: c.into() }
    }
}

impl<T: Element> Launch for VectorMul<T> {
    type Arguments<'a> = VectorMulArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        Error::check_same_len(("a", args.a.len()), ("c", args.c.len()))?;
        Error::check_same_len(("b", args.b.len()), ("c", args.c.len()))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        Elementwise::<Product<T>>::launch(
            stream,
            ElementwiseArgs::new((), (args.a, args.b), args.c),
        )
    }
}

#[functor(source = "device/ops/basic/vector_mul.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct Product<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> ElementwiseFn for Product<T> {
    type Args<'a> = ();
    type Inputs = (T, T);
    type Output = T;
}
