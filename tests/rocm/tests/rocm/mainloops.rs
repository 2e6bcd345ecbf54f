//! The mainloops of the tile layer's GEMM and attention, for the cards that cannot be timed.

use std::fs;

use built_units::Entry;
use rayon::prelude::*;
use tilekit_compile::Compiler;

use crate::cuda_images::Listings;
use crate::images::{self, Image, Source};
use crate::process::output_of;
use crate::{code_objects, cuda_images, installed};

/// The kernels whose mainloops are read. The last two are from sm_80 on.
const PORTABLE: [&str; 6] =
    ["MatmulTiles", "FlashTiles", "GemmTiles", "ServingTiles", "Sm80Tiles", "GemmWideTiles"];

/// The workspace's own image if it has one. Else it is of a sample, and of each mainloop that is read.
pub fn image(source: &'static Source, compiler: &dyn Compiler) -> Option<Image> {
    // Its registers are the tightest, and depend on the type and the width at once.
    let is_whole = source.is_built_in && source.is_of("ServingTiles");
    let is_read = |entry: &Entry| {
        compiler.arch() != "sm_75"
            && (is_whole || PORTABLE.iter().any(|it| source.product_type(entry, it).is_some()))
    };
    let part = source.unit.with(|entry| source.sample.entries.contains(entry) || is_read(entry));
    source
        .built(compiler.arch())
        .or_else(|| (!source.is_covered()).then(|| source.compile(compiler, &part)))
}

/// An instruction's address and text, and where it branches to.
pub type Instruction<'a> = (u64, &'a str, Option<u64>);

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

/// The text of the innermost loop that has the matrix instruction.
fn mainloop(code: &[Instruction<'_>], matrix: &str, place: &str) -> String {
    let loops =
        || code.iter().filter_map(|&(end, _, start)| Some((start.filter(|&it| it <= end)?, end)));
    let lines = |(start, end): (u64, u64)| {
        code.iter().filter(move |it| (start..=end).contains(&it.0)).map(|it| it.1)
    };
    let shortest = (loops().filter(|&it| lines(it).any(|line| line.contains(matrix))))
        .min_by_key(|(start, end)| end - start);
    let (head, _) = shortest.unwrap_or_else(|| panic!("{place} has no loop with {matrix}"));
    // clang closes one loop with several branches, some of them to the word before its head.
    let whole = loops().filter(|it| it.0 == head || it.0 + 4 == head).max_by_key(|it| it.1);
    lines(whole.unwrap()).collect()
}

fn check_mainloop(code: &[Instruction<'_>], matrix: &str, wanted: &[&str], place: &str) {
    let text = mainloop(code, matrix, place);
    for name in wanted {
        assert!(text.contains(name), "the mainloop of {place} has no {name}");
    }
}

pub fn nvidia_code(sass: &str) -> Vec<Instruction<'_>> {
    Vec::from_iter(sass.lines().filter_map(|line| {
        let (address, rest) = line.split_once("/*")?.1.split_once("*/")?;
        let text = rest.split_once(';')?.0;
        let target = text.split_once("BRA").and_then(|(_, to)| hexadecimal(&to[to.find("0x")?..]));
        Some((hexadecimal(address)?, text, target))
    }))
}

/// Where ptxas doubts that a warp is converged, it moves each of wgmma's descriptors to uniform
/// registers just before its use, which costs attention a tenth of its speed. The examples move
/// A's in any case, as it depends on the thread's index.
pub fn check_hopper(images: &[Image], listings: &Listings) {
    for kernel in ["GemmFitted", "HopperTiles"] {
        let is_specialized = |it: &Image| it.source.is_of("Specialized");
        let own =
            Vec::from_iter(images::products(images, kernel).filter(|it| is_specialized(it.0)));
        assert!(!own.is_empty(), "{kernel} has no code for sm_90a");
        for (image, entry, _) in own {
            let sass = &listings[&*image.file];
            let text = mainloop(&nvidia_code(&sass[&entry.symbol]), "HGMMA", &entry.kernel);
            // That one has no registers for its queries, whose 4 descriptors have 2 words each.
            let of_a = if entry.kernel.ends_with(", 64, 256>") { 4 * 2 } else { 0 };
            let moves = text.matches("R2UR").count();
            assert!(moves <= of_a, "the mainloop of {} has {moves} R2UR", entry.kernel);
        }
    }
}

/// Those of the examples and of the built-in ops, for 16-bit inputs.
fn entries<'a>(images: &'a [Image], arch: &str) -> Vec<(&'a Image, &'a Entry)> {
    let is_portable = |it: &Image| it.arch == arch && it.source.is_of("Multistage");
    let (mut found, from_sm80) = (Vec::new(), &PORTABLE[4..]);
    for kernel in PORTABLE {
        let before = found.len();
        let own = images::products(images, kernel).filter(|it| is_portable(it.0));
        found.extend(own.map(|(image, entry, _)| (image, entry)));
        let is_built = !from_sm80.contains(&kernel) || arch.starts_with("sm_");
        assert_eq!(found.len() > before, is_built, "{kernel} on {arch}");
    }
    found
}

