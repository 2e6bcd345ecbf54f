//! NVRTC and hipRTC, which compile without a card.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use built_units::BuiltUnit;
use rayon::prelude::*;
use tilekit::jit::{Module, Source};
use tilekit::prelude::*;

use crate::harness::{STORE, assert_says, in_child, with_compilations};
use crate::steering::{in_new_folder, write};
use crate::{launches, plain, sources, types};

/// NVRTC is found beside `NVCC`.
fn with_hiprtc(child: &mut Command) {
    if let Some(folder) = env::var_os("TILEKIT_TEST_HIP6_LIB") {
        child.env("TILEKIT_HIPRTC", Path::new(&folder).join("libhiprtc.so.6"));
    }
}

fn holds(image: &[u8], text: &str) -> bool {
    image.windows(text.len()).any(|window| window == text.as_bytes())
}

fn compiles_like_the_host(arch: &str, platform: &str, place_of_mistake: &str) -> Result<()> {
    let (image, compilations) = with_compilations(|| launches::source().compile_for(arch))?;
    assert_eq!(compilations, 1);
    assert_eq!(with_compilations(|| launches::source().compile_for(arch))?, (image.clone(), 0));
    assert!(holds(&image, "mirror") && holds(&image, "tilekit_functor_1"));

    let typed = types::source().compile_for(arch)?;
    assert!(holds(&typed, "tilekit_signature_vectors") && holds(&typed, "&(:f4f4f4f4)\n"));

    let instance = plain::source().function("geometry::weigh<half, 2>").compile_for(arch)?;
    assert!(holds(&instance, "_ZN8geometry5weighI6__halfLi2E") && holds(&instance, "weights"));
    assert!(holds(&plain::idioms().compile_for(arch)?, "idioms"));
    for (text, way_out) in &plain::UNPORTABLE[..if platform == "CUDA" { 1 } else { 4 }] {
        assert_says(Source::new("own.cu", *text).compile_for(arch), &["own.cu", way_out]);
    }

    let cpu = Device::open("cpu")?;
    let load = |image| unsafe { Module::from_image(&cpu, "image", image) };
    assert_says(load(&image), &[&format!("it is {platform} code")]);
    for len in (4..image.len()).step_by(61).chain([image.len() - 1]) {
        assert_says(load(&image[..len]), &["cut short"]);
    }

    assert_says(sources::mistaken().compile_for(arch), &[place_of_mistake, "undeclared"]);
    let root = tempfile::tempdir().unwrap();
    let source = sources::saved_on_windows(root.path())?;
    let before = source.compile_for(arch)?;
    fs::write(root.path().join("a b é黄/beside.h"), "#define VALUE 5").unwrap();
    assert_ne!(source.compile_for(arch)?, before);
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn tool_nvrtc_makes_cubins_and_ptx() {
    in_child(
        |_| {},
        || {
            compiles_like_the_host("sm_90a", "CUDA", "my é.cu(3)")?;
            let ptx = launches::source().compile_for("compute_90")?;
            let ptx = String::from_utf8_lossy(&ptx);
            for entry in ptx.split(".entry ").skip(1) {
                let is_generated = entry.starts_with("tilekit_functor");
                assert_eq!(entry.contains("griddepcontrol.wait"), is_generated, "{entry}");
            }
            assert_eq!(ptx.matches("griddepcontrol.wait").count(), 2);

            let empty = Source::new("empty.cu", "");
            assert!(holds(&empty.compile_for("sm_990a")?, ".target sm_1"), "a later card gets PTX");
            assert_says(empty.compile_for("sm_35"), &["cannot compile for sm_35", "75, 80"]);
            assert_says(
                empty.flag(Platform::Cuda, "--no-such").compile_for("sm_80"),
                &["--no-such"],
            );
            Ok(())
        },
    );
}

#[test]
#[ignore = "needs hipRTC"]
fn tool_hiprtc_makes_code_objects_and_refuses_a_card_that_would_crash_it() {
    in_child(with_hiprtc, || {
        compiles_like_the_host("gfx942", "ROCm", "my é.cu:3:")?;
        assert!(holds(&launches::source().compile_for("gfx1100")?, "amdhsa--gfx1100"));
        assert_says(launches::source().compile_for("gfx9999"), &["for gfx9999", "gfx90a"]);
        Ok(())
    });
}

/// The flags name the folders `near` and `far`, and force `forced.h`.
fn follows_headers_behind_flags(arch: &str, platform: Platform, flags: [&str; 3]) -> Result<()> {
    let source = Source::new("store.cu", format!("#include \"value.h\"\n{STORE}"));
    let source = flags.into_iter().fold(source, |source, flag| source.flag(platform, flag));
    write("forced.h", "#define BASE 0");
    let mut images = Vec::new();
    for (name, text) in [
        ("far/value.h", "#define VALUE BASE + 1"),
        ("far/value.h", "#define VALUE BASE + 2"),
        ("near/value.h", "#define VALUE BASE + 3"),
        ("forced.h", "#define BASE 10"),
    ] {
        write(name, text);
        let image = source.compile_for(arch)?;
        assert!(!images.contains(&image), "{name} became {text}");
        images.push(image);
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn tool_nvrtc_reads_no_header_that_the_cache_does_not_know() {
    in_new_folder(
        |_| {},
        || {
            let flags = ["-Inear", "--include-path=far", "--pre-include=forced.h"];
            follows_headers_behind_flags("sm_80", Platform::Cuda, flags)?;
            write("stray.h", "");
            let stray = Source::new("stray.cu", "#include \"stray.h\"");
            assert_says(stray.compile_for("sm_80"), &["stray.h"]);

            let plain = Source::new("plain.cu", "").flag(Platform::Cuda, "--use_fast_math");
            let compilations = || with_compilations(|| plain.compile_for("sm_80")).map(|it| it.1);
            assert_eq!((compilations()?, compilations()?), (1, 0));
            Ok(())
        },
    );
}

#[test]
#[ignore = "needs hipRTC"]
fn tool_hiprtc_reads_no_header_that_the_cache_does_not_know() {
    in_new_folder(with_hiprtc, || {
        let flags = ["-Inear", "-isystemfar", "-includeforced.h"];
        follows_headers_behind_flags("gfx942", Platform::Rocm, flags)
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn tool_nvrtc_refuses_a_serialized_wgmma_but_in_a_debug_build() -> Result<()> {
    let source = Source::new("serialized.cu", include_str!("serialized.cu"));
    let source = source.functor::<SliceMut<f32>>("Impatient");
    let parts = ["wgmma instructions of `Impatient` are serialized", "help: touch no accumulator"];
    assert_says(source.compile_for("sm_90a"), &parts);
    source.flag(Platform::Cuda, "-G").compile_for("sm_90a").map(drop)
}

/// A sample of each of tilekit's units, whose source the binary embeds.
fn built_in_ops_compile(arch: &str) -> Result<()> {
    let units = built_units::units_in(Path::new(env!("TILEKIT_OUTLINE")).parent().unwrap());
    assert!(units.iter().any(|it| it.stem.starts_with("VectorAdd") && it.is_for(arch)));
    let compile = |unit: BuiltUnit| {
        let source = Source::new(format!("{}.cpp", unit.stem), unit.text);
        source.include_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).compile_for(arch)
    };
    assert_says(compile(built_units::with_planted_error().quarter(0)), &["planted"]);
    let samples = built_units::sample(&units).into_par_iter().with_max_len(1);
    samples.filter(|it| it.is_for(arch)).try_for_each(|unit| compile(unit.quarter(0)).map(drop))
}

#[test]
#[ignore = "needs NVRTC"]
fn tool_nvrtc_compiles_every_built_in_op() {
    in_child(|_| {}, || built_in_ops_compile("sm_90a"));
}

#[test]
#[ignore = "needs hipRTC"]
fn tool_hiprtc_compiles_every_built_in_op() {
    in_child(with_hiprtc, || built_in_ops_compile("gfx942"));
}
