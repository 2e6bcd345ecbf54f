//! A model's sizes.

use tilekit::prelude::*;

/// As in `config.json`.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "pretrained", derive(serde::Deserialize))]
pub struct Config {
    /// The number of tokens.
    pub vocab_size: usize,
    /// The longest sequence.
    pub n_positions: usize,
    /// The width of the residual stream.
    pub n_embd: usize,
    /// The number of layers.
    pub n_layer: usize,
    /// The number of heads.
    pub n_head: usize,
    /// Of the norms.
    pub layer_norm_epsilon: f64,
}

impl Config {
    /// The 124 million weights of GPT-2 small.
    pub const SMALL: Self = Self {
        vocab_size: 50257,
        n_positions: 1024,
        n_embd: 768,
        n_layer: 12,
        n_head: 12,
        layer_norm_epsilon: 1e-5,
    };

    pub(crate) fn check(&self) -> Result<()> {
        let sizes = [self.vocab_size, self.n_positions, self.n_embd, self.n_head];
        let are_sane =
            sizes.iter().all(|size| (1..=1 << 20).contains(size)) && self.n_layer <= 1024;
        if are_sane && self.n_embd.is_multiple_of(self.n_head) {
            return Ok(());
        }
        let need = "each size must be from 1 to 2²⁰, with up to 1,024 layers, and `n_head` must divide `n_embd`";
        Err(Error::invalid_argument("config", format!("is {self:?}; {need}")))
    }
}
