//! `decoder/bf16/1b` and `8b`: a step of examples/decoder, with random weights.

use anyhow::{Result, bail, ensure};
use decoder::{Config, Engine, Limits, Model, Request, WeightFormat};
use tilekit::bf16;

use super::{Family, Op};
use crate::case::Case;
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::{Bench, side};
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[Op { name: "decoder", options: &["batch=", "weights=i4"], plan }],
    cases: &[(
        "serving",
        &[
            "decoder/bf16/1b/batch=1",
            "decoder/bf16/8b/batch=1",
            "decoder/bf16/8b/batch=32",
            "decoder/bf16/8b/batch=1,weights=i4",
        ],
    )],
};

/// Of each request, before the step.
const CACHED: usize = 1024;

/// Llama 3.2 1B.
const SMALL: Config = Config {
    vocab_size: 128_256,
    max_position_embeddings: 131_072,
    hidden_size: 2048,
    intermediate_size: 8192,
    num_hidden_layers: 16,
    num_attention_heads: 32,
    num_key_value_heads: 8,
    head_dim: 64,
    rms_norm_eps: 1e-5,
    rope_theta: 5e5,
    rope_scaling: None,
    tie_word_embeddings: true,
    qkv_bias: false,
};

/// Llama 3.1 8B.
const LARGE: Config = Config {
    hidden_size: 4096,
    intermediate_size: 14_336,
    num_hidden_layers: 32,
    head_dim: 128,
    tie_word_embeddings: false,
    ..SMALL
};

fn plan(case: &Case) -> Result<Plan> {
    let config = match (case.element.as_str(), case.extents()?) {
        ("bf16", [1_000_000_000]) => SMALL,
        ("bf16", [8_000_000_000]) => LARGE,
        _ => bail!("the models are bf16/1b and bf16/8b"),
    };
    let ([batch], is_int4) =
        (case.values("batch")?.unwrap_or([1]), case.choice("weights")?.is_some());
    ensure!((1..=63).contains(&batch), "a batch has 1 to 63 requests, whose prompts are one step");
    let Config {
        vocab_size: words,
        hidden_size: hidden,
        intermediate_size: inner,
        head_dim: width,
        ..
    } = config;
    let (layers, heads, key_heads) =
        (config.num_hidden_layers, config.num_attention_heads, config.num_key_value_heads);
    let weights = layers * hidden * (2 * (heads + key_heads) * width + 3 * inner);
    let cache = layers * batch * CACHED * 2 * key_heads * width;
    let bytes = if is_int4 { weights / 2 + weights / 64 } else { 2 * weights }
        + 2 * (words * hidden + cache);
    let program =
        Program::new("llama(ids, words)", &[Mode::Graph]).by_host_clock().in_layers(layers);
    let model = format!(
        "Llama({layers}, {words}, {hidden}, {inner}, {heads}, {key_heads}, {batch}, {CACHED})"
    );
    let program = program
        .input::<i64>("ids", [batch])
        .input::<bf16>("words", [words, hidden])
        .derived("llama", model);
    let format = if is_int4 { WeightFormat::Int4 } else { WeightFormat::Plain };
    Ok(Plan::new(bytes, move |bench| race(bench, config, format, batch)).torch(program))
}

fn race(bench: &Bench, config: Config, format: WeightFormat, batch: usize) -> Result<Measured> {
    let (stream, words) = (&bench.stream, config.vocab_size);
    let limits = Limits { requests: batch, context: CACHED + 2, step_tokens: batch * (CACHED + 1) };
    let mut engine = Engine::new(stream, Model::<bf16>::seeded(stream, config, format)?, limits)?;
    let mut prompts = Vec::from_iter(
        (0..batch).map(|_| Vec::from_iter((0..CACHED).map(|_| fastrand::u32(..words as u32)))),
    );
    for prompt in &prompts {
        engine.add(Request { prompt: prompt.clone(), max_tokens: 2, ..Request::default() })?;
    }
    engine
        .step(stream)?
        .into_iter()
        .zip(&mut prompts)
        .for_each(|(token, prompt)| prompt.push(token.id));
    engine.step(stream)?;
    let sample =
        |engine: &mut Engine<bf16>| bench.time_host(|| Ok(engine.repeat(stream).map(drop)?));
    // A prefill of the same tokens runs on other kernels. The example's own test holds both to PyTorch.
    let check = |engine: &mut Engine<bf16>| {
        let found = engine.logits(stream)?;
        for prompt in &prompts {
            engine.add(Request { prompt: prompt.clone(), max_tokens: 1, ..Request::default() })?;
        }
        engine.step(stream)?;
        let pairs = found
            .iter()
            .zip(engine.logits(stream)?)
            .map(|(a, b)| [a.to_f64() - b.to_f64(), b.to_f64()]);
        let [error, size] =
            pairs.fold([0.0; 2], |[error, size], [a, b]| [error + a * a, size + b * b]);
        let (error, limit) = (
            (error / size).sqrt(),
            bf16::EPSILON.to_f64() * (config.num_hidden_layers as f64).sqrt(),
        );
        ensure!(
            error <= limit,
            "its logits are {error} from a prefill's, and the limit is {limit}"
        );
        Ok(())
    };
    bench.race(side(engine, sample, check)).torch().run()
}
