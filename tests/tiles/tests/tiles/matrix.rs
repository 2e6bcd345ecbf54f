//! The matrix primitive at each vendor's layout, and tensor maps.

use tilekit::prelude::*;
use tilekit::testing::*;
use tiles_tests::matrix::*;

fn product<K>(case: &mut Case<'_>, (m, n, packs): (usize, usize, usize)) -> Outcome
where
    K: for<'a> TiledKernel<Args<'a> = ProductArgs<'a>>,
{
    let k = 8 * packs;
    let a = case.input::<bf16>("a", packed([m, k]).offset(0), Values::integers(-9..=9));
    let b = case.input::<bf16>("b", packed([n, k]).offset(0), Values::integers(-9..=9));
    let c = case.output::<f32>("c", strided([m, n]), |at| {
        (0..k).map(|i| f32::from(a[[at[0], i]]) * f32::from(b[[at[1], i]])).sum::<f32>()
    });
    case.launch::<K>(|on| ProductArgs { a: on.view(&a), b: on.view(&b), c: on.view_mut(&c) })
}

fn sizes() -> impl Strategy<Value = (usize, usize, usize)> {
    (lengths(1..=70), lengths(1..=70), lengths(1..=14))
}

fn checked() -> Property {
    Property::new().cases(6).on([Device::open("cpu-checked").unwrap()])
}

#[test]
fn sanitized_a_users_kernel_multiplies_by_the_targets_instruction() {
    Property::new().cases(8).check(sizes(), product::<Native>);
}

#[test]
fn rdna_3s_layout_is_right() {
    checked().check(sizes(), product::<Emulated<0>>);
}

#[test]
fn rdna_4s_layout_is_right() {
    checked().check(sizes(), product::<Emulated<1>>);
}

#[test]
fn plain_arithmetic_is_right_for_16_bits() {
    checked().check(sizes(), product::<Emulated<2>>);
}

#[test]
#[should_panic(expected = "`c[")]
fn the_emulation_sees_a_wrong_layout() {
    checked().example(|case| product::<Emulated<3>>(case, (16, 16, 2)));
}

#[test]
fn a_tensor_map_says_what_a_view_lacks() -> Result<()> {
    let buffer = Device::open("cpu")?.stream()?.zeros::<u32>(64)?;
    let refusal = |view, tile| TensorMap::new(view, tile).unwrap_err().to_string();
    let whole = buffer.view([8, 8])?;
    for (message, need) in [
        (refusal(buffer.view([64])?, [8, 4]), "2 to 4 axes"),
        (refusal(whole.narrow(1, 1..)?, [8, 4]), "a start at a multiple of 16 bytes"),
        (refusal(whole.t(), [8, 4]), "a contiguous last axis"),
        (refusal(whole.flip(0)?, [8, 4]), "positive multiples of 16 bytes"),
        (refusal(buffer.slice(..12)?.view([2, 6])?, [8, 4]), "strides [6, 1]"),
        (refusal(whole.narrow(0, ..0)?, [8, 4]), "axes of 1 to"),
        (refusal(whole, [8, 3]), "`tile` is [8, 3]"),
        (refusal(whole, [257, 4]), "1 to 256"),
    ] {
        assert!(message.contains(need), "{need:?} is not in: {message}");
    }
    let mut output = Device::open("cpu")?.stream()?.zeros::<u32>(16)?;
    let ragged = TensorMapMut::new(output.view_mut([4, 4])?.narrow(1, ..3)?, [8, 4]);
    assert!(ragged.unwrap_err().to_string().contains("a row to write must be a multiple of 16"));
    Ok(())
}

#[test]
fn a_kernel_for_one_architecture_is_not_available_elsewhere() -> Result<()> {
    let cpu = Device::open("cpu")?;
    assert!(Native::is_available(&cpu) && !Mirror::is_available(&cpu));
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn gpu_cuda_sanitized_tensor_maps_are_arguments_and_pad_with_zeros() -> Result<()> {
    let device = Device::open("cuda")?;
    let (x, mut y) = (Vec::from_iter(1..=12 * 4), vec![7; 16 * 4]);
    // Code for sm_90a runs on no other card. It has no PTX, but may be compiled from source.
    let from_ptx = std::env::var("CUDA_FORCE_PTX_JIT").is_ok_and(|value| value == "1");
    let (stream, has_code) = (device.stream()?, Mirror::is_available(&device));
    assert!(has_code == (device.info().arch == "sm_90") || (from_ptx && !has_code));
    let (from, mut to) = (stream.upload(&x)?, stream.upload(&y)?);
    let launched =
        Mirror::launch(&stream, MirrorArgs::new(from.view([12, 4])?, to.view_mut([16, 4])?)?);
    assert_eq!(launched.is_ok(), has_code, "{launched:?}");
    if has_code {
        y = [&x[32..], &[0; 16], &x[..32]].concat();
    }
    assert_eq!(stream.download(&to)?, y);
    Ok(())
}
