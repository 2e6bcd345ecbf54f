//! Trained models against PyTorch, and the program.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use checkpoint::Source;
use classifier::pretrained::{Checkpoint, RESNET18};
use image::{ImageFormat, Rgba, RgbaImage};
use tilekit::Device;

#[test]
fn logits_in_f32_are_pytorchs() -> Result<()> {
    let stream = Device::open("cpu")?.stream()?;
    for name in [RESNET18, "timm/resnet50.a1_in1k"] {
        let model = Checkpoint::open(name.as_ref())?.load::<f32>(&stream)?;
        common::assert_is_pytorchs(&stream, name, &model, [224, 224], 1e-4)?;
    }
    Ok(())
}

#[test]
fn a_picture_is_its_middle_on_white() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let colour = |x, _| Rgba([0, 0, 0, if (10..30).contains(&x) { 0 } else { 255 }]);
    RgbaImage::from_fn(40, 20, colour).save_with_format(&file, ImageFormat::Png)?;
    let levels = Checkpoint::open(RESNET18.as_ref())?.preparation.read(file.path())?;
    assert_eq!(
        levels,
        [(1.0 - 0.485) / 0.229, (1.0 - 0.456) / 0.224, (1.0 - 0.406) / 0.225].repeat(224 * 224)
    );
    Ok(())
}

fn run(model: &Path, picture: &Path) -> Result<String> {
    let output = Command::new(env!("CARGO_BIN_EXE_classifier"))
        .args(["--top", "1", "--model"])
        .args([model, picture])
        .output()?;
    Ok(String::from_utf8(if output.status.success() { output.stdout } else { output.stderr })?)
}

#[test]
fn the_program_names_a_drawing_from_the_hub_and_from_a_folder() -> Result<()> {
    let folder = tempfile::Builder::new().prefix("mon modèle").tempdir()?;
    let (folder, drawing) = (folder.path(), folder.path().join("a drawing.png"));
    let colour =
        |x: u32, y: u32| Rgba(if x % 16 < 3 || y % 16 < 3 { [0, 0, 0, 255] } else { [255; 4] });
    RgbaImage::from_fn(300, 240, colour).save(&drawing)?;
    let said = run(RESNET18.as_ref(), &drawing)?;
    assert!(said.ends_with("%  window screen\n"), "{said}");

    for name in ["config.json", "model.safetensors"] {
        fs::copy(Source::Hub(RESNET18.into()).file(name)?, folder.join(name))?;
    }
    let labels = String::from_iter((0..1000).map(|class| format!("n° {class}\r\n")));
    fs::write(folder.join("labels.txt"), format!("\u{feff}{labels}"))?;
    assert_eq!(run(folder, &drawing)?, said.replace("window screen", "n° 904"));
    let said = run(folder, &folder.join("labels.txt"))?;
    assert!(said.contains("cannot read") && said.contains("labels.txt"), "{said}");
    Ok(())
}

#[test]
fn a_cached_model_needs_no_network() -> Result<()> {
    Checkpoint::open(RESNET18.as_ref())?.labels()?;
    Source::Hub(RESNET18.into()).file("model.safetensors")?;
    let file = tempfile::NamedTempFile::new()?;
    RgbaImage::new(8, 8).save_with_format(&file, ImageFormat::Png)?;
    let closed = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut program = Command::new(env!("CARGO_BIN_EXE_classifier"));
    let output =
        program.arg(file.path()).env("HF_ENDPOINT", format!("http://{closed}")).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    // Nor does a file that the cache knows to be absent.
    let (cache, commit) = (tempfile::tempdir()?, "0".repeat(40));
    for name in ["refs/main".into(), format!(".no_exist/{commit}/config.json")] {
        let path = cache.path().join("models--a--b").join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, &commit)?;
    }
    let output = program.args(["--model", "a/b"]).env("HF_HUB_CACHE", cache.path()).output()?;
    assert!(String::from_utf8(output.stderr)?.contains("a/b has no config.json"));
    Ok(())
}
