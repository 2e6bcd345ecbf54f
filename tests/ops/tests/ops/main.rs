//! The built-in ops against their references, a module for each.

#[macro_use]
mod harness;

mod copy;
mod exact;
mod fill;
mod huge;
mod iota;
mod run;
mod scalar_add;
mod vector_add;
mod vector_mul;
