//! A whole step, as one graph.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::Model;
use crate::forward::Pass;

/// What stays the same from step to step.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The sequences of a step.
    pub batch: usize,
    /// The tokens that each of those predicts.
    pub tokens: usize,
    /// Of the matrices. Biases and norms have none.
    pub weight_decay: f64,
    /// To which the gradient is clipped.
    pub max_norm: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { batch: 4, tokens: 128, weight_decay: 0.1, max_norm: 1.0 }
    }
}

/// Of the weights before a step.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Report {
    /// The mean cross-entropy.
    pub loss: f32,
    /// The gradient's, before it is clipped.
    pub norm: f32,
}

/// Trains a model with AdamW. The weights are `f32`, and the passes compute in `T`.
pub struct Trainer {
    model: Model,
    settings: Settings,
    /// The tokens, their successors, and the bits of the learning rate.
    inputs: Buffer<u32>,
    /// The loss and the norm.
    results: Buffer<f32>,
    graph: Graph,
}

impl Trainer {
    /// Captures the step. `T` is `bf16` or `f32`.
    pub fn new<T: Float<Wide = f32>>(
        stream: &Stream,
        mut model: Model,
        settings: Settings,
    ) -> Result<Self> {
        let (Settings { batch, tokens, .. }, most) = (settings, model.config.n_positions);
        if !(1..=most).contains(&tokens) || !(1..=(1 << 24) / tokens).contains(&batch) {
            let problem = format!(
                "has {batch} sequences of {tokens} tokens; each needs 1 to {most}, and a step 1 to 2²⁴"
            );
            return Err(Error::invalid_argument("settings", problem));
        }
        let (len, rows) = (model.weights.len(), batch * tokens);
        let (inputs, mut results) = (stream.zeros::<u32>(2 * rows + 1)?, stream.zeros(2)?);
        let (mut rounded, mut gradients) = (stream.scratch::<T>(len)?, stream.zeros(len)?);
        let (mut first, mut second, mut step) =
            (stream.zeros(len)?, stream.zeros(len)?, stream.zeros(1)?);
        Cast::launch(stream, CastArgs::new(&model.weights, &mut rounded))?;

        let graph = stream.capture(|stream| {
            let (Model { config, places, weights, .. }, (loss, norm)) =
                (&mut model, results.as_slice_mut().split_at(1)?);
            let pass = Pass {
                stream,
                config: *config,
                settings,
                places,
                weights: &rounded,
                tokens: inputs.slice(..rows)?,
            };
            pass.gradients(inputs.slice(rows..2 * rows)?, loss, &mut gradients)?;

            let at = places.matrices;
            let (weights, copies) =
                (weights.as_slice_mut().split_at(at)?, rounded.as_slice_mut().split_at(at)?);
            let (first, second) =
                (first.as_slice_mut().split_at(at)?, second.as_slice_mut().split_at(at)?);
            let matrices = Parameter::new(weights.0, gradients.slice(..at)?, first.0, second.0);
            let vectors = Parameter::new(weights.1, gradients.slice(at..)?, first.1, second.1);
            let parameters = [
                matrices.rounded(copies.0).weight_decay(settings.weight_decay),
                vectors.rounded(copies.1).weight_decay(0.0),
            ];
            let args = AdamWArgs::new(parameters, &mut step).clip(settings.max_norm, norm);
            AdamW::launch(stream, args.scheduled_rate(inputs.slice(2 * rows..)?.reinterpret()?))
        })?;
        Ok(Self { model, settings, inputs, results, graph })
    }

    /// Takes a step on a batch of sequences, each with one token more than it predicts.
    pub fn step(
        &mut self,
        stream: &Stream,
        sequences: &[&[u32]],
        learning_rate: f32,
    ) -> Result<Report> {
        let (Settings { batch, tokens, .. }, classes) =
            (self.settings, self.model.config.vocab_size);
        let is_whole = |it: &&[u32]| {
            it.len() == tokens + 1 && it.iter().all(|&token| (token as usize) < classes)
        };
        if sequences.len() != batch || !sequences.iter().all(is_whole) {
            let problem = format!("must be {batch}, each of {} tokens below {classes}", tokens + 1);
            return Err(Error::invalid_argument("sequences", problem));
        }
        if !(0.0..=f32::MAX).contains(&learning_rate) {
            let problem = format!("is {learning_rate}; it must be finite and not negative");
            return Err(Error::invalid_argument("learning_rate", problem));
        }
        let from =
            |first: usize| sequences.iter().flat_map(move |it| &it[first..first + tokens]).copied();
        let inputs = Vec::from_iter(from(0).chain(from(1)).chain([learning_rate.to_bits()]));
        stream.write(&mut self.inputs, &inputs)?;
        stream.replay(&self.graph)?;
        let results = stream.download(&self.results)?;
        Ok(Report { loss: results[0], norm: results[1] })
    }

    /// The model as it is now.
    pub fn model(&self) -> &Model {
        &self.model
    }
}
