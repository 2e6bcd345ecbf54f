//! Tensors to and from PyTorch, NumPy, JAX, CuPy and whatever else speaks
//! [DLPack](https://dmlc.github.io/dlpack/latest/), with no copy.
//!
//! ```
//! use tilekit::interop::dlpack::{Abi, Managed};
//! use tilekit::prelude::*;
//!
//! let stream = Device::best()?.stream()?;
//! let buffer = stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
//! let pointer = Managed::export(&stream, buffer, [2, 2], Abi::Versioned)?.into_raw();
//!
//! // SAFETY: the pointer is a tensor that nothing else has, and is ready on this stream.
//! let x = unsafe { Managed::from_raw(pointer, Abi::Versioned).import(&stream, "x") }?;
//! assert_eq!(stream.download(x.view::<f32>()?.t())?, [1.0, 3.0, 2.0, 4.0]);
//! assert_eq!(x.view::<i32>().unwrap_err().to_string(), "`x` holds f32, not i32");
//! # Ok::<(), Error>(())
//! ```

mod codes;
mod export;
mod managed;
mod tensor;

pub use codes::{device_code, open_device};
pub use managed::{Abi, Managed};
pub use tensor::Tensor;
