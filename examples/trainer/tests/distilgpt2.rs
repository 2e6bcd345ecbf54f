//! distilgpt2 against PyTorch, whose steps reference.py records; and the program.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tilekit::Device;
use trainer::pretrained::{Checkpoint, DISTILGPT2};
use trainer::{Settings, Trainer};

const TEXT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/text.txt");

#[test]
fn five_steps_in_f32_have_pytorchs_losses() -> Result<()> {
    let (checkpoint, stream) =
        (Checkpoint::open(Path::new(DISTILGPT2))?, Device::open("cpu")?.stream()?);
    let (text, settings) = (
        checkpoint.tokenize(Path::new(TEXT))?,
        Settings { batch: 2, tokens: 24, ..Settings::default() },
    );
    let mut trainer = Trainer::new::<f32>(&stream, checkpoint.load(&stream)?, settings)?;
    let lines = Vec::from_iter(include_str!("distilgpt2.txt").lines());
    assert_eq!(lines.len(), 5);
    for (step, line) in lines.into_iter().enumerate() {
        let report =
            trainer.step(&stream, &[0, 60].map(|start| &text[6 * step + start..][..25]), 1e-4)?;
        let due = line.split(' ').map(str::parse).collect::<Result<Vec<f32>, _>>()?;
        let is_near =
            (report.loss - due[0]).abs() < 1e-3 && (report.norm / due[1] - 1.0).abs() < 1e-3;
        assert!(is_near, "step {step} has {report:?}, and PyTorch's {line}");
    }
    Ok(())
}

#[test]
fn the_program_saves_a_model_that_it_can_go_on_from_and_overwrites_nothing() -> Result<()> {
    let folder = tempfile::Builder::new().prefix("café noir").tempdir()?;
    let text = folder.path().join("text.txt");
    fs::write(&text, "\u{feff}One line.\r\nTwo")?;
    let run = |model: &str, output: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trainer"));
        command.current_dir(&folder).env("TILEKIT_DEVICE", "cpu").arg(&text);
        command.args([
            "--model", model, "--output", output, "--steps", "1", "--batch", "1", "--tokens", "4",
        ]);
        let output = command.output()?;
        anyhow::Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
    };
    let loss = |said: String| {
        let number = said.split_once("went from ").unwrap_or_else(|| panic!("{said}")).1;
        number.split(' ').next().unwrap().parse::<f32>().unwrap()
    };
    assert!(loss(run(DISTILGPT2, "first")?) > loss(run("first", "second")?));
    assert!(fs::read_to_string(folder.path().join("first/loss.svg"))?.contains("<polyline"));
    assert!(run("first", "first")?.contains("is not empty"));
    Ok(())
}
