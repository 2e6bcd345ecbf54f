//! The backward pass of an embedding.

use std::marker::PhantomData;

use super::indices::refuse_bad;
use crate::Checked;
use crate::ops::checks::check_one_each;
use crate::ops::elementwise::indices;
use crate::ops::{Cast, CastArgs, Scatter, ScatterArgs};
use crate::prelude::*;

/// The gradient of a table from which [`Gather`](crate::ops::Gather) took rows. The rows of one index are
/// added in a fixed order, and a bad index is refused before anything is written.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (dy, mut table) = ([1.0f32, 2.0, 4.0], [9.0; 3]);
/// let args = EmbeddingBackwardArgs::new(dy.view([3, 1])?, &[2, 0, 2], table.view_mut([3, 1])?);
/// EmbeddingBackward::run(args)?;
/// assert_eq!(table, [2.0, 0.0, 5.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct EmbeddingBackward<T, I>(PhantomData<fn() -> (T, I)>);

/// The arguments of [`EmbeddingBackward`].
#[derive(Debug, OpArgs)]
pub struct EmbeddingBackwardArgs<'a, T: Float, I: Element> {
    dy: View<'a, T>,
    indices: Slice<'a, I>,
    d_table: ViewMut<'a, T::Wide>,
    accumulates: bool,
    bad_count: Option<SliceMut<'a, i64>>,
}

impl<'a, T: Float, I: Element> EmbeddingBackwardArgs<'a, T, I> {
    /// `dy` is `[indices, width]`, and `d_table` is `[rows, width]`.
    pub fn new(
        dy: impl Into<View<'a, T>>,
        indices: impl Into<Slice<'a, I>>,
        d_table: impl Into<ViewMut<'a, T::Wide>>,
    ) -> Self {
        let (dy, indices, d_table) = (dy.into(), indices.into(), d_table.into());
        Self { dy, indices, d_table, accumulates: false, bad_count: None }
    }

    /// Adds to what `d_table` holds, as for a table that the output's product shares.
    pub fn accumulate(self) -> Self {
        Self { accumulates: true, ..self }
    }

    /// See [`GatherArgs::bad_count`](crate::ops::GatherArgs::bad_count).
    pub fn bad_count(self, count: impl Into<SliceMut<'a, i64>>) -> Self {
        Self { bad_count: Some(count.into()), ..self }
    }
}

impl<T: Float, I: Element> Launch for EmbeddingBackward<T, I> {
    type Arguments<'a> = EmbeddingBackwardArgs<'a, T, I>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        indices::check::<I>(args.bad_count.as_ref())?;
        match (args.dy.shape(), args.d_table.shape()) {
            (&[rows, width], &[_, of_table]) if width == of_table => {
                check_one_each("indices", Some(args.indices.len()), rows, "rows of `dy`")
            }
            (dy, table) => Err(Error::invalid_argument(
                "d_table",
                format!("is {table:?} and `dy` is {dy:?}; they must be matrices of one width"),
            )),
        }
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        let EmbeddingBackwardArgs { dy, indices, mut d_table, accumulates, bad_count } = args;
        let (rows, mut none_bad) = (d_table.shape()[0], None);
        let bad_count = match bad_count {
            Some(count) => count,
            None => {
                let is_good = |index: I| index.to_usize().is_some_and(|it| it < rows);
                refuse_bad(stream, ("indices", indices), is_good, || {
                    format!("`d_table` has {rows} rows")
                })?;
                none_bad.insert(stream.zeros(1)?).as_slice_mut()
            }
        };
        if !accumulates {
            let zero = stream.zeros::<T::Wide>(1)?;
            Cast::launch(stream, CastArgs::new(zero.view([1, 1])?, d_table.reborrow()))?;
        }
        let mut widened = None;
        let terms = if size_of::<T>() == size_of::<T::Wide>() {
            dy.reinterpret()?
        } else {
            let room = widened.insert(stream.scratch::<T::Wide>(dy.len())?);
            Cast::launch(stream, CastArgs::new(dy, room.view_mut(dy.shape())?))?;
            room.view(dy.shape())?
        };
        let args = ScatterArgs::new(terms, indices, d_table).axis(0).accumulate();
        Scatter::launch(stream, args.bad_count(bad_count))
    }
}
