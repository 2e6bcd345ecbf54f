//! Kernels from source text or files, while the program runs.
//!
//! A [`Source`] becomes a [`Module`] through NVRTC, hipRTC or the host's C++ compiler, and is
//! cached on disk. A module holds plain `__global__` [`Function`]s, which take positional
//! arguments, and [`Functor`]s, which take a struct that derives [`KernelArgs`](crate::KernelArgs).
//!
//! ```
//! use tilekit::jit::{Module, Source};
//! use tilekit::prelude::*;
//!
//! let text = r#"
//!     __global__ void scale(float* x, float factor, int n) {
//!       const int i = blockIdx.x * blockDim.x + threadIdx.x;
//!       if (i < n) x[i] *= factor;
//!     }"#;
//! let device = Device::best()?;
//! // SAFETY: `scale` stays below `n`, and the one launch passes the length of `x` for it.
//! let module = unsafe { Module::compile(&device, &Source::new("scale.cu", text)) }?;
//!
//! let stream = device.stream()?;
//! let mut x = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! let plan = Plan::new(Dim3::x(1), Dim3::x(32));
//! module.function("scale")?.launch(&stream, plan, (&mut x, 2.0f32, 3i32))?;
//! assert_eq!(stream.download(&x)?, [2.0, 4.0, 6.0]);
//! # Ok::<(), Error>(())
//! ```

mod arguments;
mod function;
mod image;
mod loaded;
mod module;
mod signature;
mod source;

pub use arguments::{Argument, Arguments};
pub use function::{Function, Functor};
pub use module::Module;
pub use source::Source;

static_assertions::assert_impl_all!(Source: Send, Sync, Clone);
static_assertions::assert_impl_all!(Module: Send, Sync, Clone);
static_assertions::assert_impl_all!(Function: Send, Sync, Clone);
static_assertions::assert_impl_all!(Functor: Send, Sync, Clone);
