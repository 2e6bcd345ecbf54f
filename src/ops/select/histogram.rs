//! Counts of the elements in bins of one width.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::packed;
use crate::Checked;
use crate::ops::axes::Axes;
use crate::ops::interval::Interval;
use crate::ops::{Fill, FillArgs};
use crate::prelude::*;

/// The counters that a block keeps in shared memory, with their copies.
const SHARED_COUNTS: usize = 8192;
const MAX_BINS: usize = 1 << 31;

/// Counts the elements in each of some bins of one width. Those outside the range, and NaNs, are left out.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut counts = [0; 2];
/// Histogram::run(HistogramArgs::new(&[0.1f32, 0.5, 1.0, 3.0], &mut counts).range(0.0..=1.0))?;
/// assert_eq!(counts, [1, 2]);
/// # Ok::<(), Error>(())
/// ```
pub struct Histogram<T>(PhantomData<fn() -> T>);

/// The arguments of [`Histogram`].
#[derive(Debug, OpArgs)]
pub struct HistogramArgs<'a, T: Element> {
    x: View<'a, T>,
    counts: ViewMut<'a, i64>,
    range: Option<Interval<T>>,
}

impl<'a, T: Element> HistogramArgs<'a, T> {
    /// `counts` has one axis, of up to 2³¹ bins. Integers have a bin each, from 0; floats need a range.
    pub fn new(x: impl Into<View<'a, T>>, counts: impl Into<ViewMut<'a, i64>>) -> Self {
        Self { x: x.into(), counts: counts.into(), range: None }
    }

    /// The bins share this range. An integer's bin is exact, and a float's is
    /// `(x - start) * bins / (end - start)` in `f64`, rounded down; the last has an end that is included.
    pub fn range(self, range: impl RangeBounds<T>) -> Self {
        Self { range: Some(Interval::new(range)), ..self }
    }
}

impl<T: Element> Launch for Histogram<T> {
    type Arguments<'a> = HistogramArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        if args.counts.rank() != 1 || !(1..=MAX_BINS).contains(&args.counts.len()) {
            let problem =
                format!("is {:?}; it needs one axis, of 1 to 2^31 bins", args.counts.shape());
            return Err(Error::invalid_argument("counts", problem));
        }
        match args.range {
            None if T::IS_FLOAT => {
                Err(Error::invalid_argument("range", "is not set; floats need one"))
            }
            None => Ok(()),
            Some(range) if T::IS_FLOAT => range.floats().map(drop),
            Some(range) => range.integers().map(drop),
        }
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (HistogramArgs { x, counts, range }, _) = checked.into_parts();
        // The order of the elements does not matter.
        let x = Axes::new(x.shape(), [x.strides()]).sorted_by(0).view(0, x)?;
        packed::output(stream, Some(counts), |counts| {
            let Some(mut counts) = counts else { return Ok(()) };
            Fill::launch(stream, FillArgs::new(0, &mut counts))?;
            if let Some(range) = range.filter(|_| T::IS_FLOAT) {
                return count(stream, x, Bins::of_floats(range, counts.len())?, counts);
            }
            let [_, greatest] = Interval::<T>::new(..).integers()?;
            let each = [0, greatest.min(counts.len() as i128 - 1)];
            let [low, high] = range.map_or(Ok(each), |range| range.integers())?;
            // With a bin each, those past the type's last number stay empty.
            let counts =
                if range.is_some() { counts } else { counts.slice_mut(..=high as usize)? };
            let scale = counts.len() as f64 / (high - low + 1) as f64;
            with_word!(T, Word => {
                let bins = Bins { low: low as Word, high: high as Word, scale, ..Bins::default() };
                count(stream, x.reinterpret()?, bins, counts)
            })
        })
    }
}

#[derive(Default, KernelArgs)]
struct Bins<T: Element> {
    low: T,
    /// Of integers, it is in the range.
    high: T,
    includes_high: bool,
    /// Of integers, the bins for each number. Of floats, a power of two that keeps products finite.
    scale: f64,
    /// The bins for each unit, and how far from a bin's middle an estimate by that is still right.
    quick_scale: f32,
    quick_margin: f32,
}

impl<T: Element> Bins<T> {
    fn of_floats(range: Interval<T>, bins: usize) -> Result<Self> {
        let ([low, high], includes_high) = range.floats()?;
        let [start, end] = [low, high].map(|end| end.to_f64().unwrap_or(f64::NAN));
        let scale = if ((end - start) * bins as f64).is_finite() { 1.0 } else { 2f64.powi(-40) };
        let quick_scale = (bins as f64 / (end - start)) as f32;
        let quick_margin =
            if quick_scale.is_normal() { 0.5 - bins as f32 * 4.0 * f32::EPSILON } else { 0.0 };
        Ok(Self { low, high, includes_high, scale, quick_scale, quick_margin })
    }
}

fn count<T: Element>(
    stream: &Stream,
    x: View<'_, T>,
    bins: Bins<T>,
    counts: SliceMut<'_, i64>,
) -> Result<()> {
    let (device, mut copy) = (stream.device().info(), None);
    let x = packed::input(stream, x, &mut copy)?;
    let slots = if size_of::<T>() == 1 { 256 } else { counts.len() };
    // A block's counters must be worth clearing and draining, and cannot overflow.
    let piece_len =
        x.len().div_ceil(4 * device.multiprocessors as usize).clamp(SHARED_COUNTS, 1 << 30);
    let most = if device.is_plain_cpu() { 1 } else { 32 };
    let copies = (SHARED_COUNTS / slots).min(most).checked_ilog2().map_or(0, |bits| 1 << bits);
    CountBins::launch(stream, CountBinsArgs { piece_len, copies, x, counts, bins })
}

#[derive(KernelArgs)]
struct CountBinsArgs<'a, T: Element> {
    piece_len: usize,
    /// Of each counter in shared memory; 0 if they do not fit.
    copies: u32,
    x: Slice<'a, T>,
    counts: SliceMut<'a, i64>,
    bins: Bins<T>,
}

#[kernel(source = "device/ops/select/histogram.hpp", T = [f32, f64, f16, bf16, u8, u16, u32, u64], max_threads = 512, min_blocks = 2)]
struct CountBins<T>;

// SAFETY: only `count` makes the arguments, with a range that is not empty and its scales. An element
// outside it is not counted, and one inside has one of the bins.
unsafe impl<T: Element> TiledKernel for CountBins<T> {
    type Args<'a> = CountBinsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(if device.is_plain_cpu() { 1 } else { 512 })
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.x.len().div_ceil(args.piece_len))
    }

    fn dynamic_shared_bytes(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        SHARED_COUNTS * size_of::<u32>()
    }
}
