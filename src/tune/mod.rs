//! Finding an op's fastest variant or block size, on request. It needs the feature `tune`.
//!
//! ```
//! use tilekit::ops::*;
//! use tilekit::prelude::*;
//! use tilekit::tune::Tuner;
//!
//! let stream = Device::best()?.stream()?;
//! let (a, mut c) = (stream.upload(&[1.0f32; 4096])?, stream.zeros::<f32>(4096)?);
//! let tuner = Tuner::in_memory();
//! println!("{}", tuner.tune::<VectorAdd<f32>>(&stream, &VectorAddArgs::new(&a, &a, &mut c))?);
//! tuner.launch::<VectorAdd<f32>>(&stream, VectorAddArgs::new(&a, &a, &mut c))?;
//! assert_eq!(stream.download(&c)?, [2.0; 4096]);
//! # Ok::<(), Error>(())
//! ```

mod choice;
mod class;
mod compare;
mod document;
mod entry;
mod report;
mod salvage;
mod store;
mod trials;
mod tuner;

pub use choice::Choice;
pub use report::{Candidate, Report};
pub use tuner::Tuner;

static_assertions::assert_impl_all!(Tuner: Send, Sync);