/// sm_120 runs what its driver makes of sm_80's PTX. The launch bounds keep the registers to what two
/// blocks leave, and the pipeline asserts the shared memory, so no spill means that both fit.
pub fn check_nvidia(images: &[Image], listings: &Listings) {
    entries(images, "sm_80").par_chunk_by(|a, b| *a.0.file == *b.0.file).for_each(|entries| {
        let (image, folder) = (&*entries[0].0.file, tempfile::tempdir().unwrap());
        let [ptx, cubin] = ["image.ptx", "image.cubin"].map(|name| folder.path().join(name));
        let listing = output_of(installed::cuda("cuobjdump").arg("-ptx").arg(image));
        let text = listing[listing.find(".version").unwrap()..].split("Fatbin").next();
        fs::write(&ptx, text.unwrap()).unwrap();
        output_of(installed::cuda("ptxas").args(["-arch=sm_120", "-o"]).args([&cubin, &ptx]));
        let later = cuda_images::by_entry(&cubin, "-sass");
        for (arch, file, sass) in [("sm_80", image, &listings[image]), ("sm_120", &cubin, &later)] {
            let resources = cuda_images::by_entry(file, "-res-usage");
            for (_, entry) in entries {
                let place = format!("{} on {arch}", entry.kernel);
                assert_eq!(
                    cuda_images::stack_bytes(&resources[&entry.symbol]),
                    0,
                    "{place} spills"
                );
                // ptxas may add a hint to prefetch.
                let sass = sass[&entry.symbol].replace(".LTC128B", "");
                let wanted = ["LDSM.16.M88.4", "LDGSTS.E.BYPASS.128"];
                check_mainloop(&nvidia_code(&sass), "HMMA.16816.F32", &wanted, &place);
            }
        }
    });
}

/// With at most 256 registers a lane, two waves share each SIMD.
pub fn check_amd(images: &[Image]) {
    for (arch, matrix, wanted) in [
        ("gfx942", "v_mfma_f32_16x16x16", ["global_load_dwordx4", "ds_write_b128", "_b64"]),
        ("gfx1100", "v_wmma_f32_16x16x16", ["global_load_b128", "ds_store_b128", "ds_load_b128"]),
    ] {
        for (image, entry) in entries(images, arch) {
            let place = format!("{} on {arch}", entry.kernel);
            let kernels = code_objects::metadata(&image.file, arch);
            let fields = kernels.iter().find(|it| it["name"].contains(&entry.symbol)).unwrap();
            assert_eq!(code_objects::spill(fields), None, "{place}");
            assert!(fields["vgpr_count"][0].parse::<u32>().unwrap() <= 256, "{place}");
            let listing = code_objects::instructions(&image.file, &entry.symbol);
            let mut start = None;
            let code = Vec::from_iter(listing.lines().filter_map(|line| {
                let (text, comment) = line.split_once("//")?;
                let address = hexadecimal(comment.split_once(':')?.0)?;
                let target = comment
                    .split_once('+')
                    .and_then(|(_, to)| hexadecimal(to.trim_end_matches('>')));
                Some((address - *start.get_or_insert(address), text, target))
            }));
            check_mainloop(&code, matrix, &wanted, &place);
        }
    }
}

#[test]
#[should_panic(expected = "has no LDSM")]
fn an_instruction_outside_the_mainloop_does_not_count() {
    let code = [(0, "LDSM", None), (16, "HMMA", None), (32, "BRA", Some(16)), (48, "BRA", Some(0))];
    check_mainloop(&code, "HMMA", &["LDSM"], "a probe");
}
