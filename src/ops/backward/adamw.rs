//! The optimizer.

use std::marker::PhantomData;

use super::adamw_kernels::{
    BeginStep, BeginStepArgs, SquareGradients, SquareGradientsArgs, Stretches, TENSORS,
    UpdateWeights, UpdateWeightsArgs,
};
use crate::Checked;
use crate::ops::checks::check_single;
use crate::ops::{Reduce, ReduceArgs, Reduction};
use crate::prelude::*;

/// A step of AdamW, by PyTorch's formula, for many tensors of `f32` weights with gradients of `G`.
///
/// `G` and `R`, the type of the weights' rounded copies, are `f32`, `f16` or `bf16`; if both have 16 bits they
/// are the same. The count of steps, the norm and any schedule's rate stay on the device, so one graph serves every step.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut weights, mut moments, mut step) = ([1.0f32, 1.0], [[0.0f32; 2]; 2], [0]);
/// let [first, second] = &mut moments;
/// let parameter = Parameter::new(&mut weights, &[3.0f32, -0.1], first, second);
/// AdamW::run(AdamWArgs::new([parameter.weight_decay(0.0)], &mut step).learning_rate(0.25))?;
/// assert!((weights[0] - 0.75).abs() < 1e-6 && (weights[1] - 1.25).abs() < 1e-6 && step == [1]);
/// # Ok::<(), Error>(())
/// ```
pub struct AdamW<G, R, const N: usize>(PhantomData<fn() -> (G, R)>);

/// One tensor that [`AdamW`] updates.
#[derive(Debug, KernelArgs)]
pub struct Parameter<'a, G: Element, R: Element = G> {
    weights: SliceMut<'a, f32>,
    gradient: Slice<'a, G>,
    first: SliceMut<'a, f32>,
    second: SliceMut<'a, f32>,
    rounded: Option<SliceMut<'a, R>>,
    weight_decay: f32,
}

impl<'a, G: Float> Parameter<'a, G> {
    /// The four have one length. The moments start as zeros.
    pub fn new(
        weights: impl Into<SliceMut<'a, f32>>,
        gradient: impl Into<Slice<'a, G>>,
        first_moment: impl Into<SliceMut<'a, f32>>,
        second_moment: impl Into<SliceMut<'a, f32>>,
    ) -> Self {
        Self {
            weights: weights.into(),
            gradient: gradient.into(),
            first: first_moment.into(),
            second: second_moment.into(),
            rounded: None,
            weight_decay: 0.01,
        }
    }
}

impl<'a, G: Float, R: Float> Parameter<'a, G, R> {
    /// Also stores the new weights in the type that the model computes in.
    pub fn rounded<To: Float>(self, copy: impl Into<SliceMut<'a, To>>) -> Parameter<'a, G, To> {
        let Self { weights, gradient, first, second, weight_decay, .. } = self;
        Parameter { weights, gradient, first, second, rounded: Some(copy.into()), weight_decay }
    }

    /// The share of each weight that a step takes away, over the learning rate. The default is 0.01.
    pub fn weight_decay(self, decay: f64) -> Self {
        Self { weight_decay: decay as f32, ..self }
    }

    fn check(&self, index: usize) -> Result<()> {
        let refuse =
            |problem| Err(Error::invalid_argument(format!("parameters[{index}]"), problem));
        let (len, decay) = (self.weights.len(), self.weight_decay);
        let others = [
            ("gradient", self.gradient.len()),
            ("first moment", self.first.len()),
            ("second moment", self.second.len()),
            ("rounded copy", self.rounded.as_ref().map_or(len, SliceMut::len)),
        ];
        match others.into_iter().find(|other| other.1 != len) {
            Some((name, own)) => refuse(format!("has {len} weights, and its {name} has {own}")),
            None if (0.0..=f32::MAX).contains(&decay) => Ok(()),
            None => refuse(format!("has the decay {decay}; it must be finite and not negative")),
        }
    }
}

/// The arguments of [`AdamW`].
#[derive(Debug, OpArgs)]
pub struct AdamWArgs<'a, G: Float, R: Float, const N: usize> {
    parameters: [Option<Parameter<'a, G, R>>; N],
    step: SliceMut<'a, u64>,
    learning_rate: f64,
    scheduled_rate: Option<Slice<'a, f32>>,
    betas: [f64; 2],
    epsilon: f64,
    gradient_scale: f64,
    max_norm: f64,
    norm: Option<SliceMut<'a, f32>>,
}

impl<'a, G: Float, R: Float, const N: usize> AdamWArgs<'a, G, R, N> {
    /// Each of `parameters` is a [`Parameter`], or for a list that the array has room to spare for, an `Option` of
    /// one. `step` is one number, which starts at 0 and is counted up.
    pub fn new(
        parameters: [impl Into<Option<Parameter<'a, G, R>>>; N],
        step: impl Into<SliceMut<'a, u64>>,
    ) -> Self {
        Self {
            parameters: parameters.map(Into::into),
            step: step.into(),
            learning_rate: 1e-3,
            scheduled_rate: None,
            betas: [0.9, 0.999],
            epsilon: 1e-8,
            gradient_scale: 1.0,
            max_norm: f64::INFINITY,
            norm: None,
        }
    }

    /// The default is 0.001.
    pub fn learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, scheduled_rate: None, ..self }
    }

