//! A file of ordinary CUDA, at run time and ahead of time.

use jit_tests::{Point, Rotate, RotateArgs, Weigh, WeighArgs};
use tilekit::jit::{Module, Source};
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::{ONE_THREAD, assert_says, compile, device};

pub fn source() -> Source {
    Source::new("plain.cu", include_str!("../../device/plain.cu"))
}

fn weigh(module: &Module, name: &str) -> Result<f32> {
    let (points, mut out) = ([Point { x: 1.0, y: 10.0 }], [0.0]);
    module.function(name)?.run(ONE_THREAD, (Slice::from(&points), SliceMut::from(&mut out), 1))?;
    Ok(out[0])
}

#[test]
fn instances_that_are_compiled_apart_share_the_files_variables() -> Result<()> {
    let (module, stream) = (compile(&source())?, device().stream()?);
    let weights = module.variable::<f32>("weights")?;
    weights.write(&stream, &[2.0, 3.0])?;
    assert_eq!(weigh(&module, "geometry::weigh<float, 1>")?, 32.0);
    let launches = module.variable::<u32>("launches")?;
    assert_eq!(weigh(&module, "geometry::weigh<float, 3>")?, 96.0);
    weights.write(&stream, &[5.0])?;
    assert_eq!(weigh(&module, "geometry::weigh<float, 3>")?, 105.0);
    assert_eq!(weights.read(&stream)?, [5.0, 3.0, 0.0, 0.0]);
    assert_eq!(launches.read(&stream)?, [103]);

    // No event orders the read with the other stream's launch.
    module.function("geometry::note")?.launch(&device().stream()?, ONE_THREAD, (7,))?;
    let largest = module.variable::<i32>("geometry::largest")?;
    drop(module);
    assert_eq!(largest.read(&stream)?, [7]);
    Ok(())
}

#[test]
fn wrong_names_and_types_are_refused() -> Result<()> {
    let (module, stream) =
        (compile(&source().function("geometry::weigh<float,1>"))?, device().stream()?);
    assert_says(module.function("twice"), &["`twice`", "overloaded"]);
    assert_says(module.function("note"), &["`geometry::note`"]);
    assert_says(module.function("geometry::weigh<Absent, 1>"), &["Absent"]);
    assert_says(module.function("rotate>); int x; //"), &["its functions are"]);
    let weigh = module.function("geometry::weigh<float, 1>")?;
    let (points, mut out) = ([Point { x: 0.0, y: 0.0 }], [0i32]);
    let run = weigh.run(ONE_THREAD, (Slice::from(&points), SliceMut::from(&mut out), 1));
    assert_says(run, &["arguments[1]", "float*"]);
    assert_says(module.variable::<f32>("weight"), &["`weights`"]);
    assert_says(module.variable::<i32>("weights"), &["holds `float`"]);
    assert_says(
        module.variable::<f32>("weights")?.write(&stream, &[0.0; 5]),
        &["5 elements", "has 4"],
    );
    Ok(())
}

#[test]
fn a_whole_cooperative_grid_meets_and_a_larger_one_is_refused() -> Result<()> {
    for device in devices() {
        let (module, stream) = (unsafe { Module::compile(device, &source()) }?, device.stream()?);
        let (rotate, block) = (module.function("rotate")?, Dim3::x(64));
        let most = rotate.max_cooperative_blocks(block, 0)?;
        let mut expected = Vec::from_iter(0..64 * most);
        let mut x = stream.upload(&expected)?;
        let plan = |blocks| Plan::new(Dim3::x(blocks), block).cooperative();
        rotate.launch(&stream, plan(most), (&mut x, 3))?;
        let graph = stream.capture(|stream| rotate.launch(stream, plan(most), (&mut x, 1)))?;
        stream.replay(&graph)?;
        expected.rotate_left(4 * 64);
        assert_eq!(stream.download(&x)?, expected, "on {device}");
        assert_says(
            rotate.launch(&stream, plan(most + 1), (&mut x, 1)),
            &[&format!("at most {most} ")],
        );
        if device.info().checked {
            let run = rotate.run(Plan::new(Dim3::x(2), block), (&mut x, 1));
            assert_says(run, &["not cooperative", "plain.cu:"]);
        }
    }
    Ok(())
}

#[test]
fn the_same_file_is_built_ahead_of_time() -> Result<()> {
    for device in devices() {
        unsafe { Weigh::variable::<f32>(device, "weights") }?
            .write(&device.stream()?, &[1.0, -4.0])?;
    }
    Property::new().cases(8).check(lengths(0..=600), |case, len| {
        let points = case.input::<Point>("points", packed([len]), Values::integers(-50..=50));
        let out = case.output::<f16>("out", packed([len]), |at| {
            f16::from_f32(2.0 * points[at].x - 8.0 * points[at].y)
        });
        case.launch::<Weigh>(|on| WeighArgs {
            points: on.slice(&points),
            out: on.slice_mut(&out),
            len: len as i32,
        })
    });
    Property::new().cases(4).check(1..=5usize, |case, blocks| {
        let len = 64 * blocks;
        let before = case.array::<u32>([len], Values::any());
        let x = case.in_place("x", packed([len]), &before, |at| before[[(at[0] + 128) % len]]);
        case.launch::<Rotate>(|on| RotateArgs { x: on.slice_mut(&x), rounds: 2 })
    });
    Ok(())
}

pub fn idioms() -> Source {
    Source::new("idioms.cu", include_str!("idioms.cu"))
}

#[test]
fn what_nvcc_accepts_means_the_same_everywhere() -> Result<()> {
    for device in devices() {
        let (module, mut y) = (unsafe { Module::compile(device, &idioms()) }?, [0.0f32; 5]);
        let plan = Plan::new(Dim3::x(1), Dim3::x(32));
        module.function("idioms")?.run(plan, (SliceMut::from(&mut y), 2))?;
        assert_eq!(y, [11.0, 267.5, 20.0, 1.0, 50.0], "on {device}");
    }
    Ok(())
}

/// Each file, the line at fault, and the way out.
pub const UNPORTABLE: [(&str, &str); 4] = [
    ("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }", "launch from Rust"),
    (
        "__global__ void k(float* x) {\n*x = tex1Dfetch<float>(cudaTextureObject_t(), 0); }",
        "`__ldg`",
    ),
    (
        "__global__ void k(int* x) {\nasm(\"mov.u32 %0, %%laneid;\" : \"=r\"(*x)); }",
        "TILEKIT_PLATFORM_CUDA",
    ),
    (
        "#include <mma.h>\n__global__ void k() { nvcuda::wmma::accumulator* a; }",
        "<tilekit/pipeline.hpp>",
    ),
];

#[test]
fn what_cannot_run_names_its_line_and_the_way_out() {
    for (text, way_out) in UNPORTABLE {
        assert_says(
            Source::new("own.cu", text).compile_for("cpu"),
            &["own.cu:2", "help: ", way_out],
        );
    }
}
