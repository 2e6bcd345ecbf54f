//! Run-time compilation, on the device that `TILEKIT_DEVICE` names.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each test's launches are in plain sight")]

mod cache;
mod embedded;
mod files;
mod harness;
mod launches;
mod plain;
mod sources;
mod steering;
mod types;
mod vendors;
