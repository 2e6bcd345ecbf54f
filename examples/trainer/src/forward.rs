//! The forward pass, which keeps what the backward pass needs.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::model::{Affine, Places};
use crate::{Config, Settings};

/// What both passes read.
pub struct Pass<'a, T: Float> {
    pub stream: &'a Stream,
    pub config: Config,
    pub settings: Settings,
    pub places: &'a Places,
    pub weights: &'a Buffer<T>,
    pub tokens: Slice<'a, u32>,
}

/// A norm's input, its result and its statistics.
pub struct Normed<T> {
    pub x: Buffer<T>,
    pub y: Buffer<T>,
    pub mean: Buffer<f32>,
    pub scale: Buffer<f32>,
}

pub struct KeptLayer<T> {
    pub first: Normed<T>,
    pub qkv: Buffer<T>,
    pub context: Buffer<T>,
    pub log_sum_exp: Buffer<f32>,
    pub second: Normed<T>,
    pub before_gelu: Buffer<T>,
    pub hidden: Buffer<T>,
}

impl<'a, T: Float<Wide = f32>> Pass<'a, T> {
    pub fn rows(&self) -> usize {
        self.tokens.len()
    }

    /// Room for so many times the model's width in each row.
    pub fn room(&self, widths: usize) -> Result<Buffer<T>> {
        self.stream.scratch(self.rows() * widths * self.config.n_embd)
    }

    pub fn matrix<'b>(&self, x: &'b Buffer<T>) -> Result<View<'b, T>> {
        x.view([self.rows(), x.len() / self.rows()])
    }

    pub fn matrix_mut<'b>(&self, x: &'b mut Buffer<T>) -> Result<ViewMut<'b, T>> {
        x.view_mut([self.rows(), x.len() / self.rows()])
    }

    /// As `[batch, tokens, heads, head size]`, of so many times the model's heads.
    pub fn by_token(&self, widths: usize) -> [usize; 4] {
        let Config { n_embd, n_head, .. } = self.config;
        [self.settings.batch, self.settings.tokens, widths * n_head, n_embd / n_head]
    }

    pub fn by_query(&self) -> [usize; 3] {
        [self.settings.batch, self.config.n_head, self.settings.tokens]
    }

    pub fn heads<'b, const N: usize>(&self, x: &'b Buffer<T>) -> Result<[View<'b, T>; N]> {
        let (all, heads) = (x.view(self.by_token(N))?.permute([0, 2, 1, 3])?, self.config.n_head);
        let mut parts = [all; N];
        for (i, part) in parts.iter_mut().enumerate() {
            *part = all.narrow(1, i * heads..(i + 1) * heads)?;
        }
        Ok(parts)
    }

    /// Gives what each layer keeps, and the last norm's.
    pub fn forward(&self, bad_count: SliceMut<'_, i64>) -> Result<(Vec<KeptLayer<T>>, Normed<T>)> {
        let (stream, Settings { batch, tokens, .. }) = (self.stream, self.settings);
        let mut x = self.room(1)?;
        let words = GatherArgs::new(
            self.places.words.of(self.weights)?,
            self.tokens,
            self.matrix_mut(&mut x)?,
        );
        Gather::launch(stream, words.bad_count(bad_count))?;
        let positions = self.places.positions.of(self.weights)?.narrow(0, ..tokens)?;
        let sequences = x.view_mut([batch, tokens, self.config.n_embd])?;
        Binary::launch(stream, BinaryArgs::in_place(Operator::Add, sequences, positions))?;

        let mut kept = Vec::new();
        for layer in &self.places.layers {
            let first = self.norm(layer.first_norm, x)?;
            let (mut qkv, mut context, mut middle) = (self.room(3)?, self.room(1)?, self.room(1)?);
            Gemm::launch(stream, self.linear(layer.qkv, &first.y, &mut qkv)?)?;
            let mut log_sum_exp = stream.scratch(self.rows() * self.config.n_head)?;
            let [q, k, v] = self.heads(&qkv)?;
            let out = context.view_mut(self.by_token(1))?.permute([0, 2, 1, 3])?;
            let args = AttentionArgs::new(q, k, v, out).causal(Causal::TopLeft);
            Attention::launch(stream, args.log_sum_exp(log_sum_exp.view_mut(self.by_query())?))?;
            let args = self.linear(layer.mix, &context, &mut middle)?;
            Gemm::launch(stream, args.residual(self.matrix(&first.x)?))?;

            let second = self.norm(layer.second_norm, middle)?;
            let (mut before_gelu, mut hidden) = (self.room(4)?, self.room(4)?);
            let args =
                self.linear(layer.up, &second.y, &mut hidden)?.activation(Activation::GeluTanh);
            Gemm::launch(stream, args.before_activation(self.matrix_mut(&mut before_gelu)?))?;
            x = self.room(1)?;
            let args = self.linear(layer.down, &hidden, &mut x)?;
            Gemm::launch(stream, args.residual(self.matrix(&second.x)?))?;
            kept.push(KeptLayer { first, qkv, context, log_sum_exp, second, before_gelu, hidden });
        }
        Ok((kept, self.norm(self.places.last_norm, x)?))
    }

    fn linear<'b>(
        &'b self,
        of: Affine,
        x: &'b Buffer<T>,
        y: &'b mut Buffer<T>,
    ) -> Result<GemmArgs<'b, T>> {
        let args = GemmArgs::new(self.matrix(x)?, of.weight.of(self.weights)?, self.matrix_mut(y)?);
        Ok(args.bias(self.weights.slice(of.bias.range())?))
    }

    fn norm(&self, of: Affine, x: Buffer<T>) -> Result<Normed<T>> {
        let (mut y, stream) = (self.room(1)?, self.stream);
        let (mut mean, mut scale) = (stream.scratch(self.rows())?, stream.scratch(self.rows())?);
        let args = LayerNormArgs::new(self.matrix(&x)?, self.matrix_mut(&mut y)?)
            .weight(self.weights.slice(of.weight.range())?)
            .bias(self.weights.slice(of.bias.range())?)
            .epsilon(self.config.layer_norm_epsilon);
        LayerNorm::launch(stream, args.mean(&mut mean).inverse_deviation(&mut scale))?;
        Ok(Normed { x, y, mean, scale })
    }
}
