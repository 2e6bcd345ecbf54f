//! The weights, and the forward pass.

use tilekit::ops::*;
use tilekit::prelude::*;

/// The sizes of a BERT encoder, under the names that its `config.json` has.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "pretrained", derive(serde::Deserialize))]
#[allow(missing_docs, reason = "the names say it")]
pub struct Config {
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub type_vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub layer_norm_eps: f64,
}

/// A weight, of a product or a norm, and its bias.
struct Affine<T> {
    weight: Buffer<T>,
    bias: Buffer<T>,
}

struct Layer<T> {
    qkv: Affine<T>,
    mix: Affine<T>,
    mix_norm: Affine<T>,
    up: Affine<T>,
    down: Affine<T>,
    down_norm: Affine<T>,
}

/// An encoder's weights on a device.
pub struct Model<T> {
    config: Config,
    words: Buffer<T>,
    /// Each position's embedding, plus that of the one token type.
    positions: Buffer<T>,
    norm: Affine<T>,
    layers: Vec<Layer<T>>,
    /// Turns a root mean square of 1 into a length of 1.
    unit_length: Buffer<f32>,
}

/// Sentences that are padded to one length.
pub(crate) struct Batch<T> {
    pub ids: Buffer<u32>,
    pub lens: Buffer<u32>,
    /// 1 for a token and 0 for padding.
    pub mask: Buffer<T>,
    pub bad_ids: Buffer<i64>,
}

impl<T: Float> Model<T> {
    /// `tensor` gives the elements that have this name and shape in a checkpoint.
    pub fn new<E: From<Error>>(
        stream: &Stream,
        config: Config,
        mut tensor: impl FnMut(&str, &[usize]) -> Result<Vec<T>, E>,
    ) -> Result<Self, E> {
        let Config {
            hidden_size: hidden,
            intermediate_size: inner,
            num_attention_heads: heads,
            ..
        } = config;
        if [hidden, inner].contains(&0) {
            return Err(Error::invalid_argument("config", "has a size of 0").into());
        }
        if !hidden.is_multiple_of(heads) {
            let problem = format!("is {heads}, which does not divide `hidden_size`, {hidden}");
            return Err(Error::invalid_argument("num_attention_heads", problem).into());
        }
        let mut table = |name, rows| -> Result<_, E> {
            Ok(stream.upload(&tensor(
                &format!("embeddings.{name}_embeddings.weight"),
                &[rows, hidden],
            )?)?)
        };
        let words = table("word", config.vocab_size)?;
        let mut positions = table("position", config.max_position_embeddings)?;
        let types = table("token_type", config.type_vocab_size)?;
        let rows = positions.view_mut([config.max_position_embeddings, hidden])?;
        Binary::launch(stream, BinaryArgs::in_place(Operator::Add, rows, types.slice(..hidden)?))?;

        // Several are stacked, so that one product does the work of all.
        let mut affine = |prefix: &str, names: &[&str], shape: &[usize]| -> Result<_, E> {
            let (mut weight, mut bias) = (Vec::new(), Vec::new());
            for name in names {
                weight.extend(tensor(&format!("{prefix}.{name}.weight"), shape)?);
                bias.extend(tensor(&format!("{prefix}.{name}.bias"), &shape[..1])?);
            }
            Ok(Affine { weight: stream.upload(&weight)?, bias: stream.upload(&bias)? })
        };
        let norm = affine("embeddings", &["LayerNorm"], &[hidden])?;
        let mut layers = Vec::new();
        for index in 0..config.num_hidden_layers {
            let at = &format!("encoder.layer.{index}");
            let qkv = ["attention.self.query", "attention.self.key", "attention.self.value"];
            layers.push(Layer {
                qkv: affine(at, &qkv, &[hidden, hidden])?,
                mix: affine(at, &["attention.output.dense"], &[hidden, hidden])?,
                mix_norm: affine(at, &["attention.output.LayerNorm"], &[hidden])?,
                up: affine(at, &["intermediate.dense"], &[inner, hidden])?,
                down: affine(at, &["output.dense"], &[hidden, inner])?,
                down_norm: affine(at, &["output.LayerNorm"], &[hidden])?,
            });
        }
        let unit_length = stream.upload(&vec![(hidden as f32).sqrt().recip(); hidden])?;
        Ok(Self { config, words, positions, norm, layers, unit_length })
    }

