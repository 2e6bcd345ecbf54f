//! Every kernel of the workspace as NVIDIA code, read with cuobjdump.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use tempfile::NamedTempFile;
use tilekit_compile::{Compiler, nvcc};

use crate::images::{self, Image, for_each_target, settings};
use crate::mainloops::nvidia_code;
use crate::process::output_of;
use crate::waits::{self, WAIT};
use crate::{installed, workspace};

/// The instructions that each kernel must have from sm_80 on.
const PRODUCTS: &[(&str, &[&str])] = &[
    ("GemmTiles", &["HMMA.16816.F32", "LDSM"]),
    ("GemmWideTiles", &["HMMA.16816.F32", "LDSM"]),
    // Where the compiler has put the products in series, none is left in flight.
    ("GemmFitted", &["HGMMA.64x256x16.F32", "UTMALDG", "WARPGROUP.DEPBAR.LE gsb0, 0x1"]),
    ("Gemv", &["LDG.E.LTC128B.128", "FFMA"]),
    ("GemmSmall", &["HMMA.16816.F32", "LDG.E.LTC128B.128"]),
    ("GemmShallow", &["HMMA.16816.F32", "STG.E.128"]),
    ("GemmFew", &["HMMA.16816.F32", "LDG.E.LTC128B.128"]),
    ("AttentionDecode", &["HMMA.16816.F32", "LDG.E.LTC128B.128"]),
    ("ServingTiles", &["HMMA.16816.F32", "LDSM.16.MT88.4"]),
    ("StagedDecode", &["HMMA.16816.F32", "LDSM.16.MT88.4", "LDGSTS.E.BYPASS.128"]),
    ("Sm80Tiles", &["HMMA.16816.F32", "LDSM.16.MT88.4"]),
    ("HopperTiles", &["HGMMA.64x", "UTMALDG", "WARPGROUP.DEPBAR.LE gsb0, 0x1"]),
];

/// What cuobjdump prints under `option`, for each entry's symbol.
pub fn by_entry(file: &Path, option: &str) -> BTreeMap<String, String> {
    let listing = output_of(installed::cuda("cuobjdump").arg(option).arg(file));
    let entry = |part: &str| {
        let (heading, body) = part.split_once('\n').unwrap();
        (heading.trim_matches([' ', ':']).to_owned(), body.to_owned())
    };
    listing.split("Function").skip(1).map(entry).collect()
}

/// Spilled registers go to the stack.
pub fn stack_bytes(resources: &str) -> u64 {
    resources.split_once("STACK:").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

/// The SASS of each entry, by its image's file. Disassembly is slow, so the checks share it.
pub type Listings<'a> = BTreeMap<&'a Path, BTreeMap<String, String>>;

/// Of the images for sm_80 and sm_90a that a check reads.
fn listings(images: &[Image]) -> Listings<'_> {
    let is_read = |image: &&Image| {
        let is_product =
            |kernel| images::products(std::slice::from_ref(*image), kernel).count() > 0;
        let mut kernels = PRODUCTS.iter().map(|it| it.0).chain(["MatmulTiles", "FlashTiles"]);
        image.arch != "sm_75" && (crate::narrow::is_read(image) || kernels.any(is_product))
    };
    images.par_iter().filter(is_read).map(|it| (&*it.file, by_entry(&it.file, "-sass"))).collect()
}

fn check_stack(image: &Image) {
    let resources = by_entry(&image.file, "-res-usage");
    for entry in &image.entries {
        let stack = stack_bytes(&resources[&entry.symbol]);
        // CUDA's sine and its kin reduce a huge argument in an array.
        let allowed = if entry.kernel.starts_with("ApplyRare<") { 40 } else { 0 };
        assert!(stack <= allowed, "{} on {} has {stack} bytes of stack", entry.kernel, image.arch);
    }
}

fn check_waits(images: &[Image]) {
    let hopper = || images.iter().filter(|it| it.arch == "sm_90a");
    let early = BTreeMap::from_iter(waits::of_each_entry(hopper().map(|it| &*it.file)));
    for entry in hopper().flat_map(|it| &it.entries) {
        assert_eq!(early[&entry.symbol], None, "{}", entry.kernel);
    }
}

