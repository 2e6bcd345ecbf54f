//! Images from files, whole and damaged.

use std::fs;

use tilekit::jit::{Module, Source};
use tilekit::prelude::*;

use crate::harness::{STORE, assert_says, device, stored};

/// As an editor on Windows saves it. It stores 42.
const PTX: &str = "\u{feff}.version 7.0\r\n.target sm_75\r\n.address_size 64\r\n\
    .visible .entry store(.param .u64 out) {\r\n\
    .reg .b64 %rd<3>;\r\nld.param.u64 %rd1, [out];\r\ncvta.to.global.u64 %rd2, %rd1;\r\n\
    st.global.u32 [%rd2], 42;\r\nret;\r\n}\r\n";

fn store_42() -> Source {
    Source::new("store.cu", STORE).define("VALUE", 42)
}

fn load(image: &[u8]) -> Result<Module> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my é.image");
    fs::write(&path, image).unwrap();
    unsafe { Module::load(device(), path) }
}

#[test]
fn an_image_loads_from_a_file_unless_it_is_cut_short() -> Result<()> {
    let image = store_42().compile_for(&device().info().arch)?;
    for len in (4..image.len()).step_by(97).chain([image.len() - 1]) {
        assert_says(load(&image[..len]), &["my é.image:", "cut short"]);
    }
    let module = load(&image)?;
    assert_eq!(stored(&module)?, 42);
    assert_says(module.function("other"), &["its functions are `store`"]);
    Ok(())
}

#[test]
fn a_file_that_is_no_image_for_this_device_is_refused() {
    assert_says(load(b""), &["my é.image:", "is empty"]);
    assert_says(load(STORE.as_bytes()), &["is not PTX, a cubin"]);
    assert_says(load(b"\x50\xed\x55\xba\x01\0\x10\0\xff\0\0\0\0\0\0\0"), &["fatbin", "cut short"]);
    assert_says(unsafe { Module::load(device(), "no/such.ptx") }, &["no/such.ptx: No such file"]);
    let cpu = Device::open("cpu").unwrap();
    let refused = unsafe { Module::from_image(&cpu, "store.ptx", PTX.as_bytes()) };
    assert_says(refused, &["store.ptx: it is CUDA code, which cpu"]);
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn gpu_cuda_ptx_loads_and_the_device_survives_ptx_that_does_not() -> Result<()> {
    assert_says(load(PTX.replace("7.0", "99.0").as_bytes()), &["driver refused it", "99.0"]);
    assert_says(load(&PTX.as_bytes()[..PTX.len() - 20]), &["my é.image:", "driver refused it"]);
    assert_eq!(stored(&load(PTX.as_bytes())?)?, 42);
    assert_eq!(stored(&load(&store_42().compile_for("compute_75")?)?)?, 42);
    let other = if device().info().arch == "sm_75" { "sm_80" } else { "sm_75" };
    assert_says(load(&store_42().compile_for(other)?), &["driver refused it"]);
    Ok(())
}
