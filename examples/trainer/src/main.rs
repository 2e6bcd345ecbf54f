//! Fine-tunes GPT-2 on a text file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use lexopt::prelude::*;
use plotters::prelude::*;
use tilekit::{Device, Platform, bf16};
use trainer::pretrained::{Checkpoint, DISTILGPT2};
use trainer::{Report, Settings, Trainer};

const USAGE: &str = "usage: trainer [OPTION...] FILE

Fine-tunes GPT-2 on a text file, in bf16 on a GPU and in f32 on the CPU. The same options give the same weights.

  --model NAME    on the Hugging Face hub, or a folder (distilbert/distilgpt2)
  --output FOLDER gets the model and loss.svg; it must be new or empty (trained)
  --steps N       (100)
  --batch N       the sequences of a step (4)
  --tokens N      of a sequence (128)
  --rate X        the highest learning rate, after a tenth of the steps; it then falls to 0 (0.0001)
  --seed N        chooses the sequences (0)";

fn main() -> Result<()> {
    let (mut model, mut output, mut file) =
        (PathBuf::from(DISTILGPT2), PathBuf::from("trained"), None);
    let (mut settings, mut steps, mut rate, mut seed) = (Settings::default(), 100u32, 1e-4f32, 0);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("model") => model = parser.value()?.into(),
            Long("output") => output = parser.value()?.into(),
            Long("steps") => steps = parser.value()?.parse()?,
            Long("batch") => settings.batch = parser.value()?.parse()?,
            Long("tokens") => settings.tokens = parser.value()?.parse()?,
            Long("rate") => rate = parser.value()?.parse()?,
            Long("seed") => seed = parser.value()?.parse()?,
            Value(path) if file.is_none() => file = Some(PathBuf::from(path)),
            Short('h') | Long("help") => return Ok(writeln!(io::stdout(), "{USAGE}")?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let file = file.with_context(|| format!("name a text file\n{USAGE}"))?;
    ensure!(steps > 0, "--steps must be at least 1");
    ensure!((0.0..=1.0).contains(&rate), "--rate is {rate}; it must be from 0 to 1");
    let checkpoint = Checkpoint::open(&model)?;
    let (text, len) = (checkpoint.tokenize(&file)?, settings.tokens.saturating_add(1));
    ensure!(
        text.len() >= len,
        "{} has {} tokens, and a sequence needs {len}",
        file.display(),
        text.len()
    );

    let stream = Device::best()?.stream()?;
    let mut trainer = match stream.device().info().platform {
        Platform::Cpu => Trainer::new::<f32>(&stream, checkpoint.load(&stream)?, settings),
        _ => Trainer::new::<bf16>(&stream, checkpoint.load(&stream)?, settings),
    }?;
    // Before the work, so that none is lost to a folder that cannot be written.
    let is_empty =
        fs::create_dir_all(&output).and_then(|()| Ok(fs::read_dir(&output)?.next().is_none()));
    let is_empty = is_empty.with_context(|| format!("cannot make {}", output.display()))?;
    ensure!(is_empty, "{} is not empty; name another --output", output.display());

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left")?;
    let bar = ProgressBar::new(steps.into()).with_style(style);
    let (mut source, mut losses, rising) = (fastrand::Rng::with_seed(seed), Vec::new(), steps / 10);
    for step in 0..steps {
        let sequences = Vec::from_iter(
            (0..settings.batch).map(|_| &text[source.usize(..=text.len() - len)..][..len]),
        );
        let share = ((step + 1) as f32 / (rising + 1) as f32)
            .min((steps - step) as f32 / (steps - rising) as f32);
        let Report { loss, norm } = trainer.step(&stream, &sequences, rate * share)?;
        ensure!(
            (loss + norm).is_finite(),
            "step {step} has the loss {loss} and a gradient of the norm {norm}; try a lower --rate"
        );
        losses.push(loss);
        bar.set_message(format!("loss {loss:.3}"));
        bar.inc(1);
    }
    bar.finish_and_clear();
    checkpoint.save(&stream, trainer.model(), &output)?;
    plot(&losses, &output.join("loss.svg"))?;
    let (first, last, device) = (losses[0], losses[losses.len() - 1], stream.device());
    let summary =
        format!("On {device} the loss went from {first:.3} to {last:.3} in {steps} steps.");
    Ok(writeln!(io::stdout(), "{summary} {} has the model and loss.svg.", output.display())?)
}

fn plot(losses: &[f32], file: &Path) -> Result<()> {
    let page = SVGBackend::new(file, (720, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let highest = losses.iter().copied().fold(0.1, f32::max);
    let mut chart = ChartBuilder::on(&page)
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(48)
        .build_cartesian_2d(0..losses.len(), 0.0..1.05 * highest)?;
    chart.configure_mesh().light_line_style(TRANSPARENT).x_desc("step").y_desc("loss").draw()?;
    chart.draw_series(LineSeries::new(losses.iter().copied().enumerate(), BLUE.stroke_width(2)))?;
    Ok(page.present()?)
}
