//! What the build writes: C++ for the compilers, Rust for the macros, a database for editors.

pub mod editor;
pub mod embedded;
mod function;
mod headers;
pub mod table;
pub mod twins;
pub mod unit;
