//! The ops of one step.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::model::Layer;
use crate::step::{Inputs, PAGE, Shape};
use crate::{Config, Model, Number};

/// Between `[…, tokens, heads, width]` and `[…, heads, tokens, width]`.
const BY_HEAD: [usize; 4] = [0, 2, 1, 3];

/// What lasts from step to step.
pub struct Cache<T> {
    /// Each layer's keys and values, as `[pages, heads, PAGE, width]`.
    pub layers: Vec<[Buffer<T>; 2]>,
    /// `[positions, pairs, 2]`.
    pub rope_table: Buffer<f32>,
    /// A gather in a graph needs it. It stays 0, as the engine checks each token.
    pub bad_ids: Buffer<i64>,
}

impl<T: Number> Model<T> {
    /// Queues the work that appends the tokens to the cache, and leaves the logits of each entry's last one.
    pub(crate) fn forward(
        &self,
        stream: &Stream,
        (shape, inputs): (Shape, &Inputs<'_>),
        cache: &mut Cache<T>,
        logits: ViewMut<'_, T>,
    ) -> Result<()> {
        let Config { hidden_size: hidden, intermediate_size: inner, vocab_size, head_dim, .. } =
            self.config;
        let (rows, wide, pairs) = ([shape.tokens, hidden], [shape.tokens, inner], head_dim / 2);
        let [mut x, mut normed] =
            [stream.scratch(shape.tokens * hidden)?, stream.scratch(shape.tokens * hidden)?];
        let bad_ids = &mut cache.bad_ids;
        let words = self.words.view([vocab_size, hidden])?;
        Gather::launch(
            stream,
            GatherArgs::new(words, inputs.ids, x.view_mut(rows)?).bad_count(&mut *bad_ids),
        )?;
        let table =
            cache.rope_table.view([cache.rope_table.len() / (2 * pairs).max(1), pairs, 2])?;
        let rotation = Rotation::new(Pairing::Halves, table, inputs.positions);
        for (layer, cache) in self.layers.iter().zip(&mut cache.layers) {
            self.normalize(stream, x.view(rows)?, &layer.attention_norm, &mut normed)?;
            let context =
                self.attend(stream, layer, normed.view(rows)?, (shape, inputs, rotation), cache)?;
            let context = context.view([shape.tokens, context.len() / shape.tokens])?;
            layer.mix.apply(stream, context, 1.0, None, x.view_mut(rows)?)?;
            self.normalize(stream, x.view(rows)?, &layer.mlp_norm, &mut normed)?;
            let mut gated = stream.scratch(shape.tokens * inner)?;
            layer.gate_and_up.apply_gated(stream, normed.view(rows)?, gated.view_mut(wide)?)?;
            layer.down.apply(stream, gated.view(wide)?, 1.0, None, x.view_mut(rows)?)?;
        }
        self.normalize(stream, x.view(rows)?, &self.norm, &mut normed)?;
        let mut lasts = normed.view(rows)?;
        if shape.is_ragged {
            let mut chosen = x.view_mut(rows)?.narrow(0, ..shape.entries)?;
            Gather::launch(
                stream,
                GatherArgs::new(lasts, inputs.lasts, chosen.reborrow()).bad_count(&mut *bad_ids),
            )?;
            lasts = x.view(rows)?.narrow(0, ..shape.entries)?;
        }
        let head = self.head.as_ref().unwrap_or(&self.words).view([vocab_size, hidden])?;
        Gemm::launch(stream, GemmArgs::new(lasts, head.t(), logits))
    }

    fn normalize(
        &self,
        stream: &Stream,
        x: View<'_, T>,
        weight: &Buffer<T>,
        y: &mut Buffer<T>,
    ) -> Result<()> {
        let args = RmsNormArgs::new(x, y.view_mut(x.shape())?);
        RmsNorm::launch(stream, args.weight(weight).epsilon(self.config.rms_norm_eps))
    }

    /// Gives each token's heads side by side.
    fn attend(
        &self,
        stream: &Stream,
        layer: &Layer<T>,
        x: View<'_, T>,
        (shape, inputs, rotation): (Shape, &Inputs<'_>, Rotation<'_>),
        [keys, values]: &mut [Buffer<T>; 2],
    ) -> Result<Buffer<T>> {
        let Config {
            num_attention_heads: heads,
            num_key_value_heads: key_heads,
            head_dim: width,
            ..
        } = self.config;
        let (tokens, all_heads) = (shape.tokens, self.config.all_heads());
        let mut qkv = stream.scratch(tokens * all_heads * width)?;
        layer.qkv.apply(
            stream,
            x,
            0.0,
            layer.qkv_bias.as_ref(),
            qkv.view_mut([tokens, all_heads * width])?,
        )?;
        let part = |first: usize, len: usize| {
            qkv.view([tokens, all_heads, width])?.narrow(1, first..first + len)
        };

        let pages = [keys.len() / (key_heads * PAGE * width), key_heads, PAGE, width];
        let mut q = stream.scratch(tokens * heads * width)?;
        let args = RopeArgs::new(rotation, part(0, heads)?, q.view_mut([tokens, heads, width])?);
        let new = [part(heads, key_heads)?, part(heads + key_heads, key_heads)?];
        Rope::launch(
            stream,
            args.append(new, inputs.slots, [keys.view_mut(pages)?, values.view_mut(pages)?]),
        )?;

        let by_token =
            if shape.is_ragged { [1, tokens, heads, width] } else { [tokens, 1, heads, width] };
        let mut context = stream.scratch(q.len())?;
        let (q, out) =
            (q.view(by_token)?.permute(BY_HEAD)?, context.view_mut(by_token)?.permute(BY_HEAD)?);
        let args = AttentionArgs::new(q, keys.view(pages)?, values.view(pages)?, out)
            .causal(Causal::BottomRight);
        let args = args.pages(inputs.table).key_lens(inputs.lens);
        Attention::launch(
            stream,
            if shape.is_ragged { args.query_offsets(inputs.offsets) } else { args },
        )?;
        Ok(context)
    }
}
