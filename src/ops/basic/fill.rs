//! One value everywhere.

use std::marker::PhantomData;

use super::skeleton::{Elementwise, ElementwiseArgs, ElementwiseFn};
use crate::Checked;
use crate::prelude::*;

/// `y[i] = value`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0u8; 3];
/// Fill::run(FillArgs::new(7, &mut y))?;
/// assert_eq!(y, [7, 7, 7]);
/// # Ok::<(), Error>(())
/// ```
pub struct Fill<T>(PhantomData<fn() -> T>);

/// The arguments of [`Fill`].
#[derive(Debug, OpArgs)]
pub struct FillArgs<'a, T: Storage> {
    value: T,
    y: SliceMut<'a, T>,
}

impl<'a, T: Storage> FillArgs<'a, T> {
    /// Every bit of `value` is kept, a NaN's too.
    pub fn new(value: T, y: impl Into<SliceMut<'a, T>>) -> Self {
        Self { value, y: y.into() }
    }
}

impl<T: Storage> Launch for Fill<T> {
    type Arguments<'a> = FillArgs<'a, T>;

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        with_word!(T, Word => {
            let value = bytemuck::pod_read_unaligned(bytemuck::bytes_of(&args.value));
            // SAFETY: each element gets the bits of `value`.
            let y = unsafe { args.y.reinterpret::<Word>() }?;
            Elementwise::<Constant<Word>>::launch(stream, ElementwiseArgs::new(value, (), y))
        })
    }
}

#[functor(source = "device/ops/basic/fill.hpp", T = [u8, u16, u32, u64])]
struct Constant<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage> ElementwiseFn for Constant<T> {
    type Args<'a> = T;
    type Inputs = ();
    type Output = T;
}
