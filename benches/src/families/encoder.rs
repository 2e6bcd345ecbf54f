//! `encoder/type/batch x tokens`: the forward pass of examples/encoder, with random weights.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use encoder::{Config, Encoder, Model};
use tilekit::{Float, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::{Bench, side};
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[Op { name: "encoder", options: &[], plan: typed!(plan, f16 | bf16) }],
    cases: &[("attention", &["encoder/f16/1x128", "encoder/f16/64x256"])],
};

const MINI_LM: Config = Config {
    vocab_size: 30522,
    max_position_embeddings: 512,
    type_vocab_size: 2,
    hidden_size: 384,
    intermediate_size: 1536,
    num_attention_heads: 12,
    num_hidden_layers: 6,
    layer_norm_eps: 1e-12,
};

/// Keeps the outputs of a product about as large as its inputs.
const WEIGHT_SCALE: f64 = 0.05;

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let [batch, tokens] = case.extents()?;
    let Config { hidden_size: hidden, intermediate_size: inner, num_hidden_layers: layers, .. } =
        MINI_LM;
    ensure!(tokens <= MINI_LM.max_position_embeddings, "the model takes at most 512 tokens");
    let norm = vec![hidden];
    let layer = [
        vec![3 * hidden, hidden],
        vec![hidden, hidden],
        norm.clone(),
        vec![inner, hidden],
        vec![hidden, inner],
        norm.clone(),
    ];
    let shapes = Vec::from_iter([&norm].into_iter().chain(layer.iter().cycle().take(6 * layers)));
    let names = String::from_iter((0..shapes.len()).map(|index| format!(", w{index}, b{index}")));
    let expression =
        format!("encoder(ids, words, positions, {}{names})", MINI_LM.num_attention_heads);
    let mut program = Program::new(expression, &[Mode::Eager, Mode::Compile, Mode::Graph])
        .by_host_clock()
        .input::<i64>("ids", [batch, tokens])
        .input::<T>("words", [MINI_LM.vocab_size, hidden])
        .input::<T>("positions", [tokens, hidden]);
    for (index, shape) in shapes.into_iter().enumerate() {
        let scale = if shape.len() == 2 { WEIGHT_SCALE } else { 1.0 };
        program = program
            .scaled_input::<T>(&format!("w{index}"), shape, scale)
            .input::<T>(&format!("b{index}"), &shape[..1]);
    }
    let weights = layers * hidden * (4 * hidden + 2 * inner);
    let flops = batch * tokens * (2 * weights + 4 * layers * tokens * hidden);
    let bytes = (weights + batch * tokens * hidden) * size_of::<T>();
    Ok(Plan::new(bytes, move |bench| race::<T>(bench, batch, tokens)).flops(flops).torch(program))
}

fn race<T: Number + Float>(bench: &Bench, batch: usize, tokens: usize) -> Result<Measured> {
    let (stream, mut tensors) = (&bench.stream, HashMap::new());
    let model = Model::new(stream, MINI_LM, |name, shape| {
        let is_product = shape.len() == 2 && name.starts_with("encoder");
        let scale = T::from(if is_product { WEIGHT_SCALE } else { 1.0 }).unwrap_or(T::nan());
        let mut values = data::random::<T>(shape.iter().product())?;
        values.iter_mut().for_each(|value| *value = *value * scale);
        tensors.insert(name.to_owned(), Vec::from_iter(values.iter().map(|it| it.widen() as f32)));
        anyhow::Ok(values)
    })?;
    let sentence =
        |_| Vec::from_iter((0..tokens).map(|_| fastrand::u32(..MINI_LM.vocab_size as u32)));
    let sentences = Vec::from_iter((0..batch).map(sentence));
    // In f32 the model runs on other kernels, which its own test holds to the transformers package.
    let wide = Model::new(stream, MINI_LM, |name, _| anyhow::Ok(tensors[name].clone()))?;
    let due = Encoder::new(stream, &wide, batch, tokens)?.encode(stream, &sentences)?.concat();

    let mut encoder = Encoder::new(stream, &model, batch, tokens)?;
    encoder.encode(stream, &sentences)?;
    let sample = |encoder: &mut Encoder<T>| {
        bench.time_host(|| Ok(encoder.replay(stream).and_then(|()| stream.synchronize())?))
    };
    let check = |encoder: &mut Encoder<T>| {
        let squares = encoder.read(stream)?.into_iter().zip(&due).map(|(a, b)| (a - b).powi(2));
        let (error, limit) =
            ((squares.sum::<f32>() / batch as f32).sqrt(), 2.0 * T::epsilon().widen());
        ensure!(f64::from(error) <= limit, "it is {error} from f32's, and the limit is {limit}");
        Ok(())
    };
    bench.race(side(encoder, sample, check)).torch().run()
}