    /// The same as one number on the device, which may change between a graph's replays.
    pub fn scheduled_rate(self, rate: impl Into<Slice<'a, f32>>) -> Self {
        Self { scheduled_rate: Some(rate.into()), ..self }
    }

    /// How much of each moment a step keeps. The defaults are 0.9 and 0.999.
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self { betas: [first, second], ..self }
    }

    /// Sets what is added to the root of the second moment. The default is 1e-8.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// First multiplies each gradient, as undoing a loss scale needs.
    pub fn gradient_scale(self, gradient_scale: f64) -> Self {
        Self { gradient_scale, ..self }
    }

    /// Stores the norm of all gradients together, and scales them down to `max_norm` if it is greater. If a gradient
    /// is not finite, the step changes nothing else and is not counted.
    pub fn clip(self, max_norm: f64, norm: impl Into<SliceMut<'a, f32>>) -> Self {
        Self { max_norm, norm: Some(norm.into()), ..self }
    }
}

impl<G: Float, R: Float, const N: usize> Launch for AdamW<G, R, N> {
    type Arguments<'a> = AdamWArgs<'a, G, R, N>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let (most, below_one) = (f64::from(f32::MAX), 1f64.next_down());
        for (name, value, range, need) in [
            ("learning_rate", args.learning_rate, 0.0..=most, "finite and not negative"),
            ("betas", args.betas[0], 0.0..=below_one, "from 0 to under 1"),
            ("betas", args.betas[1], 0.0..=below_one, "from 0 to under 1"),
            ("epsilon", args.epsilon, 1e-37..=most, "finite and at least 1e-37"),
            ("gradient_scale", args.gradient_scale, -most..=most, "finite"),
            ("max_norm", args.max_norm, 0.0..=f64::INFINITY, "at least 0"),
        ] {
            if !range.contains(&value) {
                return Err(Error::invalid_argument(
                    name,
                    format!("is {value}; it must be {need}"),
                ));
            }
        }
        let is_built = size_of::<G>().max(size_of::<R>()) == 4 || G::NAME == R::NAME;
        if !is_built || size_of::<G>().max(size_of::<R>()) > 4 {
            let problem = format!(
                "have gradients of {} and copies of {}; each must be f32 or one type of 16 bits",
                G::NAME,
                R::NAME
            );
            return Err(Error::invalid_argument("parameters", problem));
        }
        check_single("step", Some(args.step.len()))?;
        check_single("scheduled_rate", args.scheduled_rate.as_ref().map(Slice::len))?;
        check_single("norm", args.norm.as_ref().map(SliceMut::len))?;
        let mut all = args.parameters.iter().enumerate();
        all.try_for_each(|(index, it)| it.as_ref().map_or(Ok(()), |it| it.check(index)))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (mut args, _) = checked.into_parts();
        let gradients = args.parameters.each_ref().map(|it| it.as_ref().map(|it| it.gradient));
        let squares =
            args.norm.is_some().then(|| sum_of_squares(stream, &gradients)).transpose()?;
        let mut factors = stream.scratch(1)?;
        let begin = BeginStepArgs {
            log_betas: args.betas.map(f64::ln),
            gradient_scale: args.gradient_scale,
            max_norm: args.max_norm,
            rate: args.learning_rate as f32,
            device_rate: args.scheduled_rate,
            squares: squares.as_ref().map(Buffer::as_slice),
            norm: args.norm,
            step: args.step,
            factors: factors.as_slice_mut(),
        };
        BeginStep::launch(stream, begin)?;
        args.parameters.chunks_mut(TENSORS).zip(gradients.chunks(TENSORS)).try_for_each(
            |(own, lens)| {
                let update = UpdateWeightsArgs {
                    stretches: Stretches::new(lens, 1, stream.device().info())?,
                    complements: args.betas.map(|beta| (1.0 - beta) as f32),
                    second_beta: args.betas[1] as f32,
                    epsilon: args.epsilon as f32,
                    factors: factors.as_slice(),
                    tensors: std::array::from_fn(|i| own.get_mut(i).and_then(Option::take)),
                };
                UpdateWeights::launch(stream, update)
            },
        )
    }
}

fn sum_of_squares<G: Float>(
    stream: &Stream,
    gradients: &[Option<Slice<'_, G>>],
) -> Result<Buffer<f64>> {
    let launches = gradients.chunks(TENSORS).map(|own| {
        let gradients = std::array::from_fn(|i| own.get(i).copied().flatten());
        Ok((Stretches::new(own, 16, stream.device().info())?, gradients))
    });
    let launches = launches.collect::<Result<Vec<_>>>()?;
    let mut partials = stream.scratch(launches.iter().map(|it| it.0.blocks()).sum())?;
    let mut rest = partials.as_slice_mut();
    for (stretches, gradients) in launches {
        let squares;
        (squares, rest) = rest.split_at(stretches.blocks())?;
        SquareGradients::launch(stream, SquareGradientsArgs { stretches, squares, gradients })?;
    }
    let mut total = stream.scratch(1)?;
    Reduce::<f64>::launch(stream, ReduceArgs::new(Reduction::Sum, &partials, &mut total))?;
    Ok(total)
}
