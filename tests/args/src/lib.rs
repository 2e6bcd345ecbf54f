//! Kernels that write back what they were given, so that a test sees the arguments as C++ does.

#![allow(missing_docs, reason = "each field is there for its type, which says it all")]

pub mod fields;
pub mod instances;

use tilekit::prelude::*;

/// The grid of the kernels that run as one thread.
const ONE: Dim3 = Dim3::x(1);
