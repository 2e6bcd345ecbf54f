//! Plain functions and functors: their results, and what they refuse.

use std::sync::LazyLock;

use tilekit::jit::{Argument, Module, Source};
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::{ONE_THREAD, assert_says, compile, device};

#[derive(KernelArgs)]
struct ScaleArgs<'a, T: Element> {
    x: Slice<'a, T>,
    factor: f32,
    y: SliceMut<'a, T>,
}

#[derive(KernelArgs)]
#[repr(C, align(16))]
struct Pair {
    low: u8,
    high: f64,
}

pub fn source() -> Source {
    Source::new("kernels.cu", include_str!("kernels.cu"))
        .define("THREADS", 64)
        .declare::<Pair>()
        .functor::<ScaleArgs<f32>>("Scale<float>")
        .bounded_functor::<ScaleArgs<bf16>>("Scale<bf16>", 128, 1)
}

fn module() -> &'static Module {
    static MODULE: LazyLock<Module> =
        LazyLock::new(|| compile(&source()).unwrap_or_else(|error| panic!("{error}")));
    &MODULE
}

#[test]
fn a_plain_function_adds_matrices() -> Result<()> {
    let (rows, columns, stream) = (37, 21, device().stream()?);
    let a: Vec<f32> = (0..rows * columns).map(|i| i as f32).collect();
    let (a, mut c) = (stream.upload(&a)?, stream.zeros::<f32>(a.len())?);
    let block = Dim3::xy(16, 8);
    let plan = Plan::new(block.grid_covering_xy(columns, rows)?, block);
    let arguments = (&a, a.as_slice(), &mut c, rows as i32, columns as i32);
    module().function("add")?.launch(&stream, plan, arguments)?;
    assert!(stream.download(&c)?.into_iter().eq((0..rows * columns).map(|i| 2.0 * i as f32)));
    Ok(())
}

#[test]
fn arguments_of_every_size_and_alignment_arrive() -> Result<()> {
    let (echo, stream) = (module().function("echo")?, device().stream()?);
    let (input, mut out) = (stream.upload(&[5, 6, 7, 8i32])?, stream.zeros::<f64>(8)?);
    let pair = || Pair { low: 2, high: 3.5 };
    let (half, view) = (f16::from_f32(0.25), input.view([2, 2])?.t());
    let present = Some(input.slice(3..)?);
    echo.launch(&stream, ONE_THREAD, (1u8, pair(), half, present, view, true, &mut out, -9i64))?;
    assert_eq!(stream.download(&out)?, [1.0, 2.0, 3.5, 0.25, 8.0, 7.0, 1.0, -9.0]);

    let list: Vec<Box<dyn Argument>> = vec![
        Box::new(4u8),
        Box::new(pair()),
        Box::new(half),
        Box::new(None::<Slice<i32>>),
        Box::new(view),
        Box::new(false),
        Box::new(&mut out),
        Box::new(1i64 << 40),
    ];
    echo.launch(&stream, ONE_THREAD, list)?;
    assert_eq!(stream.download(&out)?, [4.0, 2.0, 3.5, 0.25, -1.0, 7.0, 0.0, 2f64.powi(40)]);
    Ok(())
}

#[test]
fn barriers_and_both_kinds_of_shared_memory_work_on_host_data() -> Result<()> {
    let mut x: Vec<i32> = (0..64).collect();
    let plan = Plan::new(Dim3::x(1), Dim3::x(64)).dynamic_shared_bytes(256);
    module().function("mirror")?.run(plan, (SliceMut::from(&mut x),))?;
    assert!(x.into_iter().eq((0..64).map(|i| (63 - i) * 100 + (i ^ 1))));
    Ok(())
}

#[test]
fn functors_take_their_own_struct_alone() -> Result<()> {
    let plan = Plan::new(Dim3::x(1), Dim3::x(32));
    let (x, mut y) = ([1.0f32, 2.0], [0.0f32; 2]);
    let args = ScaleArgs { x: (&x).into(), factor: 1.5, y: (&mut y).into() };
    module().functor("Scale<float>")?.run(plan, args)?;
    assert_eq!(y, [1.5, 3.0]);

    let (narrow, stream) = (module().functor("Scale<bf16>")?, device().stream()?);
    let (x, mut z) = (stream.upload(&[bf16::ONE])?, stream.zeros::<bf16>(1)?);
    narrow.launch(&stream, plan, ScaleArgs { x: (&x).into(), factor: 4.0, y: (&mut z).into() })?;
    assert_eq!(stream.download(&z)?, [bf16::from_f32(4.0)]);

    let args = ScaleArgs { x: (&[0.0]).into(), factor: 1.0, y: (&mut y).into() };
    assert_says(narrow.run(plan, args), &["Scale<bf16>:", "`ScaleArgs<float>`", "bf16>`"]);
    let args = ScaleArgs { x: (&x).into(), factor: 1.0, y: (&mut z).into() };
    let wide = Plan::new(Dim3::x(1), Dim3::x(256));
    assert_says(narrow.launch(&stream, wide, args), &["256 threads", "128"]);
    Ok(())
}

