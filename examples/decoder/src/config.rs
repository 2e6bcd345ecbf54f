//! A model's sizes.

use std::f64::consts::TAU;

use tilekit::ops::rope_frequencies;
use tilekit::prelude::*;

/// The sizes of a decoder, under the names that its `config.json` has.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "pretrained", derive(serde::Deserialize))]
#[allow(missing_docs, reason = "the names say it")]
pub struct Config {
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub head_dim: usize,
    pub rms_norm_eps: f64,
    pub rope_theta: f64,
    pub rope_scaling: Option<Llama3Scaling>,
    pub tie_word_embeddings: bool,
    /// Whether the projections to q, k and v have one, as Qwen2's do.
    pub qkv_bias: bool,
}

/// Llama 3 slows the pairs that turn seldom within the context that it was first trained on.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "pretrained", derive(serde::Deserialize))]
#[allow(missing_docs, reason = "the names are those of `config.json`")]
pub struct Llama3Scaling {
    pub factor: f64,
    pub low_freq_factor: f64,
    pub high_freq_factor: f64,
    pub original_max_position_embeddings: f64,
}

impl Config {
    pub(crate) fn check(&self) -> Result<()> {
        let (heads, key_heads) = (self.num_attention_heads, self.num_key_value_heads);
        let sizes = [
            self.vocab_size,
            self.hidden_size,
            self.intermediate_size,
            heads,
            key_heads,
            self.head_dim,
        ];
        if !sizes.iter().all(|size| (1..=1 << 23).contains(size)) {
            return Err(Error::invalid_argument(
                "config",
                format!("has the sizes {sizes:?}; each must be 1 to 2²³"),
            ));
        }
        if !heads.is_multiple_of(key_heads) {
            let problem =
                format!("is {key_heads}, which does not divide `num_attention_heads`, {heads}");
            return Err(Error::invalid_argument("num_key_value_heads", problem));
        }
        Ok(())
    }

    /// Of q, k and v side by side.
    pub(crate) fn all_heads(&self) -> usize {
        self.num_attention_heads + 2 * self.num_key_value_heads
    }

    pub(crate) fn frequencies(&self) -> Vec<f64> {
        let scaled = |frequency: f64| {
            let Some(by) = self.rope_scaling else { return frequency };
            let turns = by.original_max_position_embeddings * frequency / TAU;
            let kept = ((turns - by.low_freq_factor) / (by.high_freq_factor - by.low_freq_factor))
                .clamp(0.0, 1.0);
            frequency * (kept + (1.0 - kept) / by.factor)
        };
        rope_frequencies(self.head_dim, self.rope_theta).into_iter().map(scaled).collect()
    }
}
