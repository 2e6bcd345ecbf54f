//! Cross-entropy with its gradient.

use std::marker::PhantomData;

use super::cross_entropy_kernels::{
    CrossEntropyOptions, CrossEntropyRow, FindTargets, FindTargetsArgs, FinishLosses,
    FinishLossesArgs, LossSettings,
};
use super::indices::refuse_bad;
use crate::Checked;
use crate::ops::checks::{check_one_each, check_same_shape, check_single, nearest};
use crate::ops::elementwise::indices;
use crate::ops::{Cast, CastArgs, Reduce, ReduceArgs, Reduction, Rowwise, RowwiseArgs};
use crate::prelude::*;

/// The mean of `-ln softmax(logits)[target]` over the rows, and its gradient, in one pass over the logits.
///
/// It waits for the device to refuse a target that is no class and is not ignored. Given a `bad_count` it counts
/// those there instead, and ignores their rows.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut logits, mut loss) = ([0.0f32; 4], [0.0]);
/// CrossEntropy::run(CrossEntropyArgs::in_place(logits.view_mut([2, 2])?, &[1, -100], &mut loss))?;
/// assert!((loss[0] - 2f32.ln()).abs() < 1e-6 && (logits[1] + 0.5).abs() < 1e-6);
/// assert_eq!(logits[2..], [0.0; 2]);
/// # Ok::<(), Error>(())
/// ```
pub struct CrossEntropy<T, I>(PhantomData<fn() -> (T, I)>);

/// The arguments of [`CrossEntropy`].
#[derive(Debug, OpArgs)]
pub struct CrossEntropyArgs<'a, T: Float, I: Element> {
    logits: View<'a, T>,
    targets: Slice<'a, I>,
    loss: SliceMut<'a, T::Wide>,
    gradient: Option<ViewMut<'a, T>>,
    losses: Option<SliceMut<'a, T::Wide>>,
    class_weights: Option<Slice<'a, T::Wide>>,
    bad_count: Option<SliceMut<'a, i64>>,
    ignored: i64,
    smoothing: f64,
    gradient_scale: f64,
    is_mean: bool,
}

impl<'a, T: Float, I: Element> CrossEntropyArgs<'a, T, I> {
    /// `logits` is `[rows, classes]`, with a target for each row. `loss` is one number.
    pub fn new(
        logits: impl Into<View<'a, T>>,
        targets: impl Into<Slice<'a, I>>,
        loss: impl Into<SliceMut<'a, T::Wide>>,
    ) -> Self {
        Self {
            logits: logits.into(),
            targets: targets.into(),
            loss: loss.into(),
            gradient: None,
            losses: None,
            class_weights: None,
            bad_count: None,
            ignored: -100,
            smoothing: 0.0,
            gradient_scale: 1.0,
            is_mean: true,
        }
    }

    /// The gradient replaces the logits.
    pub fn in_place(
        logits: impl Into<ViewMut<'a, T>>,
        targets: impl Into<Slice<'a, I>>,
        loss: impl Into<SliceMut<'a, T::Wide>>,
    ) -> Self {
        let gradient = logits.into();
        // SAFETY: the targets' logits are read by an earlier launch, and the rest as by any row op in place.
        Self::new(unsafe { gradient.alias() }, targets, loss).gradient(gradient)
    }

    /// Also stores the loss's gradient, with the shape of `logits`.
    pub fn gradient(self, gradient: impl Into<ViewMut<'a, T>>) -> Self {
        Self { gradient: Some(gradient.into()), ..self }
    }

    /// Multiplies the gradient alone, as loss scaling needs.
    pub fn gradient_scale(self, gradient_scale: f64) -> Self {
        Self { gradient_scale, ..self }
    }

    /// A row with this target has no loss, a gradient of zeros, and no share in the mean. The default is -100.
    pub fn ignore_index(self, ignored: i64) -> Self {
        Self { ignored, ..self }
    }

    /// Weighs each class. The mean is then divided by the targets' weights, and not by their number.
    pub fn class_weights(self, weights: impl Into<Slice<'a, T::Wide>>) -> Self {
        Self { class_weights: Some(weights.into()), ..self }
    }

    /// Spreads this share of each target evenly over all classes.
    pub fn label_smoothing(self, smoothing: f64) -> Self {
        Self { smoothing, ..self }
    }

    /// The loss is the rows' sum, and not their mean.
    pub fn sum(self) -> Self {
        Self { is_mean: false, ..self }
    }

    /// Also stores each row's own loss.
    pub fn losses(self, losses: impl Into<SliceMut<'a, T::Wide>>) -> Self {
        Self { losses: Some(losses.into()), ..self }
    }

    /// See [`GatherArgs::bad_count`](crate::ops::GatherArgs::bad_count).
    pub fn bad_count(self, count: impl Into<SliceMut<'a, i64>>) -> Self {
        Self { bad_count: Some(count.into()), ..self }
    }

    fn check(&self) -> Result<[usize; 2]> {
        let refuse = |name, problem: String| Err(Error::invalid_argument(name, problem));
        let (shape, smoothing) = (self.logits.shape(), self.smoothing);
        let &[rows, classes] = shape else {
            return refuse("logits", format!("is {shape:?}; it must be [rows, classes]"));
        };
        if !(0.0..=1.0).contains(&smoothing) {
            return refuse("label_smoothing", format!("is {smoothing}; it must be from 0 to 1"));
        }
        if !(self.gradient_scale as f32).is_finite() {
            return refuse(
                "gradient_scale",
                format!("is {}; it must be finite", self.gradient_scale),
            );
        }
        if let Some(gradient) = &self.gradient {
            check_same_shape(("gradient", gradient.shape()), ("logits", shape))?;
        }
        indices::check::<I>(self.bad_count.as_ref())?;
        check_single("loss", Some(self.loss.len()))?;
        check_one_each("targets", Some(self.targets.len()), rows, "rows")?;
        check_one_each("losses", self.losses.as_ref().map(SliceMut::len), rows, "rows")?;
        let weights = self.class_weights.as_ref().map(Slice::len);
        check_one_each("class_weights", weights, classes, "classes")?;
        Ok([rows, classes])
    }
}

