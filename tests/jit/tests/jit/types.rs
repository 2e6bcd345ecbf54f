//! The types of a plain function's arguments, against those of its parameters.

use std::fs;
use std::sync::LazyLock;

use tilekit::jit::{Argument, Module, Source};
use tilekit::prelude::*;

use crate::harness::{ONE_THREAD, assert_says, compile, device, in_child, with_compilations};

#[derive(KernelArgs)]
struct Size {
    rows: i32,
    columns: i32,
}

#[derive(KernelArgs)]
struct Corner {
    row: i32,
    column: i32,
}

#[derive(KernelArgs)]
#[repr(i32)]
enum Mode {
    Fast = 5,
}

#[derive(KernelArgs, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Weighted {
    tag: u8,
    _padding: [u8; 3],
    weight: f32,
}

pub fn source() -> Source {
    Source::new("types.cu", include_str!("types.cu")).declare::<Size>().declare::<Mode>()
}

fn call_in(module: &Module, name: &str, argument: impl Argument) -> Result<f64> {
    let mut out = [0.0];
    module.function(name)?.run(ONE_THREAD, (argument, SliceMut::from(&mut out)))?;
    Ok(out[0])
}

fn call(name: &str, argument: impl Argument) -> Result<f64> {
    static MODULE: LazyLock<Module> =
        LazyLock::new(|| compile(&source()).unwrap_or_else(|error| panic!("{error}")));
    call_in(&MODULE, name, argument)
}

#[test]
fn a_number_of_another_kind_is_refused() -> Result<()> {
    assert_says(call("real", 3i32), &["real: `arguments[0]`", "`int32_t`", "takes `float`"]);
    assert_eq!(call("real", 3f32)?, 3.0);
    assert_says(call("count", 3f32), &["`float`", "takes `unsigned int`"]);
    assert_says(call("half", bf16::ONE), &["`tilekit::bf16`", "takes `tilekit::f16`"]);
    assert_says(call("half", 1u16), &["`uint16_t`"]);
    assert_eq!(call("half", f16::ONE)?, 1.0);
    Ok(())
}

#[test]
fn signedness_matters_where_it_changes_the_value() -> Result<()> {
    assert_eq!((call("count", 3i32)?, call("count", u32::MAX)?), (3.0, u32::MAX.into()));
    assert_says(call("count", -1i32), &["`int32_t`", "`unsigned int`", "cannot hold its value"]);
    assert_eq!((call("wide", 3usize)?, call("wide", -3isize)?), (3.0, -3.0));
    assert_says(call("wide", usize::MAX), &["cannot hold its value"]);
    assert_says(call("counts", Slice::from(&[1i32])), &["Slice<int32_t>", "const unsigned int*"]);
    Ok(())
}

#[test]
fn memory_passes_only_for_a_pointer_to_its_elements_or_bytes() -> Result<()> {
    let stream = device().stream()?;
    assert_says(call("reals", 4096u64), &["`uint64_t`", "takes `const float*`"]);
    assert_says(call("wide", Slice::from(&[1i64])), &["Slice<int64_t>", "takes `long long"]);
    assert_says(call("reals", Slice::from(&[1i32])), &["Slice<int32_t>", "`const float*`"]);
    assert_says(call("reals", Some(Slice::from(&[1f64]))), &["Slice<double>"]);
    assert_says(call("vectors", &stream.zeros::<i32>(4)?), &["`const float4*`"]);
    assert_says(
        call("view", stream.zeros::<i32>(2)?.view([2])?),
        &["View<int32_t>", "View<float>"],
    );

    let mut x = stream.upload(&[1f32, 2.0, 3.0, 4.0])?;
    assert_eq!((call("reals", &mut x)?, call("anything", &x)?), (1.0, 1.0));
    assert_eq!((call("bytes", &x)?, call("vectors", &x)?), (0x3f.into(), 4.0));
    assert_eq!(call("view", x.view([4])?)?, 2.0);
    assert_eq!(call("reals", Slice::from(&[[5f32, 6.0]]))?, 5.0);
    Ok(())
}

#[test]
fn memory_to_read_is_refused_for_a_pointer_to_write() -> Result<()> {
    let text = r#"extern "C" __global__ void clear(int* x) { *x = 0; }"#;
    let (clear, stream) = (compile(&Source::new("clear.cu", text))?, device().stream()?);
    let (clear, mut x) = (clear.function("clear")?, stream.upload(&[7])?);
    clear.launch(&stream, ONE_THREAD, (&mut x,))?;
    assert_says(clear.launch(&stream, ONE_THREAD, (&x,)), &["`int*`", "make the pointer `const`"]);
    Ok(())
}

#[test]
fn a_twin_takes_itself_and_another_struct_takes_its_members() -> Result<()> {
    assert_eq!(call("twin", Size { rows: 1, columns: 2 })?, 2.0);
    assert_says(call("twin", Corner { row: 1, column: 2 }), &["`Corner`", "takes `Size`"]);
    assert_says(call("twin", 2f64), &["`double`", "takes `Size`"]);
    assert_eq!(call("choice", Mode::Fast)?, 5.0);
    assert_says(call("choice", 6i32), &["takes `Mode`"]);

    assert_eq!(call("point", (1f32, 2i32))?, 2.0);
    assert_says(call("point", (1i32, 2f32)), &["takes `Point`"]);
    assert_says(call("point", Size { rows: 1, columns: 2 }), &["`Size`", "takes `Point`"]);
    let weighted = [Weighted { tag: 1, _padding: [0; 3], weight: 2.5 }];
    assert_eq!(call("padded", Slice::from(&weighted))?, 2.5);
    assert_says(call("padded", Slice::from(&[0f32; 2])), &["`const Padded*`"]);
    Ok(())
}

#[test]
fn types_are_known_from_the_cache_and_from_a_file_wherever_the_function_was_written() {
    in_child(
        |_| {},
        || {
            let folder = tempfile::tempdir().unwrap();
            let header = "extern \"C\" __global__ void far(float x, double* out) { *out = x; }";
            fs::write(folder.path().join("far.h"), header).unwrap();
            let text = "#include <far.h>\n\
                #define KERNEL(name) extern \"C\" __global__ void name(float x, double* out)\n\
                KERNEL(made) { *out = x; }\n\
                #if 0\nextern \"C\" __global__ void absent() {}\n#endif";
            let source = Source::new("hidden.cu", text).include_dir(folder.path());
            let (fresh, _) = with_compilations(|| compile(&source))?;
            let (cached, compilations) = with_compilations(|| compile(&source))?;
            assert_eq!(compilations, 0);
            let mut modules = vec![fresh, cached];
            let ptx = (device().info().platform == Platform::Cuda).then_some("compute_75");
            for arch in [&*device().info().arch].into_iter().chain(ptx) {
                let file = folder.path().join("image");
                fs::write(&file, source.compile_for(arch)?).unwrap();
                modules.push(unsafe { Module::load(device(), file) }?);
            }
            for module in &modules {
                for name in ["far", "made"] {
                    assert_says(call_in(module, name, 3i32), &["takes `float`"]);
                    assert_eq!(call_in(module, name, 3f32)?, 3.0);
                }
            }
            Ok(())
        },
    );
}
