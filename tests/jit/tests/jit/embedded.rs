//! Kernels of the build, compiled again from the source that the binary carries.

use std::process::Command;

use jit_tests::{Offset, OffsetArgs};
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::{assert_says, device, in_child, with_compilations};

fn from_source(child: &mut Command) {
    child.env("TILEKIT_FROM_SOURCE", "1").current_dir("/");
}

#[test]
fn a_users_kernel_and_a_built_in_op_run_from_their_embedded_source() {
    in_child(from_source, || {
        let (mut x, mut sum) = ([1, 2], [0; 2]);
        let ((), compilations) = with_compilations(|| {
            Offset::run(OffsetArgs { x: (&mut x).into() })?;
            Offset::run(OffsetArgs { x: (&mut x).into() })?;
            VectorAdd::run(VectorAddArgs::new(&x, &[10, 20], &mut sum))
        })?;
        let step = if device().info().platform == Platform::Cpu { 7 } else { 8 };
        assert_eq!((sum, compilations), ([11 + 2 * step, 22 + 2 * step], 2));
        Ok(())
    });
}

#[test]
fn a_kernel_that_has_an_image_needs_no_compiler() {
    let no_compiler = |child: &mut Command| {
        child.env("CXX", "no-such-c++").env_remove("TILEKIT_FROM_SOURCE");
    };
    in_child(no_compiler, || {
        let mut x = [1];
        Offset::run_on(&Device::open("cpu")?, OffsetArgs { x: (&mut x).into() })?;
        assert_eq!(x, [8]);
        Ok(())
    });
}

#[test]
fn without_a_compiler_the_error_says_so() {
    let no_compiler = |child: &mut Command| {
        from_source(
            child.env("CXX", "no-such-c++").env("TILEKIT_NVRTC", "").env("TILEKIT_HIPRTC", ""),
        );
    };
    in_child(no_compiler, || {
        let cause = if device().info().platform == Platform::Cpu { "set CXX" } else { "is empty" };
        assert_says(Offset::run(OffsetArgs { x: (&mut [1]).into() }), &[cause]);
        Ok(())
    });
}
