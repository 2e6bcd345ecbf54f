//! Every kernel of the workspace as AMD code, read with LLVM's tools.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use built_units::{BuiltUnit, Entry};
use rayon::prelude::*;
use tempfile::NamedTempFile;
use tilekit_compile::{Compiler, hip};

use crate::images::{self, Image, Source, for_each_target, settings};
use crate::process::output_of;
use crate::{installed, workspace};

const PRODUCTS: [&str; 2] = ["GemmTiles", "ServingTiles"];

type Fields = BTreeMap<String, Vec<String>>;

/// Each kernel's metadata: for every key, its values in order. The arguments' come first.
pub fn metadata(file: &Path, arch: &str) -> Vec<Fields> {
    let notes = output_of(installed::llvm("llvm-readelf").arg("--notes").arg(file));
    let is_target = |line: &str| line.contains("amdhsa.target") && line.ends_with(arch);
    assert!(notes.lines().any(is_target), "{notes}");
    let fields = |kernel: &str| {
        let mut fields = Fields::new();
        for (key, value) in kernel.lines().filter_map(|line| line.split_once(':')) {
            let key = key.trim_start_matches([' ', '-', '.']);
            fields.entry(key.into()).or_default().push(value.trim().into());
        }
        fields
    };
    notes.split("\n  - .").skip(1).map(fields).collect()
}

/// The first sign that a kernel has outgrown its registers.
pub fn spill(kernel: &Fields) -> Option<String> {
    let keys = ["vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size"];
    let key = keys.into_iter().find(|&key| kernel[key][0] != "0")?;
    Some(format!("{key} is {}", kernel[key][0]))
}

fn check_metadata(image: &Image) {
    let kernels = metadata(&image.file, &image.arch);
    assert_eq!(kernels.len(), image.entries.len(), "{}", image.source.unit.stem);
    for entry in &image.entries {
        let place = format!("{} on {}", entry.kernel, image.arch);
        let fields = kernels.iter().find(|fields| fields["name"].contains(&entry.symbol));
        let fields = fields.unwrap_or_else(|| panic!("{place} has no `{}`", entry.symbol));
        let number = |key: &str| fields[key][0].parse::<u64>().unwrap();
        let explicit = fields["value_kind"].iter().filter(|kind| !kind.starts_with("hidden"));
        assert_eq!(explicit.collect::<Vec<_>>(), ["by_value"], "{place}");
        assert_eq!((number("offset"), number("size")), (0, entry.args_bytes), "{place}");
        // A pipeline's C++ states its own.
        if entry.max_threads > 0 {
            assert_eq!(number("max_flat_workgroup_size"), entry.max_threads, "{place}");
        }
        let wave_size = if image.arch.starts_with("gfx9") { 64 } else { 32 };
        assert_eq!(number("wavefront_size"), wave_size, "{place}");
        if image.source.is_built_in {
            assert_eq!(spill(fields), None, "{place}");
        }
    }
}

pub fn instructions(file: &Path, symbol: &str) -> String {
    let only = format!("--disassemble-symbols={symbol}");
    output_of(installed::llvm("llvm-objdump").arg(only).arg(file))
}

fn check_wide_accesses(image: &Image) {
    let is_the_add =
        |entry: &&Entry| image.source.is_built_in && entry.kernel.starts_with("VectorAdd<");
    for entry in image.entries.iter().filter(is_the_add) {
        let code = instructions(&image.file, &entry.symbol);
        let count = |access| -> usize {
            let names = ["dwordx4", "b128"].map(|width| format!("global_{access}_{width}"));
            names.iter().map(|name| code.matches(name).count()).sum()
        };
        let (loads, stores, arch) = (count("load"), count("store"), &image.arch);
        assert!(loads >= 2 && stores >= 1, "{} on {arch}: {loads} and {stores}", entry.kernel);
    }
}

fn check_matrix_instructions(images: &[Image]) {
    let products = PRODUCTS.map(|kernel| Vec::from_iter(images::products(images, kernel)));
    assert!(products.iter().all(|found| !found.is_empty()));
    for (image, entry, element) in products.concat() {
        let instruction = match &image.arch[..5] {
            "gfx10" => continue,
            "gfx11" | "gfx12" => "v_wmma_f32_16x16x16",
            _ => "v_mfma_f32_16x16x16",
        };
        let code = instructions(&image.file, &entry.symbol);
        let names = [format!("{instruction}_{element}"), format!("{instruction}{element}")];
        assert!(names.iter().any(|name| code.contains(name)), "{} on {}", entry.kernel, image.arch);
    }
}

