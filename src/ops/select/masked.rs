//! Compaction by a mask.

use std::marker::PhantomData;

use super::compaction::{Operands, PredicateFn, enqueue};
use super::packed;
use crate::Checked;
use crate::prelude::*;

/// Copies the elements where a mask holds, in row-major order, and leaves their number on the device.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut y, mut count) = ([0; 3], [0]);
/// Select::run(SelectArgs::new(&[7, 8, 9], &[true, false, true], &mut y, &mut count))?;
/// assert_eq!((y, count), ([7, 9, 0], [2]));
/// # Ok::<(), Error>(())
/// ```
pub struct Select<T>(PhantomData<fn() -> T>);

/// The arguments of [`Select`].
#[derive(Debug, OpArgs)]
pub struct SelectArgs<'a, T: Storage> {
    mask: View<'a, bool>,
    operands: Operands<'a, T>,
}

impl<'a, T: Storage> SelectArgs<'a, T> {
    /// `mask` is broadcast to the shape of `x`. `y` has one axis, of any length: it gets as many as
    /// fit, and keeps the rest of its values. The one element of `count` gets the number of all.
    pub fn new(
        x: impl Into<View<'a, T>>,
        mask: impl Into<View<'a, bool>>,
        y: impl Into<ViewMut<'a, T>>,
        count: impl Into<SliceMut<'a, i64>>,
    ) -> Self {
        let operands =
            Operands { x: x.into(), y: Some(y.into()), indices: None, count: count.into() };
        Self { mask: mask.into(), operands }
    }

    /// Also writes the row-major index of each, as many as fit.
    pub fn indices(mut self, indices: impl Into<ViewMut<'a, i64>>) -> Self {
        self.operands.indices = Some(indices.into());
        self
    }
}

impl<'a> SelectArgs<'a, bool> {
    /// Only the row-major indices at which `mask` holds.
    pub fn nonzero(
        mask: impl Into<View<'a, bool>>,
        indices: impl Into<ViewMut<'a, i64>>,
        count: impl Into<SliceMut<'a, i64>>,
    ) -> Self {
        let (mask, indices) = (mask.into(), Some(indices.into()));
        Self { mask, operands: Operands { x: mask, y: None, indices, count: count.into() } }
    }
}

impl<T: Storage> Launch for Select<T> {
    type Arguments<'a> = SelectArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let (mask, x) = (args.mask.layout(), args.operands.x.layout());
        if mask.broadcast(x.shape()).is_err() {
            let problem = format!("is {mask}, which does not broadcast to the {x} of `x`");
            return Err(Error::invalid_argument("mask", problem));
        }
        args.operands.check()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (SelectArgs { mask, operands: Operands { x, y, indices, count } }, _) =
            checked.into_parts();
        let mut copy = None;
        let mask = packed::input(stream, mask.broadcast(x.shape())?.reinterpret()?, &mut copy)?;
        with_word!(T, Word => {
            // SAFETY: an element gets the bits of one of its type.
            let y = y.map(|y| unsafe { y.reinterpret() }).transpose()?;
            enqueue::<Masked<Word>>(stream, mask, Operands { x: x.reinterpret()?, y, indices, count })
        })
    }
}

#[functor(source = "device/ops/select/masked.hpp", T = [u8, u16, u32, u64])]
struct Masked<T>;

// SAFETY: the functor reads the mask at the element's index, and `validate` makes it as long.
unsafe impl<T: Element> PredicateFn for Masked<T> {
    type Args<'a> = Slice<'a, u8>;
    type Element = T;

    fn validate(mask: &Self::Args<'_>, len: usize) -> Result<()> {
        Error::check_same_len(("mask", mask.len()), ("x", len))
    }
}
