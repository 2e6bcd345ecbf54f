//! The built-in ops against their references: a module for each family, and those that span them.

#[macro_use]
mod harness;

mod attention;
mod backward;
mod basic;
mod configurations;
mod conv;
mod elementwise;
mod entry_points;
mod exact;
mod gated;
mod gemm;
mod huge;
mod manual;
mod moe;
mod ndarrays;
mod norm;
mod quant;
mod random;
mod reduce;
mod repeatability;
mod run;
mod select;
mod views;