fn check_matrix_instructions(images: &[Image], listings: &Listings) {
    for &(kernel, instructions) in PRODUCTS {
        let own = images::products(images, kernel).filter(|it| it.0.arch != "sm_75");
        let mut seen = BTreeSet::new();
        for (image, entry, element) in own {
            let sass = &listings[&*image.file];
            for instruction in instructions {
                let place = format!("{} on {}", entry.kernel, image.arch);
                assert!(sass[&entry.symbol].contains(instruction), "{place} has no {instruction}");
            }
            seen.insert((&image.arch, element));
        }
        let archs = if instructions[0].starts_with("HGMMA") { 1 } else { 2 };
        assert_eq!(seen.len(), 2 * archs, "{kernel} was found only as {seen:?}");
    }
}

pub fn compilers(archs: &str) -> Vec<Box<dyn Compiler>> {
    let program = installed::nvcc();
    let all = [("NVCC", program.as_os_str()), ("TILEKIT_CUDA_ARCHS", archs.as_ref())];
    nvcc::select(&settings(&all)).unwrap()
}

#[test]
#[ignore = "needs nvcc and cuobjdump"]
fn tool_every_entry_waits_before_it_touches_memory_and_no_built_in_one_spills() {
    let images = &for_each_target(&compilers("75,80,90a"), crate::mainloops::image);
    let built: BTreeSet<_> = images.iter().map(|image| &*image.arch).collect();
    assert_eq!(built, ["sm_75", "sm_80", "sm_90a"].into());
    let listings = listings(images);
    images.par_iter().filter(|it| it.source.is_built_in).for_each(check_stack);
    check_waits(images);
    check_matrix_instructions(images, &listings);
    crate::mainloops::check_nvidia(images, &listings);
    crate::mainloops::check_hopper(images, &listings);
    crate::narrow::check_nvidia(images, &listings);
}

fn compile(arch: &str, code: &str) -> NamedTempFile {
    let (compiler, image) = (compilers(arch).remove(0), NamedTempFile::new().unwrap());
    fs::write(&image, workspace::unit(code).compile(&*compiler).unwrap().image).unwrap();
    image
}

#[test]
#[ignore = "needs nvcc and cuobjdump"]
fn tool_read_only_loads_stay_below_the_wait_and_planted_faults_are_seen() {
    let code = r#"
        struct Args { const float4* x; float* y; };
        __device__ float sum(const float4* __restrict__ x) { return x[0].x + __ldg(x + threadIdx.x).w; }
        struct Eager {
          __device__ void operator()(const Args& args) const { *args.y = sum(args.x); }
        };
        TILEKIT_DETAIL_ENTRY(guarded, 256, 1, Eager, Args)

        extern "C" __global__ void early(Args args) {
          const float early = *static_cast<volatile float*>(args.y);
          asm volatile("griddepcontrol.wait;" ::: "memory");
          *args.y = early + sum(args.x);
        }
        extern "C" __global__ void never(Args) {}"#;
    let before_the_wait = |sass: &str| waits::before_the_wait(&nvidia_code(sass)).map(String::from);
    for arch in ["sm_90", "sm_100", "sm_120"] {
        let sass = by_entry(compile(arch, code).path(), "-sass");
        assert_eq!(before_the_wait(&sass["guarded"]), None, "on {arch}");
        assert!(before_the_wait(&sass["early"]).unwrap().starts_with("LDG"), "on {arch}");
        assert_eq!(before_the_wait(&sass["never"]).unwrap(), "EXIT", "on {arch}");
    }
    let branch = |to| format!("/*0000*/ @P0 BRA {to} ;\n/*0010*/ {WAIT} ;\n/*0020*/ EXIT ;");
    assert_eq!(before_the_wait(&branch("0x10")), None);
    assert_eq!(before_the_wait(&branch("0x20")).unwrap(), "@P0 BRA 0x20");

    let image = compile("sm_90a", code);
    let early = BTreeMap::from_iter(waits::of_each_entry([image.path()].into_iter()));
    assert_eq!([early["guarded"].as_deref(), early["never"].as_deref()], [None, Some("EXIT")]);
    assert!(early["early"].as_ref().unwrap().starts_with("LDG"));
}

#[test]
#[ignore = "needs nvcc and cuobjdump"]
fn tool_launch_bounds_decide_whether_a_kernel_spills() {
    let code = format!(
        "using Data = void*;
         struct Greedy {{ __device__ void operator()(Data data) const {{ {} }} }};
         TILEKIT_DETAIL_ENTRY(roomy, 256, 1, Greedy, Data)
         TILEKIT_DETAIL_ENTRY(cramped, 1024, 1, Greedy, Data)",
        workspace::HOLDS_200_FLOATS
    );
    let resources = by_entry(compile("sm_90", &code).path(), "-res-usage");
    assert_eq!(stack_bytes(&resources["roomy"]), 0);
    assert_ne!(stack_bytes(&resources["cramped"]), 0);
}
