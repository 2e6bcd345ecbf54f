//! The device library, through kernels of a crate of its own.

mod functors;
mod layer;
mod matrix;
mod operands;
mod pipelines;
mod skeletons;
