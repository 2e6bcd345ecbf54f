//! The built-in ops against their references, a module for each.

#[macro_use]
mod harness;

mod attention;
mod attention_edges;
mod binary;
mod cast;
mod configurations;
mod copy;
mod entry_points;
mod exact;
mod fill;
mod gather;
mod gemm;
mod huge;
mod iota;
mod ndarrays;
mod norm_edges;
mod norms;
mod permute;
mod reduce;
mod repeatability;
mod row_cases;
mod run;
mod scalar_add;
mod scan;
mod softmax;
mod unary;
mod vector_add;
mod vector_mul;
