//! A stable sort.

use std::marker::PhantomData;

use super::keys::{KeyOrder, Ordering};
use super::{lines, packed, radix};
use crate::Checked;
use crate::ops::checks::{check_same_shape, checked_axis};
use crate::ops::{GatherElements, GatherElementsArgs};
use crate::prelude::*;

/// A team for each line, in shared memory.
pub(super) const LINES: Variant = Variant::portable("lines");
/// A pass over memory for each byte of the keys.
pub(super) const RADIX: Variant = Variant::portable("radix");

/// A stable sort of keys along an axis, with their indices or with values.
///
/// Zeros of either sign are equal, and a NaN is greater than any number. Keys keep their bits.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut y, mut indices) = ([0.0; 4], [0; 4]);
/// Sort::run(SortArgs::new(&[2.0f32, -1.0, 2.0, 7.0], &mut y).descending().indices(&mut indices))?;
/// assert_eq!((y, indices), ([7.0, 2.0, 2.0, -1.0], [3, 0, 2, 1]));
/// # Ok::<(), Error>(())
/// ```
pub struct Sort<T, V = T>(PhantomData<fn() -> (T, V)>);

/// The arguments of [`Sort`].
#[derive(Debug, OpArgs)]
pub struct SortArgs<'a, T: Storage, V: Storage = T> {
    x: View<'a, T>,
    y: Option<ViewMut<'a, T>>,
    indices: Option<ViewMut<'a, i64>>,
    values: Option<View<'a, V>>,
    sorted_values: Option<ViewMut<'a, V>>,
    options: Options,
}

#[derive(Debug, Default, Clone, Copy, OpArgs)]
struct Options {
    axis: Option<usize>,
    is_whole: bool,
    descending: bool,
    bits: Option<u32>,
}

impl<'a, T: Storage> SortArgs<'a, T> {
    /// `y` gets each line along the last axis of `x`, in rising order.
    pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Self {
        Self { y: Some(y.into()), ..Self::of(x.into()) }
    }

    /// Only the [`indices`](Self::indices).
    pub fn argsort(x: impl Into<View<'a, T>>, indices: impl Into<ViewMut<'a, i64>>) -> Self {
        Self::of(x.into()).indices(indices)
    }

    fn of(x: View<'a, T>) -> Self {
        Self {
            x,
            y: None,
            indices: None,
            values: None,
            sorted_values: None,
            options: Options::default(),
        }
    }
}

impl<'a, T: Storage, V: Storage> SortArgs<'a, T, V> {
    /// Also writes where along the axis each key came from.
    pub fn indices(self, indices: impl Into<ViewMut<'a, i64>>) -> Self {
        Self { indices: Some(indices.into()), ..self }
    }

    /// Also puts `values`, which has the shape of `x`, into the order of the keys.
    pub fn values<U: Storage>(
        self,
        values: impl Into<View<'a, U>>,
        sorted_values: impl Into<ViewMut<'a, U>>,
    ) -> SortArgs<'a, T, U> {
        let (Self { x, y, indices, options, .. }, values) = (self, Some(values.into()));
        SortArgs { x, y, indices, values, sorted_values: Some(sorted_values.into()), options }
    }

    /// Along this axis, in place of the last.
    pub fn axis(mut self, axis: usize) -> Self {
        (self.options.axis, self.options.is_whole) = (Some(axis), false);
        self
    }

    /// All of `x` as one line, in row-major order. The outputs have one axis.
    pub fn whole(mut self) -> Self {
        (self.options.axis, self.options.is_whole) = (None, true);
        self
    }

    /// The greatest first. Equal keys still keep their order.
    pub fn descending(mut self) -> Self {
        self.options.descending = true;
        self
    }

    /// By only so many of the lowest bits of unsigned keys. Long lines take a pass for every 8.
    pub fn low_bits(mut self, bits: u32) -> Self {
        self.options.bits = Some(bits);
        self
    }

    fn len(&self) -> Result<usize> {
        let Options { axis, is_whole, .. } = self.options;
        Ok(if is_whole {
            self.x.len()
        } else {
            self.x.shape()[checked_axis(axis, self.x.shape())?]
        })
    }
}

