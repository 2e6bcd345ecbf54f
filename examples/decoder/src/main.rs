//! Answers prompts.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use checkpoint::Source;
use decoder::pretrained::{Checkpoint, SMOL_LM};
use decoder::{Engine, Limits, Number, Request, Sampling, WeightFormat};
use lexopt::prelude::*;
use tilekit::{Device, Platform, Stream, bf16};

const USAGE: &str = "usage: decoder [OPTION...] PROMPT...

Answers the prompts as one batch, in bf16 on a GPU and in f32 on the CPU.

  --model NAME      a Llama, SmolLM2 or Qwen2 model: a folder, or a name on the Hugging Face hub
                    (HuggingFaceTB/SmolLM2-135M-Instruct)
  --weights int4    rounds the layers' weights to 4 bits, and runs in bf16
  --max-tokens N    of an answer (256)
  --batch N         prompts at a time (16)
  --temperature X   0 takes the likeliest token (0.7)
  --top-k N         0 keeps all (0)
  --top-p X         (0.9)
  --min-p X         (0)
  --seed N          (0)";

struct Options {
    format: WeightFormat,
    max_tokens: usize,
    batch: usize,
    sampling: Sampling,
    prompts: Vec<String>,
}

fn main() -> Result<()> {
    let sampling = Sampling { temperature: 0.7, top_p: 0.9, ..Sampling::default() };
    let mut options = Options {
        format: WeightFormat::Plain,
        max_tokens: 256,
        batch: 16,
        sampling,
        prompts: vec![],
    };
    let (mut parser, mut source) = (lexopt::Parser::from_env(), Source::Hub(SMOL_LM.into()));
    while let Some(argument) = parser.next()? {
        match argument {
            Long("model") => source = Source::named(parser.value()?.as_ref()),
            Long("weights") => match parser.value()?.string()?.as_str() {
                "int4" => options.format = WeightFormat::Int4,
                other => bail!("--weights is `{other}`; it must be int4"),
            },
            Long("max-tokens") => options.max_tokens = parser.value()?.parse()?,
            Long("batch") => options.batch = parser.value()?.parse()?,
            Long("temperature") => options.sampling.temperature = parser.value()?.parse()?,
            Long("top-k") => options.sampling.top_k = parser.value()?.parse()?,
            Long("top-p") => options.sampling.top_p = parser.value()?.parse()?,
            Long("min-p") => options.sampling.min_p = parser.value()?.parse()?,
            Long("seed") => options.sampling.seed = parser.value()?.parse()?,
            Value(prompt) => options.prompts.push(prompt.string()?),
            Short('h') | Long("help") => return Ok(writeln!(io::stdout(), "{USAGE}")?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let Sampling { temperature, top_p, min_p, .. } = options.sampling;
    ensure!(!options.prompts.is_empty(), "there is no prompt\n{USAGE}");
    ensure!(temperature >= 0.0, "--temperature is {temperature}; it must be 0 or more");
    ensure!(
        [top_p, min_p].iter().all(|it| (0.0..=1.0).contains(it)),
        "--top-p and --min-p must be from 0 to 1"
    );
    let (checkpoint, stream) = (Checkpoint::open(source)?, Device::best()?.stream()?);
    match (stream.device().info().platform, options.format) {
        (Platform::Cpu, WeightFormat::Plain) => answer::<f32>(&stream, &checkpoint, &options),
        _ => answer::<bf16>(&stream, &checkpoint, &options),
    }
}

fn answer<T: Number>(stream: &Stream, checkpoint: &Checkpoint, options: &Options) -> Result<()> {
    let prompts =
        options.prompts.iter().map(|it| checkpoint.prompt(it)).collect::<Result<Vec<_>>>()?;
    let (count, longest) = (prompts.len(), prompts.iter().map(Vec::len).max().unwrap_or(0));
    let (requests, context) =
        (count.min(options.batch), longest.saturating_add(options.max_tokens));
    let limits = Limits { requests, context, step_tokens: requests.max(512) };
    let engine = Engine::new(stream, checkpoint.load::<T>(stream, options.format)?, limits);
    let mut engine = engine.context("--batch, --max-tokens or a prompt does not fit")?;
    for (prompt, index) in prompts.into_iter().zip(0..) {
        let sampling =
            Sampling { seed: options.sampling.seed.wrapping_add(index), ..options.sampling };
        engine.add(Request {
            prompt,
            max_tokens: options.max_tokens,
            stops: checkpoint.stops.clone(),
            sampling,
        })?;
    }

    // The first answer that has not ended is shown as it comes, and the later ones wait.
    let mut answers = Vec::from_iter(
        (0..count).map(|_| (checkpoint.tokenizer.decode_stream(true), String::new(), false)),
    );
    let (start, mut output, mut shown, mut made) = (Instant::now(), io::stdout().lock(), 0, 0);
    while !engine.is_idle() {
        for token in engine.step(stream)? {
            let (decoder, text, has_ended) = &mut answers[token.request];
            text.extend(decoder.step(token.id).map_err(|why| anyhow!(why))?);
            (*has_ended, made) = (token.is_last, made + 1);
        }
        while let Some((_, text, has_ended)) = answers.get_mut(shown) {
            write!(output, "{}", std::mem::take(text))?;
            if !*has_ended {
                break;
            }
            shown += 1;
            writeln!(output, "{}", if shown < count { "\n" } else { "" })?;
        }
        output.flush()?;
    }
    let rate = f64::from(made) / start.elapsed().as_secs_f64();
    eprintln!("{made} tokens at {rate:.1} a second, with the prompts, on {}", stream.device());
    Ok(())
}
