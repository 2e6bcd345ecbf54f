//! One source and one binary for both vendors.

use rocm_tests::Blend;
use tilekit::__private::Compiled;
use tilekit::prelude::*;

use crate::workspace;

#[test]
fn only_the_platform_layer_and_the_stand_ins_name_a_vendor_or_hold_assembly() {
    let is_vendors = |word: &str| {
        let prefixes = "TILEKIT_PLATFORM_ __CUDA __NVCC __HIP __AMD __GFX __gfx __builtin_amdgcn";
        ["asm", "__asm__"].contains(&word) || prefixes.split(' ').any(|it| word.starts_with(it))
    };
    let mut in_the_platform_layer = 0;
    for (file, lines) in workspace::code_under(&["device"], "hpp") {
        let words =
            lines.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let found: Vec<_> = words.filter(|word| is_vendors(word)).collect();
        let is_in = |folder| {
            file.starts_with(workspace::root().join("device/include/tilekit").join(folder))
        };
        if is_in("platform") || is_in("compat") {
            in_the_platform_layer += found.len();
        } else {
            assert!(found.is_empty(), "{} has {found:?}", file.display());
        }
    }
    assert_ne!(in_the_platform_layer, 0);
}

#[test]
#[ignore = "needs nvcc and an AMD compiler"]
fn tool_one_binary_holds_code_for_both_vendors_and_the_cpu() {
    let images = Blend::instance().unwrap().program.images;
    for platform in [Platform::Cuda, Platform::Rocm, Platform::Cpu] {
        let is_held = images.iter().any(|it| it.platform == platform && !it.bytes.is_empty());
        assert!(is_held, "no {platform} code");
    }
}