type Rows<T> = Rowwise<CrossEntropyRow<T, <T as Float>::Wide>>;

fn row_args<'a, T: Float>(
    options: CrossEntropyOptions<'a, T::Wide>,
    logits: View<'a, T>,
    gradient: Option<ViewMut<'a, T>>,
) -> RowwiseArgs<'a, CrossEntropyRow<T, T::Wide>> {
    match gradient {
        Some(gradient) => RowwiseArgs::new(options, logits, gradient),
        None => RowwiseArgs::reading(options, logits),
    }
}

impl<T: Float, I: Element> Launch for CrossEntropy<T, I> {
    type Arguments<'a> = CrossEntropyArgs<'a, T, I>;

    const VARIANTS: &'static [Variant] = Rows::<T>::VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check().map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        // SAFETY: no kernel gets the twin.
        let gradient = args.gradient.as_ref().map(|it| unsafe { it.twin() });
        let rows = row_args(CrossEntropyOptions::empty(), args.logits, gradient);
        Rows::<T>::applies(variant, &rows, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (mut args, variant) = checked.into_parts();
        if let Some(bad_count) = args.bad_count.take() {
            return enqueue(stream, args, bad_count, variant);
        }
        let [_, classes] = args.check()?;
        let is_good = |it: I| {
            it.to_i64() == Some(args.ignored) || it.to_usize().is_some_and(|it| it < classes)
        };
        refuse_bad(stream, ("targets", args.targets), is_good, || {
            format!("`logits` has {classes} classes")
        })?;
        enqueue(stream, args, stream.zeros(1)?.as_slice_mut(), variant)
    }
}

fn enqueue<T: Float, I: Element>(
    stream: &Stream,
    mut args: CrossEntropyArgs<'_, T, I>,
    bad_count: SliceMut<'_, i64>,
    variant: Variant,
) -> Result<()> {
    let ([rows, cols], logits, weights) = (args.check()?, args.logits, args.class_weights);
    let mut widened = None;
    let targets = if size_of::<I>() == size_of::<i64>() {
        args.targets.reinterpret()?
    } else {
        let room = widened.insert(stream.scratch::<i64>(rows)?);
        Cast::launch(stream, CastArgs::new(args.targets, &mut *room))?;
        room.as_slice()
    };
    let (mut classes, mut room) = (stream.scratch(rows)?, stream.scratch::<T::Wide>(6 * rows + 2)?);
    let (mut target_weights, rest) = room.as_slice_mut().split_at(rows)?;
    let (mut target_logits, rest) = rest.split_at(rows)?;
    let (mut peaks, rest) = rest.split_at(rows)?;
    let (mut rests, rest) = rest.split_at(rows)?;
    let (mut spreads, rest) = rest.split_at(rows)?;
    let (mut shares, rest) = rest.split_at(rows)?;
    let (mut divisor, mut all_weights) = rest.split_at(1)?;
    let add_up = |terms: Slice<'_, T::Wide>, sum: SliceMut<'_, T::Wide>| {
        Reduce::<T::Wide>::launch(stream, ReduceArgs::new(Reduction::Sum, terms, sum))
    };

    let find = FindTargetsArgs {
        ignored: args.ignored,
        logits,
        targets,
        weights,
        bad_count,
        classes: classes.as_slice_mut(),
        target_weights: target_weights.reborrow(),
        target_logits: target_logits.reborrow(),
    };
    FindTargets::launch(stream, find)?;
    if args.is_mean {
        add_up(target_weights.as_slice(), divisor.reborrow())?;
    }
    let smoothed = weights.filter(|_| args.smoothing > 0.0);
    smoothed.map_or(Ok(()), |weights| add_up(weights, all_weights.reborrow()))?;

    let settings = LossSettings {
        smoothing: nearest(args.smoothing),
        classes: nearest(cols as f64),
        scale: nearest(args.gradient_scale),
        weights,
        all_weights: smoothed.map(|_| all_weights.as_slice()),
        divisor: args.is_mean.then(|| divisor.as_slice()),
    };
    let options = CrossEntropyOptions {
        settings,
        classes: Some(classes.as_slice()),
        target_weights: Some(target_weights.as_slice()),
        peaks: Some(peaks.reborrow()),
        rests: Some(rests.reborrow()),
        spreads: Some(spreads.reborrow()),
    };
    let gradient = args.gradient.as_mut().map(ViewMut::reborrow);
    Rows::<T>::launch_variant(stream, row_args(options, logits, gradient), variant)?;

    let finish = FinishLossesArgs {
        settings,
        classes: classes.as_slice(),
        target_weights: target_weights.as_slice(),
        target_logits: target_logits.as_slice(),
        peaks: peaks.as_slice(),
        rests: rests.as_slice(),
        spreads: spreads.as_slice(),
        shares: shares.reborrow(),
        losses: args.losses,
        gradient: args.gradient,
    };
    FinishLosses::launch(stream, finish)?;
    // The mean of no rows is NaN.
    let reduction = if args.is_mean && rows == 0 { Reduction::Mean } else { Reduction::Sum };
    Reduce::<T::Wide>::launch(stream, ReduceArgs::new(reduction, shares.as_slice(), args.loss))
}
