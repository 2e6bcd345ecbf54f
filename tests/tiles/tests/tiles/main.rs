//! The device library, through kernels of a crate of its own.

mod attention;
mod layer;
mod matrix;
mod pipelines;
