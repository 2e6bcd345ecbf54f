//! The native half of `tilekit_torch`. Its Python half, which is its only caller, passes torch's
//! tensors and current stream.

mod capsule;
mod training;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use custom_op::gated_norm::{GatedNorm, GatedNormOptions};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tilekit::interop::dlpack::{self, Abi, Managed, Tensor};
use tilekit::ops::{Iota, IotaArgs, Rowwise, RowwiseArgs};
use tilekit::prelude::*;

/// DLPack's code of a device, and on a GPU the handle of a stream.
type StreamName = ((i32, i32), Option<usize>);

/// A tensor, with what errors call it.
type Named<'py> = (String, Bound<'py, PyCapsule>);

fn exception(error: Error) -> PyErr {
    match error {
        Error::InvalidArgument { .. } => PyValueError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// The streams are kept, as each holds its device open and its kernels loaded.
fn adopt(name: StreamName) -> Result<Arc<Stream>> {
    static STREAMS: Mutex<BTreeMap<StreamName, Arc<Stream>>> = Mutex::new(BTreeMap::new());
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(stream) = streams.get(&name) {
        return Ok(stream.clone());
    }
    let device = dlpack::open_device(name.0)?;
    let stream = match name.1 {
        // SAFETY: torch works in the primary context, and never destroys a stream of its own. In a
        // capture the ops use only its tensors, and the devices stay open.
        Some(handle) => unsafe { Stream::from_raw(&device, handle as _) }?,
        None => device.stream()?,
    };
    Ok(streams.entry(name).or_insert(Arc::new(stream)).clone())
}

fn launch<T: Float>(
    stream: &Stream,
    [x, gate, weight, y]: &mut [Tensor; 4],
    epsilon: f32,
) -> Result<()> {
    let Some(weight) = weight.view()?.to_slice().filter(|_| weight.shape().len() == 1) else {
        let problem = format!("is {:?}, but must be contiguous with one axis", weight.shape());
        return Err(Error::invalid_argument("weight", problem));
    };
    let gate = gate.view()?.broadcast(x.shape()).map_err(|_| {
        let problem = format!("is {:?}, which does not broadcast to {:?}", gate.shape(), x.shape());
        Error::invalid_argument("gate", problem)
    })?;
    let args = RowwiseArgs::new(GatedNormOptions { weight, epsilon }, x.view()?, y.view_mut()?);
    Rowwise::<GatedNorm<T>>::launch(stream, args.second(gate))
}

/// Imports the tensors, and runs what `choose` gives for them while other Python threads go on.
fn with_tensors<const N: usize, Work>(
    python: Python<'_>,
    stream: StreamName,
    named: [Named<'_>; N],
    choose: impl FnOnce(&[Tensor; N]) -> PyResult<Work>,
) -> PyResult<()>
where
    Work: FnOnce(&Stream, &mut [Tensor; N]) -> Result<()> + Send,
{
    let stream = adopt(stream).map_err(exception)?;
    let import = |(name, tensor): &Named<'_>| {
        // SAFETY: as for any op of torch, its tensors are ready on the current stream; outputs are new.
        unsafe { capsule::consume(tensor)?.import(&stream, name) }.map_err(exception)
    };
    let imported = named.iter().map(import).collect::<PyResult<Vec<_>>>()?;
    let mut tensors = imported.try_into().unwrap_or_else(|_| unreachable!("there are as many"));
    let work = choose(&tensors)?;
    python.detach(|| work(&stream, &mut tensors)).map_err(exception)?;
    // SAFETY: torch reuses memory in the order of its streams, as after an op of its own.
    tensors
        .into_iter()
        .try_for_each(|tensor| unsafe { tensor.release_on(&stream) })
        .map_err(exception)
}

#[pyfunction]
fn gated_norm(
    python: Python<'_>,
    stream: StreamName,
    tensors: [Named<'_>; 4],
    epsilon: f32,
) -> PyResult<()> {
    with_tensors(python, stream, tensors, |tensors| {
        let element = tensors[0].element();
        let launch = match element {
            f32::NAME => launch::<f32>,
            bf16::NAME => launch::<bf16>,
            _ => return Err(PyTypeError::new_err(format!("`x` holds {element}, not f32 or bf16"))),
        };
        for (name, tensor) in ["gate", "weight"].iter().zip(&tensors[1..]) {
            if tensor.element() != element {
                let found = tensor.element();
                return Err(PyTypeError::new_err(format!(
                    "`{name}` holds {found}, but `x` holds {element}"
                )));
            }
        }
        Ok(move |stream: &Stream, tensors: &mut _| launch(stream, tensors, epsilon))
    })
}

#[pyfunction]
fn iota(python: Python<'_>, stream: StreamName, length: usize) -> PyResult<Bound<'_, PyCapsule>> {
    let numbers = || {
        let stream = adopt(stream)?;
        let mut buffer = stream.scratch::<i64>(length)?;
        Iota::launch(&stream, IotaArgs::new(&mut buffer))?;
        Managed::export(&stream, buffer, [length], Abi::Versioned)
    };
    capsule::wrap(python, python.detach(numbers).map_err(exception)?)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::training::{attention, attention_backward, rms_norm, rms_norm_backward};
    #[pymodule_export]
    use super::{gated_norm, iota};
}
