//! The loss and the backward pass. Each gradient of a weight is `f32`.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::Settings;
use crate::forward::{Normed, Pass};
use crate::model::Affine;

impl<T: Float<Wide = f32>> Pass<'_, T> {
    /// Runs both passes. `targets` has each token's successor.
    pub fn gradients(
        &self,
        targets: Slice<'_, u32>,
        loss: SliceMut<'_, f32>,
        gradients: &mut Buffer<f32>,
    ) -> Result<()> {
        let (stream, places, Settings { batch, tokens, .. }) =
            (self.stream, self.places, self.settings);
        // The trainer has checked the tokens.
        let mut bad_count = stream.zeros(1)?;
        let (kept, last) = self.forward(bad_count.as_slice_mut())?;

        // Padded rows are read where they lie.
        let (words, classes) = (places.words.of(self.weights)?, self.config.vocab_size);
        let padded = [self.rows(), classes.next_multiple_of(64)];
        let mut room = stream.scratch::<T>(padded[0] * padded[1])?;
        let mut logits = room.view_mut(padded)?.narrow(1, ..classes)?;
        Gemm::launch(stream, GemmArgs::new(self.matrix(&last.y)?, words.t(), logits.reborrow()))?;
        let args = CrossEntropyArgs::in_place(logits.reborrow(), targets, loss);
        CrossEntropy::launch(stream, args.bad_count(&mut bad_count))?;
        let (d_logits, mut d_last) = (logits.as_view(), self.room(1)?);
        Gemm::launch(stream, GemmArgs::new(d_logits, words, self.matrix_mut(&mut d_last)?))?;
        let d_words = places.words.of_mut(gradients)?;
        Gemm::launch(stream, GemmArgs::new(d_logits.t(), self.matrix(&last.y)?, d_words))?;
        drop(room);

        // That of the residual stream, to which each norm adds its own.
        let mut dx = stream.zeros(d_last.len())?;
        self.norm_back(places.last_norm, &last, &d_last, &mut dx, gradients)?;
        for (layer, kept) in places.layers.iter().zip(kept).rev() {
            let mut d_hidden = self.linear_back(layer.down, &kept.hidden, &dx, gradients)?;
            let args = ActivationBackwardArgs::in_place(
                Activation::GeluTanh,
                &kept.before_gelu,
                &mut d_hidden,
            );
            ActivationBackward::launch(stream, args)?;
            let d_second = self.linear_back(layer.up, &kept.second.y, &d_hidden, gradients)?;
            self.norm_back(layer.second_norm, &kept.second, &d_second, &mut dx, gradients)?;

            let d_context = self.linear_back(layer.mix, &kept.context, &dx, gradients)?;
            let mut d_qkv = self.room(3)?;
            let all = d_qkv.view_mut(self.by_token(3))?.permute([0, 2, 1, 3])?;
            let (dq, rest) = all.split_at(1, self.config.n_head)?;
            let (dk, dv) = rest.split_at(1, self.config.n_head)?;
            let ([out], [d_out]) = (self.heads(&kept.context)?, self.heads(&d_context)?);
            let logs = kept.log_sum_exp.view(self.by_query())?;
            let args =
                AttentionBackwardArgs::new(self.heads(&kept.qkv)?, out, logs, d_out, [dq, dk, dv]);
            AttentionBackward::launch(stream, args.causal(Causal::TopLeft))?;
            let d_first = self.linear_back(layer.qkv, &kept.first.y, &d_qkv, gradients)?;
            self.norm_back(layer.first_norm, &kept.first, &d_first, &mut dx, gradients)?;
        }

        let args = EmbeddingBackwardArgs::new(
            self.matrix(&dx)?,
            self.tokens,
            places.words.of_mut(gradients)?,
        );
        EmbeddingBackward::launch(stream, args.accumulate().bad_count(&mut bad_count))?;
        let d_positions = places.positions.of_mut(gradients)?.narrow(0, ..tokens)?;
        let sequences = dx.view([batch, tokens, self.config.n_embd])?;
        Reduce::launch(stream, ReduceArgs::new(Reduction::Sum, sequences, d_positions).axis(0))
    }

    /// Gives the gradient of the input `x`.
    fn linear_back(
        &self,
        of: Affine,
        x: &Buffer<T>,
        dy: &Buffer<T>,
        gradients: &mut Buffer<f32>,
    ) -> Result<Buffer<T>> {
        let (stream, dy, mut dx) = (self.stream, self.matrix(dy)?, self.stream.scratch(x.len())?);
        let d_bias = gradients.slice_mut(of.bias.range())?;
        Reduce::launch(stream, ReduceArgs::new(Reduction::Sum, dy, d_bias).axis(0))?;
        Gemm::launch(stream, GemmArgs::new(self.matrix(x)?.t(), dy, of.weight.of_mut(gradients)?))?;
        Gemm::launch(
            stream,
            GemmArgs::new(dy, of.weight.of(self.weights)?.t(), self.matrix_mut(&mut dx)?),
        )?;
        Ok(dx)
    }

    fn norm_back(
        &self,
        of: Affine,
        kept: &Normed<T>,
        dy: &Buffer<T>,
        dx: &mut Buffer<T>,
        gradients: &mut Buffer<f32>,
    ) -> Result<()> {
        let (weight, bias) = (of.weight.range(), of.bias.range());
        let (below, above) = gradients.as_slice_mut().split_at(bias.start)?;
        let (x, dy, dx) = (self.matrix(&kept.x)?, self.matrix(dy)?, self.matrix_mut(dx)?);
        let args = LayerNormBackwardArgs::new(x, &kept.mean, &kept.scale, dy, dx)
            .weight(self.weights.slice(weight.clone())?)
            .weight_gradient(below.slice_mut(weight)?)
            .bias_gradient(above.slice_mut(..bias.len())?);
        LayerNormBackward::launch(self.stream, args.accumulate())
    }
}
