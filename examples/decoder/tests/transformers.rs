//! The real model against the transformers package, whose tokens reference.py records.

use std::fs;
use std::process::Command;

use anyhow::Result;
use checkpoint::Source;
use decoder::pretrained::{Checkpoint, SMOL_LM};
use decoder::{Engine, Limits, Request, WeightFormat};
use tilekit::Device;

/// Each request is added before the step of that number, and asks for 64 tokens.
fn greedy_tokens_match(limits: Limits, steps: [usize; 5]) -> Result<()> {
    let (stream, checkpoint) =
        (Device::open("cpu")?.stream()?, Checkpoint::open(Source::Hub(SMOL_LM.into()))?);
    let ids = |line: &str| Vec::from_iter(line.split(' ').map(|id| id.parse::<u32>().unwrap()));
    let recorded = Vec::from_iter(include_str!("greedy.txt").lines().map(ids));
    let mut engine =
        Engine::new(&stream, checkpoint.load::<f32>(&stream, WeightFormat::Plain)?, limits)?;
    let (mut made, mut step) = (vec![Vec::new(); 5], 0);
    while step <= steps[4] || !engine.is_idle() {
        for (index, text) in
            include_str!("prompts.txt").lines().enumerate().filter(|it| steps[it.0] == step)
        {
            let prompt = checkpoint.prompt(text)?;
            assert_eq!(prompt, recorded[2 * index]);
            engine.add(Request { prompt, max_tokens: 64, ..Request::default() })?;
        }
        engine.step(&stream)?.into_iter().for_each(|token| made[token.request].push(token.id));
        step += 1;
    }
    assert_eq!(made, Vec::from_iter(recorded.into_iter().skip(1).step_by(2)));
    Ok(())
}

#[test]
fn alone_the_greedy_tokens_are_those_of_transformers() -> Result<()> {
    greedy_tokens_match(Limits { requests: 1, context: 200, step_tokens: 128 }, [0; 5])
}

#[test]
fn and_so_they_are_when_requests_join_and_leave_a_batch() -> Result<()> {
    greedy_tokens_match(Limits { requests: 4, context: 200, step_tokens: 32 }, [0, 3, 3, 11, 20])
}

fn program(arguments: &[&str]) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_decoder")).args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_program_answers() {
    let (passed, text) =
        program(&["--temperature", "0", "--max-tokens", "12", "What is the capital of France?"]);
    assert!(
        passed && text.starts_with("The capital of France is Paris.") && text.contains("a second"),
        "{text}"
    );
}

#[test]
fn a_folder_with_no_model_or_another_kind_is_refused() -> Result<()> {
    let folder = tempfile::Builder::new().prefix("mon modèle ").tempdir()?;
    let refusal = || program(&["--model", folder.path().to_str().unwrap(), "Hello"]);
    assert!(matches!(refusal(), (false, text) if text.contains("has no config.json")));
    fs::write(folder.path().join("config.json"), "\u{feff}{\r\n\"model_type\": \"gpt2\"}")?;
    assert!(matches!(refusal(), (false, text) if text.contains(r#"`model_type` is "gpt2""#)));
    Ok(())
}
