//! A small model with seeded weights against PyTorch, whose logits reference.py records.

use decoder::*;
use tilekit::prelude::*;

const CONFIG: Config = Config {
    vocab_size: 96,
    max_position_embeddings: 512,
    hidden_size: 256,
    intermediate_size: 384,
    num_hidden_layers: 2,
    num_attention_heads: 4,
    num_key_value_heads: 2,
    head_dim: 64,
    rms_norm_eps: 1e-5,
    rope_theta: 5e5,
    rope_scaling: Some(Llama3Scaling {
        factor: 8.0,
        low_freq_factor: 1.0,
        high_freq_factor: 4.0,
        original_max_position_embeddings: 64.0,
    }),
    tie_word_embeddings: false,
    qkv_bias: true,
};

fn request(len: u32, max_tokens: usize) -> Request {
    Request {
        prompt: (0..len).map(|i| (7 * i + len) % 96).collect(),
        max_tokens,
        ..Request::default()
    }
}

/// The limit is on the norm of the error, over that of the logits. A step of one token is one of decoding.
fn matches_pytorch<T: Number>(
    device: &Device,
    format: WeightFormat,
    limit: f64,
    step_tokens: usize,
) -> Result<()> {
    let stream = device.stream()?;
    let limits = Limits { requests: step_tokens.min(3), context: 400, step_tokens };
    let mut engine = Engine::new(&stream, Model::<T>::seeded(&stream, CONFIG, format)?, limits)?;
    for len in [3, 40, 300] {
        engine.add(request(len, 1))?;
    }
    let mut lines = include_str!("logits.txt").lines();
    while !engine.is_idle() {
        // Those that end are the first of their step.
        let (ended, logits) = (engine.step(&stream)?.len(), engine.logits(&stream)?);
        for found in logits.chunks(CONFIG.vocab_size).take(ended) {
            let due = Vec::from_iter(
                lines.next().unwrap().split(' ').map(|it| it.parse::<f64>().unwrap()),
            );
            let error: f64 =
                found.iter().zip(&due).map(|(a, b)| (a.to_f64().unwrap() - b).powi(2)).sum();
            let error = (error / due.iter().map(|it| it * it).sum::<f64>()).sqrt();
            println!("{} as {format:?} on {device}: an error of {error:.1e}", T::NAME);
            assert!(
                error < limit,
                "{error}, in {} as {format:?} with steps of {step_tokens}",
                T::NAME
            );
        }
    }
    assert_eq!(lines.next(), None);
    Ok(())
}

#[test]
fn on_the_cpu_the_logits_are_pytorchs() -> Result<()> {
    matches_pytorch::<f32>(&Device::open("cpu")?, WeightFormat::Plain, 1e-5, 128)?;
    matches_pytorch::<bf16>(&Device::open("cpu")?, WeightFormat::Int4, 0.3, 128)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_the_logits_are_pytorchs_within_the_types_error() -> Result<()> {
    let device = Device::best()?;
    assert_ne!(device.info().platform, Platform::Cpu);
    [1, 16, 512].into_iter().try_for_each(|step_tokens| {
        matches_pytorch::<f32>(&device, WeightFormat::Plain, 1e-5, step_tokens)?;
        matches_pytorch::<bf16>(
            &device,
            WeightFormat::Plain,
            2.0 * bf16::EPSILON.to_f64(),
            step_tokens,
        )?;
        matches_pytorch::<bf16>(&device, WeightFormat::Int4, 0.3, step_tokens)
    })
}

#[test]
fn a_request_that_cannot_be_served_is_refused() -> Result<()> {
    let stream = Device::open("cpu")?.stream()?;
    let model = Model::<f32>::seeded(
        &stream,
        Config { num_hidden_layers: 0, ..CONFIG },
        WeightFormat::Plain,
    )?;
    let mut engine =
        Engine::new(&stream, model, Limits { requests: 1, context: 8, step_tokens: 8 })?;
    let mut refusal = |request| engine.add(request).unwrap_err().to_string();
    assert!(refusal(request(5, 4)).contains("has 5 tokens and asks for 4"));
    assert!(refusal(request(0, 4)).contains("neither may be 0"));
    assert!(refusal(Request { prompt: vec![96], ..request(1, 1) }).contains("the token 96"));
    Ok(())
}
