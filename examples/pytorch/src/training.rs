//! Attention and RMS norm, forward and backward.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tilekit::interop::dlpack::Tensor;
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::{Named, StreamName, with_tensors};

/// Calls `$launch::<T>` for the first tensor's type.
macro_rules! by_type {
    ($python:ident, $stream:ident, $tensors:ident, $launch:ident($($option:expr),*)) => {
        with_tensors($python, $stream, $tensors, |tensors| {
            let launch = match tensors[0].element() {
                f32::NAME => $launch::<f32>,
                f16::NAME => $launch::<f16>,
                bf16::NAME => $launch::<bf16>,
                other => return Err(PyTypeError::new_err(format!("the input holds {other}, not f32, f16 or bf16"))),
            };
            Ok(move |stream: &Stream, tensors: &mut _| launch(stream, tensors, $($option),*))
        })
    };
}

#[pyfunction]
pub fn attention(
    python: Python<'_>,
    stream: StreamName,
    tensors: [Named<'_>; 5],
    causal: bool,
) -> PyResult<()> {
    fn launch<T: Float>(
        stream: &Stream,
        [q, k, v, out, logs]: &mut [Tensor; 5],
        causal: bool,
    ) -> Result<()> {
        let args = AttentionArgs::<T>::new(q.view()?, k.view()?, v.view()?, out.view_mut()?);
        let args = args.log_sum_exp(logs.view_mut()?);
        Attention::launch(stream, if causal { args.causal(Causal::TopLeft) } else { args })
    }
    by_type!(python, stream, tensors, launch(causal))
}

#[pyfunction]
pub fn attention_backward(
    python: Python<'_>,
    stream: StreamName,
    tensors: [Named<'_>; 9],
    causal: bool,
) -> PyResult<()> {
    fn launch<T: Float>(stream: &Stream, tensors: &mut [Tensor; 9], causal: bool) -> Result<()> {
        let [q, k, v, out, logs, d_out, dq, dk, dv] = tensors;
        let (inputs, gradients) =
            ([q.view()?, k.view()?, v.view()?], [dq.view_mut()?, dk.view_mut()?, dv.view_mut()?]);
        let args = AttentionBackwardArgs::<T>::new(
            inputs,
            out.view()?,
            logs.view()?,
            d_out.view()?,
            gradients,
        );
        AttentionBackward::launch(stream, if causal { args.causal(Causal::TopLeft) } else { args })
    }
    by_type!(python, stream, tensors, launch(causal))
}

/// The Python half has made it contiguous.
fn whole<T: Element>(tensor: &Tensor) -> Result<Slice<'_, T>> {
    tensor.view()?.to_slice().ok_or_else(|| Error::unsupported("a vector is not contiguous"))
}

fn whole_mut(tensor: &mut Tensor) -> Result<SliceMut<'_, f32>> {
    tensor.view_mut()?.into_slice().ok_or_else(|| Error::unsupported("a vector is not contiguous"))
}

#[pyfunction]
pub fn rms_norm(
    python: Python<'_>,
    stream: StreamName,
    tensors: [Named<'_>; 4],
    epsilon: f64,
) -> PyResult<()> {
    fn launch<T: Float<Wide = f32>>(
        stream: &Stream,
        [x, weight, y, scale]: &mut [Tensor; 4],
        epsilon: f64,
    ) -> Result<()> {
        let args = RmsNormArgs::<T>::new(x.view()?, y.view_mut()?).weight(whole(weight)?);
        RmsNorm::launch(stream, args.epsilon(epsilon).inverse_rms(whole_mut(scale)?))
    }
    by_type!(python, stream, tensors, launch(epsilon))
}

#[pyfunction]
pub fn rms_norm_backward(
    python: Python<'_>,
    stream: StreamName,
    tensors: [Named<'_>; 6],
) -> PyResult<()> {
    fn launch<T: Float<Wide = f32>>(stream: &Stream, tensors: &mut [Tensor; 6]) -> Result<()> {
        let [x, weight, scale, dy, dx, d_weight] = tensors;
        let args =
            RmsNormBackwardArgs::<T>::new(x.view()?, whole(scale)?, dy.view()?, dx.view_mut()?);
        RmsNormBackward::launch(
            stream,
            args.weight(whole(weight)?).weight_gradient(whole_mut(d_weight)?),
        )
    }
    by_type!(python, stream, tensors, launch())
}
