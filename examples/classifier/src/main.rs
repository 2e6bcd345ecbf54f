//! Names what is in pictures.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use classifier::pretrained::{Checkpoint, RESNET18};
use lexopt::prelude::*;
use tilekit::ops::{Cast, CastArgs, Softmax, SoftmaxArgs};
use tilekit::{Device, Float, Launch, Platform, Stream, f16};

const USAGE: &str = "usage: classifier [OPTION...] PICTURE...

Names what is in JPEG, PNG and WebP files, with a ResNet: in f16 on a GPU and in f32 on the CPU.

  --model NAME  in timm's format, on the Hugging Face hub or in a folder (timm/resnet18.a1_in1k);
                a folder's labels.txt has a line for each class
  --top N       the likeliest classes that are shown (5)";

fn main() -> Result<()> {
    let (mut model, mut top, mut files) = (PathBuf::from(RESNET18), 5, Vec::new());
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("model") => model = parser.value()?.into(),
            Long("top") => top = parser.value()?.parse()?,
            Value(file) => files.push(PathBuf::from(file)),
            Short('h') | Long("help") => return Ok(writeln!(io::stdout(), "{USAGE}")?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    ensure!(!files.is_empty(), "name a picture\n{USAGE}");
    let (checkpoint, stream) = (Checkpoint::open(&model)?, Device::best()?.stream()?);
    match stream.device().info().platform {
        Platform::Cpu => classify::<f32>(&stream, &checkpoint, &files, top),
        _ => classify::<f16>(&stream, &checkpoint, &files, top),
    }
}

fn classify<T: Float>(
    stream: &Stream,
    checkpoint: &Checkpoint,
    files: &[PathBuf],
    top: usize,
) -> Result<()> {
    let (model, labels, side) =
        (checkpoint.load::<T>(stream)?, checkpoint.labels()?, checkpoint.preparation.side());
    let (mut picture, mut logits) =
        (stream.zeros::<T>(side * side * 3)?, stream.zeros(labels.len())?);
    let mut shares = stream.zeros::<f32>(labels.len())?;
    for file in files {
        Cast::launch(
            stream,
            CastArgs::new(&stream.upload(&checkpoint.preparation.read(file)?)?, &mut picture),
        )?;
        model.forward(
            stream,
            picture.view([1, side, side, 3])?,
            logits.view_mut([1, labels.len()])?,
        )?;
        Cast::launch(stream, CastArgs::new(&logits, &mut shares))?;
        Softmax::launch(stream, SoftmaxArgs::in_place(&mut shares))?;
        let mut ranked = Vec::from_iter(stream.download(&shares)?.into_iter().zip(&labels));
        ensure!(
            ranked.iter().all(|it| it.0.is_finite()),
            "the logits of {} are not finite in {}",
            file.display(),
            T::NAME
        );
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        writeln!(io::stdout(), "{}", file.display())?;
        for (share, label) in ranked.into_iter().take(top) {
            writeln!(io::stdout(), "{:7.1}%  {label}", 100.0 * share)?;
        }
    }
    Ok(())
}
