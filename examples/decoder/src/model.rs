//! The weights.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::Config;

/// The inputs that share the scale of a 4-bit weight.
const GROUP: usize = 128;

/// A type that a model can run in.
pub trait Number: Float + QuantOutput<Bias = Self> {}
impl<T: Float + QuantOutput<Bias = T>> Number for T {}

/// How the layers' matrices are held.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WeightFormat {
    /// In the model's type.
    Plain,
    /// Rounded to 4 bits as they are loaded, for a model in 16.
    Int4,
}

pub(crate) enum Matrix<T> {
    /// `[outputs, inputs]`.
    Plain(Buffer<T>),
    Int4(PackedWeights<T>),
}

pub(crate) struct Layer<T> {
    pub attention_norm: Buffer<T>,
    pub qkv: Matrix<T>,
    pub qkv_bias: Option<Buffer<T>>,
    pub mix: Matrix<T>,
    pub mlp_norm: Buffer<T>,
    pub gate_and_up: Matrix<T>,
    pub down: Matrix<T>,
}

/// A decoder's weights on a device.
pub struct Model<T> {
    pub(crate) config: Config,
    pub(crate) words: Buffer<T>,
    pub(crate) layers: Vec<Layer<T>>,
    pub(crate) norm: Buffer<T>,
    /// With none, it is `words`.
    pub(crate) head: Option<Buffer<T>>,
}

impl<T: Number> Model<T> {
    /// `tensor` gives the elements that have this name and shape in a checkpoint.
    pub fn new<E: From<Error>>(
        stream: &Stream,
        config: Config,
        format: WeightFormat,
        tensor: impl Fn(&str, &[usize]) -> Result<Buffer<T>, E>,
    ) -> Result<Self, E> {
        config.check()?;
        let Config { hidden_size: hidden, intermediate_size: inner, .. } = config;
        let [queries, keys] =
            [config.num_attention_heads, config.num_key_value_heads].map(|it| it * config.head_dim);
        let qkv =
            [("self_attn.q_proj", queries), ("self_attn.k_proj", keys), ("self_attn.v_proj", keys)];
        let layer = |index: usize| -> Result<_, E> {
            // Several are stacked, so that one product does the work of all.
            let stacked = |parts: &[(&str, usize)], kind: &str, rest: &[usize]| -> Result<_, E> {
                let part = |&(name, rows)| {
                    tensor(
                        &format!("model.layers.{index}.{name}.{kind}"),
                        &[&[rows], rest].concat(),
                    )
                };
                Ok(joined(stream, parts.iter().map(part).collect::<Result<_, E>>()?)?)
            };
            let matrix = |parts: &[_], inputs| -> Result<_, E> {
                Ok(Matrix::new(stream, stacked(parts, "weight", &[inputs])?, inputs, format)?)
            };
            Ok(Layer {
                attention_norm: stacked(&[("input_layernorm", hidden)], "weight", &[])?,
                qkv: matrix(&qkv, hidden)?,
                qkv_bias: config.qkv_bias.then(|| stacked(&qkv, "bias", &[])).transpose()?,
                mix: matrix(&[("self_attn.o_proj", hidden)], queries)?,
                mlp_norm: stacked(&[("post_attention_layernorm", hidden)], "weight", &[])?,
                gate_and_up: matrix(&[("mlp.gate_proj", inner), ("mlp.up_proj", inner)], hidden)?,
                down: matrix(&[("mlp.down_proj", hidden)], inner)?,
            })
        };
        let table = |name| tensor(name, &[config.vocab_size, hidden]);
        Ok(Self {
            config,
            words: table("model.embed_tokens.weight")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_, E>>()?,
            norm: tensor("model.norm.weight", &[hidden])?,
            head: (!config.tie_word_embeddings).then(|| table("lm_head.weight")).transpose()?,
        })
    }
}

fn joined<T: Number>(stream: &Stream, mut parts: Vec<Buffer<T>>) -> Result<Buffer<T>> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    let (mut all, mut start) = (stream.scratch(parts.iter().map(Buffer::len).sum())?, 0);
    for part in &parts {
        stream.copy(all.slice_mut(start..start + part.len())?, part)?;
        start += part.len();
    }
    Ok(all)
}

impl<T: Number> Matrix<T> {
    fn new(stream: &Stream, plain: Buffer<T>, inputs: usize, format: WeightFormat) -> Result<Self> {
        if format == WeightFormat::Plain {
            return Ok(Self::Plain(plain));
        }
        let (shape @ [outputs, _], grain) =
            ([plain.len() / inputs, inputs], Grain::Block(1, GROUP));
        let (pairs, groups) = ([outputs, inputs.div_ceil(2)], grain.shape(shape));
        let (mut codes, mut scales) =
            (stream.scratch::<i4x2>(outputs * pairs[1])?, stream.scratch(outputs * groups[1])?);
        let args = QuantizeArgs::new(
            plain.view(shape)?,
            codes.view_mut(pairs)?,
            scales.view_mut(groups)?,
            grain,
        );
        Quantize::launch(stream, args)?;
        let weights = Weights::int4_pairs(codes.view(pairs)?.t(), scales.view(groups)?.t(), GROUP);
        PackedWeights::new(stream, weights).map(Self::Int4)
    }

    /// `y = x · matrixᵀ + beta · y + bias`.
    pub fn apply(
        &self,
        stream: &Stream,
        x: View<'_, T>,
        beta: f64,
        bias: Option<&Buffer<T>>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        match self {
            Self::Plain(weights) => {
                let args =
                    GemmArgs::new(x, weights.view([y.shape()[1], x.shape()[1]])?.t(), y).beta(beta);
                Gemm::launch(stream, bias.into_iter().fold(args, GemmArgs::bias))
            }
            Self::Int4(weights) => {
                let args = PackedGemmArgs::new(x, weights, y).beta(beta);
                PackedGemm::launch(stream, bias.into_iter().fold(args, PackedGemmArgs::bias))
            }
        }
    }

    /// SwiGLU, of a matrix that has the gate's rows first.
    pub fn apply_gated(&self, stream: &Stream, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        let [tokens, inner] = [y.shape()[0], y.shape()[1]];
        if let Self::Plain(weights) = self {
            let both = weights.view([2 * inner, x.shape()[1]])?.t();
            let args = GatedGemmArgs::new(
                Activation::Silu,
                x,
                both.narrow(1, ..inner)?,
                both.narrow(1, inner..)?,
                y,
            );
            return GatedGemm::launch(stream, args);
        }
        let mut both = stream.scratch(2 * y.len())?;
        self.apply(stream, x, 0.0, None, both.view_mut([tokens, 2 * inner])?)?;
        let both = both.view([tokens, 2 * inner])?;
        Gate::launch(
            stream,
            GateArgs::new(Activation::Silu, both.narrow(1, ..inner)?, both.narrow(1, inner..)?, y),
        )
    }
}
