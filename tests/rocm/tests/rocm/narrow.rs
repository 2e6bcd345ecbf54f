//! The 8-bit matrix instructions, on each target that has them.

use built_units::Entry;
use rayon::prelude::*;

use crate::cuda_images::{Listings, by_entry, stack_bytes};
use crate::images::Image;
use crate::{code_objects, cuda_images};

const INPUTS: [&str; 3] = ["i8", "e4m3", "e5m2"];

/// For each of `INPUTS`. Where the unit lacks a type, it is the 16-bit instruction.
fn expected(arch: &str, is_specialized: bool) -> Option<[&'static str; 3]> {
    Some(match arch {
        "sm_90a" if is_specialized => ["IGMMA.64x", "x32.F32.E4M3.E4M3", "x32.F32.E5M2.E5M2"],
        "sm_80" => ["IMMA.16832.S8.S8", "HMMA.16816.F32", "HMMA.16816.F32"],
        "sm_89" | "sm_120" => {
            ["IMMA.16832.S8.S8", "QMMA.16832.F32.E4M3.E4M3", "QMMA.16832.F32.E5M2.E5M2"]
        }
        "gfx90a" => ["mfma_i32_16x16x16i8", "mfma_f32_16x16x16f16", "mfma_f32_16x16x16bf16"],
        "gfx942" => ["mfma_i32_16x16x32_i8", "16x16x32_fp8_fp8", "mfma_f32_16x16x16_bf16"],
        "gfx950" => ["mfma_i32_16x16x32_i8", "16x16x32_fp8_fp8", "16x16x32_bf8_bf8"],
        "gfx1100" => ["wmma_i32_16x16x16_iu8", "wmma_f32_16x16x16_f16", "wmma_f32_16x16x16_f16"],
        "gfx1200" => ["wmma_i32_16x16x16_iu8", "16x16x16_fp8_fp8", "16x16x16_bf8_bf8"],
        _ => return None,
    })
}

/// Whether it is `ScaledGemm`'s.
pub fn is_read(image: &Image) -> bool {
    image.source.is_built_in && image.source.is_of("GemmScaled-")
}

/// An entry for each of `INPUTS`, if this is such an image.
fn entries(image: &Image) -> Option<[&Entry; 3]> {
    let of = |input| {
        let name = format!("QuantLinear<{input},");
        image.entries.iter().find(|entry| entry.kernel.starts_with(&name)).unwrap()
    };
    is_read(image).then(|| INPUTS.map(of))
}

fn check(image: &Image, arch: &str, code: impl Fn(&Entry) -> String) -> Option<()> {
    for (entry, wanted) in
        entries(image)?.into_iter().zip(expected(arch, image.source.is_of("Specialized"))?)
    {
        assert!(code(entry).contains(wanted), "{} on {arch} has no {wanted}", entry.kernel);
    }
    Some(())
}

pub fn check_amd(images: &[Image]) {
    let checked = images.iter().filter_map(|image| {
        let code = |entry: &Entry| code_objects::instructions(&image.file, &entry.symbol);
        check(image, &image.arch, code).map(|()| &image.arch)
    });
    let checked = Vec::from_iter(checked);
    assert!(images.iter().all(|it| it.arch == "gfx1030" || checked.contains(&&it.arch)));
}

/// A default build has no code of sm_89's or sm_120's own, so those entries are compiled here.
pub fn check_nvidia(images: &[Image], listings: &Listings) {
    let checked = images.iter().filter_map(|image| {
        check(image, &image.arch, |entry| listings[&*image.file][&entry.symbol].clone())
    });
    assert_eq!(checked.count(), 2);
    let image = images.iter().find(|it| it.arch == "sm_80" && entries(it).is_some()).unwrap();
    let is_kept =
        |entry: &Entry| entries(image).unwrap().iter().any(|it| it.symbol == entry.symbol);
    cuda_images::compilers("89,120").par_iter().for_each(|compiler| {
        let own = image.source.compile(&**compiler, &image.source.unit.with(is_kept));
        let (sass, arch) = (by_entry(&own.file, "-sass"), compiler.arch());
        check(&own, arch, |entry| sass[&entry.symbol].clone()).unwrap();
        let resources = by_entry(&own.file, "-res-usage");
        assert!(resources.values().all(|it| stack_bytes(it) == 0), "it spills on {arch}");
    });
}
