//! The kit passes right kernels, and says what is wrong with wrong ones.

mod harness;
mod memory;
mod runner;
mod strategies;
mod structs;
mod tolerances;