    /// The model's sizes.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Queues the work that leaves an embedding of length 1 for each sentence.
    pub(crate) fn forward(
        &self,
        stream: &Stream,
        batch: &mut Batch<T>,
        embeddings: &mut Buffer<f32>,
    ) -> Result<()> {
        let Config { hidden_size: hidden, vocab_size, .. } = self.config;
        let (sentences, all_tokens) = (batch.lens.len(), batch.ids.len());
        let shape @ [_, tokens, _] = [sentences, all_tokens / sentences, hidden];
        let mut x = stream.scratch::<T>(all_tokens * hidden)?;
        let words = self.words.view([vocab_size, hidden])?;
        let gather = GatherArgs::new(words, &batch.ids, x.view_mut([all_tokens, hidden])?);
        Gather::launch(stream, gather.bad_count(&mut batch.bad_ids))?;
        let positions = self.positions.slice(..tokens * hidden)?.view([tokens, hidden])?;
        self.add_and_norm(stream, x.view_mut(shape)?, positions.broadcast(shape)?, &self.norm)?;

        let mut qkv = stream.scratch(3 * x.len())?;
        let (mut context, mut term) = (stream.scratch(x.len())?, stream.scratch(x.len())?);
        let mut wide = stream.scratch(all_tokens * self.config.intermediate_size)?;
        for layer in &self.layers {
            layer.qkv.apply(stream, &x, None, &mut qkv)?;
            self.attend(stream, &qkv, &batch.lens, &mut context)?;
            layer.mix.apply(stream, &context, None, &mut term)?;
            self.add_and_norm(stream, x.view_mut(shape)?, term.view(shape)?, &layer.mix_norm)?;
            layer.up.apply(stream, &x, Some(Activation::Gelu), &mut wide)?;
            layer.down.apply(stream, &wide, None, &mut term)?;
            self.add_and_norm(stream, x.view_mut(shape)?, term.view(shape)?, &layer.down_norm)?;
        }

        // The sum of a sentence's tokens has the direction of their mean.
        let (mask, sums) = (batch.mask.view([sentences, 1, tokens])?, [sentences, 1, hidden]);
        Gemm::launch(stream, GemmArgs::new(mask, x.view(shape)?, embeddings.view_mut(sums)?))?;
        let norm = RmsNormArgs::in_place(embeddings.view_mut(sums)?);
        RmsNorm::launch(stream, norm.weight(&self.unit_length).epsilon(1e-24))
    }

    /// Attention reads the packed projection, and writes its heads side by side, through views.
    fn attend(
        &self,
        stream: &Stream,
        qkv: &Buffer<T>,
        lens: &Buffer<u32>,
        context: &mut Buffer<T>,
    ) -> Result<()> {
        const BY_HEAD: [usize; 4] = [0, 2, 1, 3];
        let Config { hidden_size: hidden, num_attention_heads: heads, .. } = self.config;
        let (sentences, width) = (lens.len(), hidden / heads);
        let tokens = context.len() / hidden / sentences;
        let all = qkv.view([sentences, tokens, 3 * heads, width])?.permute(BY_HEAD)?;
        let third = |index| all.narrow(1, index * heads..(index + 1) * heads);
        let out = context.view_mut([sentences, tokens, heads, width])?.permute(BY_HEAD)?;
        let args = AttentionArgs::new(third(0)?, third(1)?, third(2)?, out);
        Attention::launch(stream, args.key_lens(lens))
    }

    fn add_and_norm(
        &self,
        stream: &Stream,
        x: ViewMut<'_, T>,
        term: View<'_, T>,
        norm: &Affine<T>,
    ) -> Result<()> {
        let args = LayerNormArgs::in_place(x).residual(term).epsilon(self.config.layer_norm_eps);
        LayerNorm::launch(stream, args.weight(&norm.weight).bias(&norm.bias))
    }
}

impl<T: Float> Affine<T> {
    /// `y = activation(x · weightᵀ + bias)` for each token.
    fn apply(
        &self,
        stream: &Stream,
        x: &Buffer<T>,
        activation: Option<Activation>,
        y: &mut Buffer<T>,
    ) -> Result<()> {
        let outputs = self.bias.len();
        let inputs = self.weight.len() / outputs;
        let (rows, weight) = (x.len() / inputs, self.weight.view([outputs, inputs])?);
        let args = GemmArgs::new(x.view([rows, inputs])?, weight.t(), y.view_mut([rows, outputs])?);
        let args = args.bias(&self.bias);
        Gemm::launch(stream, activation.into_iter().fold(args, GemmArgs::activation))
    }
}
