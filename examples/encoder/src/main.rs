//! Prints how alike sentences are.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use checkpoint::parse;
use encoder::Encoder;
use encoder::pretrained::Checkpoint;
use lexopt::prelude::*;
use tilekit::{Device, Float, Platform, Stream, f16};

const USAGE: &str = "usage: encoder [--model FOLDER] [--file FILE] [SENTENCE...]

Prints the cosine of each two sentences' embeddings, in f16 on a GPU and in f32 on the CPU.

  --model FOLDER  holds config.json, tokenizer.json and model.safetensors; by default
                  sentence-transformers/all-MiniLM-L6-v2 comes from the Hugging Face hub
  --file FILE     holds a sentence on each line";

const SAMPLES: [&str; 4] = [
    "The kernel ran twice as fast once its loads were aligned.",
    "Aligning memory accesses doubled the speed of the GPU code.",
    "A ripe pear fell into the long grass.",
    "Fruit drops from the tree in autumn.",
];

const MAX_BATCH: usize = 64;

fn main() -> Result<()> {
    let (mut parser, mut folder, mut sentences) = (lexopt::Parser::from_env(), None, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("model") => folder = Some(PathBuf::from(parser.value()?)),
            Long("file") => {
                let lines = |text: &str| {
                    let filled = text.lines().filter(|line| !line.trim().is_empty());
                    Ok(Vec::from_iter(filled.map(String::from)))
                };
                sentences.get_or_insert(vec![]).extend(parse(parser.value()?.as_ref(), lines)?);
            }
            Value(sentence) => sentences.get_or_insert(vec![]).push(sentence.string()?),
            Short('h') | Long("help") => return Ok(writeln!(io::stdout(), "{USAGE}")?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let sentences = sentences.unwrap_or(SAMPLES.map(String::from).into());
    anyhow::ensure!(!sentences.is_empty(), "the file has no sentence");
    let checkpoint =
        folder.as_deref().map_or_else(Checkpoint::from_hub, Checkpoint::from_folder)?;
    let stream = Device::best()?.stream()?;
    let embeddings = match stream.device().info().platform {
        Platform::Cpu => embed::<f32>(&stream, &checkpoint, &sentences),
        _ => embed::<f16>(&stream, &checkpoint, &sentences),
    }?;

    let mut output = io::stdout().lock();
    writeln!(output, "On {}:", stream.device())?;
    for (own, sentence) in embeddings.iter().zip(&sentences) {
        for other in &embeddings {
            write!(output, "{:6.2}", own.iter().zip(other).map(|(a, b)| a * b).sum::<f32>())?;
        }
        writeln!(output, "  {sentence}")?;
    }
    Ok(())
}

fn embed<T: Float>(
    stream: &Stream,
    checkpoint: &Checkpoint,
    sentences: &[String],
) -> Result<Vec<Vec<f32>>> {
    let mut all_ids = Vec::new();
    for (sentence, number) in sentences.iter().zip(1..) {
        let (ids, is_cut) = checkpoint.tokenize(sentence)?;
        if is_cut {
            eprintln!("warning: only the first {} tokens of sentence {number} count", ids.len());
        }
        all_ids.push(ids);
    }
    let (model, longest) = (checkpoint.load::<T>(stream)?, all_ids.iter().map(Vec::len).max());
    let mut encoder =
        Encoder::new(stream, &model, all_ids.len().min(MAX_BATCH), longest.unwrap_or(1))?;
    Ok(encoder.encode(stream, &all_ids)?)
}
