//! The real model against the transformers package. `ENCODER_MODEL` may name a folder with it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use encoder::Encoder;
use encoder::pretrained::Checkpoint;
use tilekit::{Device, Float, f16};

fn checkpoint() -> Result<Checkpoint> {
    let folder = env::var_os("ENCODER_MODEL");
    folder.map_or_else(Checkpoint::from_hub, |folder| Checkpoint::from_folder(folder.as_ref()))
}

fn matches_transformers<T: Float>(device: Device, least_cosine: f64) -> Result<()> {
    let (stream, checkpoint) = (device.stream()?, checkpoint()?);
    let tokenize = |line| Ok(checkpoint.tokenize(line)?.0);
    let ids = include_str!("sentences.txt").lines().map(tokenize).collect::<Result<Vec<_>>>()?;
    let longest = ids.iter().map(Vec::len).max().unwrap();
    // Six sentences make a full batch, and then a short one for the same graph.
    let mut encoder = Encoder::new(&stream, &checkpoint.load::<T>(&stream)?, 4, longest)?;
    let embeddings = encoder.encode(&stream, &ids)?;
    assert_eq!(embeddings.len(), include_str!("reference.txt").lines().count());
    for (found, line) in embeddings.iter().zip(include_str!("reference.txt").lines()) {
        let due = line.split(' ').map(|number| number.parse::<f64>().unwrap());
        let length = found.iter().map(|&x| f64::from(x * x)).sum::<f64>().sqrt();
        let cosine = found.iter().zip(due).map(|(&a, b)| f64::from(a) * b).sum::<f64>() / length;
        println!("{} on {device}: a cosine of {cosine:.7}", T::NAME);
        assert!(
            cosine >= least_cosine && (length - 1.0).abs() < 1e-5,
            "{cosine}, at a length of {length}"
        );
    }
    let refusal =
        |encoder: &mut Encoder<T>, ids| encoder.encode(&stream, &[ids]).unwrap_err().to_string();
    assert!(
        refusal(&mut encoder, vec![0; longest + 1]).contains(&format!("the limit is {longest}"))
    );
    assert!(refusal(&mut encoder, vec![30522]).contains("the token 30522"));
    Ok(())
}

#[test]
fn f32_on_the_cpu_matches_transformers() -> Result<()> {
    matches_transformers::<f32>(Device::open("cpu")?, 0.9999)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_f16_matches_transformers() -> Result<()> {
    let device = Device::best()?;
    assert_ne!(device.info().platform, tilekit::Platform::Cpu);
    matches_transformers::<f16>(device, 0.999)
}

fn program(arguments: &[&Path]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_encoder"));
    command.args(
        env::var_os("ENCODER_MODEL").into_iter().flat_map(|folder| ["--model".into(), folder]),
    );
    let output = command.args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_program_reads_a_file_from_windows_and_finds_the_like_sentences() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("mes phrases é.txt");
    fs::write(&file, "\u{feff}A dog barks.\r\nThe puppy is barking.\r\n\r\nTaxes are due.\r\n")?;
    let (passed, text) = program(&["--file".as_ref(), &file]);
    let row = text.lines().find_map(|line| line.strip_suffix("  A dog barks."));
    let row =
        Vec::from_iter(row.expect(&text).split_whitespace().map(|it| it.parse::<f32>().unwrap()));
    assert!(passed && row.len() == 3 && row[0] == 1.0 && row[1] > 0.6 && row[2] < 0.2, "{text}");
    Ok(())
}

#[test]
fn a_folder_with_no_model_or_another_kind_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (passed, text) = program(&["--model".as_ref(), folder.path()]);
    assert!(!passed && text.contains("config.json"), "{text}");
    fs::write(folder.path().join("config.json"), r#"{"hidden_act": "relu"}"#)?;
    let (passed, text) = program(&["--model".as_ref(), folder.path()]);
    assert!(!passed && text.contains(r#"`hidden_act` is "relu""#), "{text}");
    Ok(())
}
