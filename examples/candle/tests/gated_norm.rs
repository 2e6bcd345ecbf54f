//! The op against the same formula in candle's own ops.

use candle_core::{D, DType, Device, Result, Tensor};
use candle_op::gated_norm;

const EPSILON: f32 = 1e-6;

fn wave(shape: &[usize], step: f64, dtype: DType, device: &Device) -> Result<Tensor> {
    let numbers = Tensor::arange(0f32, shape.iter().product::<usize>() as f32, device)?;
    numbers.affine(step, 0.5)?.sin()?.affine(3.0, 0.0)?.reshape(shape)?.to_dtype(dtype)
}

fn assert_matches(x: &Tensor, gate: &Tensor, weight: &Tensor) -> Result<()> {
    let found = gated_norm(x, gate, weight, EPSILON)?;
    assert_eq!((found.dims(), found.dtype()), (x.dims(), x.dtype()));
    let tolerance = if x.dtype() == DType::BF16 { 1.0 / 250.0 } else { 1e-5 };
    let [x, gate, weight, found] =
        [x, gate, weight, &found].map(|it| it.to_dtype(DType::F64).unwrap());
    let root = (x.sqr()?.mean_keepdim(D::Minus1)? + f64::from(EPSILON))?.sqrt()?;
    let expected = x.broadcast_div(&root)?.broadcast_mul(&weight)?.broadcast_mul(&gate.silu()?)?;
    let [found, expected] =
        [found, expected].map(|it| it.flatten_all().unwrap().to_vec1::<f64>().unwrap());
    for (found, expected) in found.into_iter().zip(expected) {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs(),
            "{found} is not {expected}"
        );
    }
    Ok(())
}

fn check_on(device: &Device) -> Result<()> {
    for dtype in [DType::F32, DType::BF16] {
        let make = |shape: &[usize], step| wave(shape, step, dtype, device);
        assert_matches(
            &make(&[3, 5, 1025], 0.7)?,
            &make(&[3, 5, 1025], 1.3)?,
            &make(&[1025], 0.1)?,
        )?;
        // Transposed at an offset, broadcast, and at an offset.
        let x = make(&[40, 9], 0.7)?.narrow(0, 3, 33)?.t()?;
        assert_matches(&x, &make(&[33], 1.3)?, &make(&[40], 0.1)?.narrow(0, 1, 33)?)?;
    }
    let refusal = |dtype, weights| -> Result<String> {
        let (x, weight) =
            (wave(&[2, 8], 1.0, dtype, device)?, wave(&[weights], 1.0, dtype, device)?);
        Ok(gated_norm(&x, &x, &weight, EPSILON).unwrap_err().to_string())
    };
    assert!(refusal(DType::F32, 7)?.contains("`weight` has 7 elements and `a row` has 8"));
    assert!(refusal(DType::F64, 8)?.contains("`x` holds F64"));
    Ok(())
}

#[test]
fn on_the_cpu() -> Result<()> {
    check_on(&Device::Cpu)
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs an NVIDIA card"]
fn gpu_cuda_on_the_per_thread_stream_and_on_one_of_its_own() -> Result<()> {
    check_on(&Device::new_cuda(0)?)?;
    check_on(&Device::new_cuda_with_stream(0)?)
}