impl<T: Storage, V: Storage> Launch for Sort<T, V> {
    type Arguments<'a> = SortArgs<'a, T, V>;

    const VARIANTS: &'static [Variant] = &[LINES, RADIX];

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let line = [args.len()?];
        let due = if args.options.is_whole {
            ("x as one line", &line[..])
        } else {
            ("x", args.x.shape())
        };
        let outputs = [
            ("y", args.y.as_ref().map(ViewMut::shape)),
            ("indices", args.indices.as_ref().map(ViewMut::shape)),
            ("sorted_values", args.sorted_values.as_ref().map(ViewMut::shape)),
        ];
        for (name, shape) in outputs {
            shape.map_or(Ok(()), |shape| check_same_shape((name, shape), due))?;
        }
        if let Some(values) = &args.values {
            check_same_shape(("values", values.shape()), ("x", args.x.shape()))?;
        }
        match args.options.bits {
            Some(bits) if T::TYPE.is_signed() || bits as usize > 8 * size_of::<T>() => {
                let problem = format!("is {bits}, but {} is not unsigned with so many", T::TYPE);
                Err(Error::invalid_argument("low_bits", problem))
            }
            _ => Ok(()),
        }
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, _device: &Device) -> bool {
        args.len().is_ok_and(|len| match variant {
            LINES => lines::takes(len, len),
            _ => radix::takes(len, args.x.len()),
        })
    }

    /// A setting `portion` is the most keys of a line that a pass takes in one launch.
    fn configure(args: &Self::Arguments<'_>, _device: &Device) -> Vec<Variant> {
        let len = args.len().ok().filter(|&len| len > lines::CAPACITY).unwrap_or(0);
        let portions = [len.div_ceil(3), len].map(|keys| keys.min(radix::PORTION) as u32);
        portions
            .into_iter()
            .filter(|&keys| keys > 0)
            .map(|keys| RADIX.configured(&["portion"], [keys]))
            .collect()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let (k, SortArgs { mut x, y, indices, mut values, sorted_values, options }) =
            (args.len()?, args);
        if x.is_empty() {
            return Ok(());
        }
        let (mut key_copy, mut value_copy) = (None, None);
        if options.is_whole {
            x = packed::input(stream, x, &mut key_copy)?.into();
            values = values
                .map(|it| packed::input(stream, it, &mut value_copy))
                .transpose()?
                .map(View::from);
        }
        let order = KeyOrder::new::<T>(options.descending, options.bits);
        let work =
            Ordering { order, axis: checked_axis(options.axis, x.shape())?, k, x, y, indices };
        // SAFETY: sorting only moves keys and values.
        with_word!(T, Key => with_word!(V, Value => unsafe {
            let values = values.zip(sorted_values).map(|(from, to)| Result::Ok((from.reinterpret()?, to.reinterpret()?)));
            enqueue::<Key, Value>(stream, work.in_words()?, values.transpose()?, variant)
        }))
    }
}

fn enqueue<W: Element, V: Element>(
    stream: &Stream,
    work: Ordering<'_, W>,
    values: Option<(View<'_, V>, ViewMut<'_, V>)>,
    variant: Variant,
) -> Result<()> {
    let portion = variant.setting("portion").map_or(radix::PORTION, |keys| keys as usize);
    let carries_values = variant != LINES && work.indices.is_none() && size_of::<V>() >= 4;
    let (values, sorted_values) = match values {
        None if variant == LINES => return lines::enqueue(stream, work),
        Some(values) if !carries_values => values,
        _ => return radix::enqueue(stream, work, values, portion),
    };
    // The other values follow the indices.
    let (Ordering { order, axis, k, x, y, indices }, mut room) = (work, None);
    let mut indices = match indices {
        Some(indices) => indices,
        None => room.insert(stream.scratch(x.len())?).view_mut(x.shape())?,
    };
    let work = Ordering { order, axis, k, x, y, indices: Some(indices.reborrow()) };
    enqueue::<W, V>(stream, work, None, variant)?;
    let mut none_bad = stream.scratch(1)?;
    let args = GatherElementsArgs::new(values, indices.as_view(), sorted_values);
    GatherElements::launch(stream, args.axis(axis).bad_count(&mut none_bad))
}
