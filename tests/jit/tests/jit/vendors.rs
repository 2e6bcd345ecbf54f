//! NVRTC and hipRTC, which compile without a card.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tilekit::jit::{Module, Source};
use tilekit::prelude::*;

use crate::harness::{assert_says, in_child, with_compilations};
use crate::{launches, sources};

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

/// Every unit that tilekit's build compiled for `arch`, as the binary embeds it.
fn built_in_ops_compile(arch: &str) -> Result<()> {
    let built = Path::new(env!("TILEKIT_OUTLINE")).parent().unwrap();
    let listing = fs::read_to_string(built.join("entries.tsv")).unwrap();
    let suffix = format!(".{arch}.image\t");
    let mut stems: Vec<_> = listing.lines().filter_map(|row| row.split_once(&suffix)).collect();
    stems.dedup_by_key(|(stem, _)| *stem);
    assert!(!stems.is_empty(), "this test needs a build for {arch}");
    for (stem, _) in stems {
        let source = Source::from_file(built.join(format!("{stem}.cpp")))?;
        source.include_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).compile_for(arch)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs nvcc and NVRTC"]
fn tool_nvrtc_compiles_every_built_in_op() {
    in_child(|_| {}, || built_in_ops_compile("sm_90a"));
}

#[test]
#[ignore = "needs hipcc and hipRTC"]
fn tool_hiprtc_compiles_every_built_in_op() {
    in_child(with_hiprtc, || built_in_ops_compile("gfx942"));
}