#[test]
fn a_wrong_count_size_place_or_plan_is_refused() -> Result<()> {
    let (add, stream) = (module().function("add")?, device().stream()?);
    let (a, mut c) = (stream.upload(&[1.0f32])?, stream.zeros::<f32>(1)?);
    let refused = add.launch(&stream, ONE_THREAD, (&a, &a, &mut c, 1));
    assert_says(refused, &["add: `arguments` are 4", "takes 5", "[8, 8, 8, 4, 4]"]);
    assert_says(add.launch(&stream, ONE_THREAD, ()), &["are 0", "takes 5"]);
    let refused = add.launch(&stream, ONE_THREAD, (&a, &a, &mut c, 1, 1usize));
    assert_says(refused, &["`arguments[4]` has 8 bytes (size_t)", "takes 4"]);
    let refused = add.launch(&stream, ONE_THREAD, (&a, Slice::from(&[1.0f32]), &mut c, 1, 1));
    assert_says(refused, &["`arguments[1]` is host data"]);
    let huge = Plan::new(Dim3::x(1), Dim3::x(1025));
    assert_says(add.launch(&stream, huge, (&a, &a, &mut c, 1, 1)), &["add:", "1025 threads"]);
    let other = Device::open(if device().info().id == "cpu" { "cpu-checked" } else { "cpu" })?;
    let refused = add.launch(&other.stream()?, ONE_THREAD, (&a, &a, &mut c, 1, 1));
    assert_says(refused, &["the module was loaded on"]);
    add.launch(&stream, Plan::new(Dim3::x(0), Dim3::x(1)), (&a, &a, &mut c, 1, 1))?;
    assert_eq!(stream.download(&c)?, [0.0]);
    Ok(())
}

#[test]
fn a_wrong_name_lists_the_right_ones() {
    assert_says(module().function("sub"), &["kernels.cu:", "`sub`", "`add`, `echo`, `mirror`"]);
    assert_says(module().function("Scale<float>"), &["is a functor"]);
    assert_says(module().function("a\0b"), &["its functions are"]);
    assert_says(module().functor("Scale"), &["`Scale<bf16>`, `Scale<float>`"]);
}

/// A plain function does not wait for its predecessor by itself, so an overlapped launch of it
/// would lose steps.
#[test]
fn a_chain_with_built_in_ops_keeps_its_order_and_its_graph_outlives_the_module() -> Result<()> {
    let (stream, on_cpu) = (device().stream()?, device().info().platform == Platform::Cpu);
    let (len, steps) = if on_cpu { (256, 5) } else { (1 << 20, 500) };
    let ones = stream.upload(&vec![1.0f32; len])?;
    let (mut x, mut y) = (stream.zeros::<f32>(len)?, stream.zeros::<f32>(len)?);
    module();
    let add = compile(&source())?.function("add")?;
    let plan = Plan::new(Dim3::x(256).grid_covering(len)?, Dim3::x(256));
    let mut chain = |stream: &Stream| {
        (0..steps).try_for_each(|_| {
            VectorAdd::launch(stream, VectorAddArgs::new(&x, &ones, &mut y))?;
            add.launch(stream, plan, (&y, &ones, &mut x, 1, len as i32))
        })
    };
    chain(&stream)?;
    let graph = stream.capture(chain)?;
    drop(add);
    stream.replay(&graph)?;
    assert!(stream.download(&x)?.iter().all(|&sum| sum == 4.0 * steps as f32));
    Ok(())
}

#[test]
fn the_checker_names_the_argument_and_the_users_line() -> Result<()> {
    let text = "\nextern \"C\" __global__ void past(int* x) {\n  x[threadIdx.x] = 1;\n}";
    let checked = Device::open("cpu-checked")?;
    let past = unsafe { Module::compile(&checked, &Source::new("past.cu", text)) }?;
    let plan = Plan::new(Dim3::x(1), Dim3::x(5));
    let report = past.function("past")?.run(plan, (SliceMut::from(&mut [0; 4]),));
    assert_says(report, &["arguments[0]", "past.cu:3"]);
    Ok(())
}