fn compilers(program: &Path, archs: &str) -> Vec<Box<dyn Compiler>> {
    let libraries = std::env::var_os("HIP_DEVICE_LIB_PATH").unwrap_or_default();
    let all = [
        ("HIPCC", program.as_os_str()),
        ("TILEKIT_ROCM_ARCHS", archs.as_ref()),
        ("HIP_DEVICE_LIB_PATH", &libraries),
    ];
    hip::select(&settings(&all)).unwrap().0
}

/// Of its sample; but all of that for the products whose matrix instructions are read.
fn quarter(source: &Source, turn: usize) -> BuiltUnit {
    let is_read = |entry: &Entry| {
        source.is_of("GemmScaled-")
            || PRODUCTS.iter().any(|it| source.product_type(entry, it).is_some())
    };
    let own = source.sample.quarter(turn).entries;
    source.sample.emitting(|entry| own.contains(entry) || is_read(entry))
}

fn check_all(images: &[Image], archs: &str) {
    let built: BTreeSet<_> = images.iter().map(|image| &*image.arch).collect();
    assert_eq!(built, archs.split(',').collect());
    images.par_iter().for_each(check_metadata);
    images.par_iter().for_each(check_wide_accesses);
    check_matrix_instructions(images);
    crate::narrow::check_amd(images);
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn tool_clang_builds_each_unit_for_both_wave_sizes() {
    let archs = "gfx942,gfx1100";
    let images = for_each_target(&compilers(&installed::clang(), archs), crate::mainloops::image);
    check_all(&images, archs);
    crate::mainloops::check_amd(&images);
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn tool_clang_builds_the_products_and_the_atomic_ops_for_the_other_four_targets() {
    let archs = "gfx90a,gfx950,gfx1030,gfx1200";
    let differs = |it: &Source| {
        let names = ["Multistage", "PackWeights", "Strips", "Scatter"];
        it.is_built_in && names.iter().any(|name| it.is_of(name))
    };
    let images = for_each_target(&compilers(&installed::clang(), archs), |source, compiler| {
        let turn = archs.split(',').position(|it| it == compiler.arch()).unwrap();
        let sample = || differs(source).then(|| source.compile(compiler, &quarter(source, turn)));
        source.built(compiler.arch()).or_else(sample)
    });
    check_all(&images, archs);
}

#[test]
#[ignore = "needs hipcc"]
fn tool_hipcc_builds_each_unit_for_gfx90a_as_rust_describes_it() {
    let images = for_each_target(&compilers(&installed::hipcc(), "gfx90a"), |source, compiler| {
        (!source.is_covered()).then(|| source.compile(compiler, &quarter(source, 3)))
    });
    check_all(&images, "gfx90a");
}

/// Compiles a functor's body into an entry named `probe`, as a build would.
pub fn compile(compiler: &Path, arch: &str, max_threads: u32, body: &str) -> NamedTempFile {
    let unit = workspace::unit(&format!(
        "#include <tilekit/mma.hpp>
         using Data = void*;
         struct Probe {{ __device__ void operator()(Data data) const {{ {body} }} }};
         TILEKIT_DETAIL_ENTRY(probe, {max_threads}, 1, Probe, Data)"
    ));
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, unit.compile(&*compilers(compiler, arch)[0]).unwrap().image).unwrap();
    file
}

#[test]
#[ignore = "needs clang"]
fn tool_launch_bounds_decide_whether_a_kernel_spills() {
    let spills = |max_threads| {
        let file = compile(&installed::clang(), "gfx90a", max_threads, workspace::HOLDS_200_FLOATS);
        spill(&metadata(file.path(), "gfx90a")[0]).is_some()
    };
    assert_eq!([spills(256), spills(1024)], [false, true]);
}

#[test]
#[ignore = "needs clang and hipcc"]
fn tool_f16_arithmetic_is_rounded_at_each_step() {
    for compiler in [installed::clang(), installed::hipcc()] {
        let body = "f16* x = static_cast<f16*>(data); x[0] = (x[0] * x[1] + x[2]) / x[3];";
        let code = instructions(compile(&compiler, "gfx90a", 64, body).path(), "probe");
        assert_eq!(code.matches("v_cvt_f16_f32").count(), 3, "{code}");
        assert!(code.contains("v_div_fixup_f32"), "{code}");
    }
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn tool_expm1_and_log1p_of_minus_zero_fold_to_minus_zero() {
    for call in ["expm1f(-0.0f)", "float(expm1(-0.0))", "float(log1p(-0.0))"] {
        let body =
            format!("*static_cast<int*>(data) = __float_as_int({call}) < 0 ? 0x1234 : 0x4321;");
        let code = instructions(compile(&installed::clang(), "gfx90a", 64, &body).path(), "probe");
        assert!(code.contains("0x1234") && !code.contains("0x4321"), "{call}: {code}");
    }
}
