//! The ROCm back end and the GPU images, with no card. docs/rocm.md lists what the `tool_` tests
//! need installed.

mod backend;
mod code_objects;
mod compilers;
mod cuda_driver;
mod cuda_images;
mod failures;
mod foreign;
mod futures;
mod images;
mod installed;
mod loading;
mod mainloops;
mod memory;
mod narrow;
mod old_compilers;
mod ordering;
mod portability;
mod process;
mod runtimes;
mod stand_in;
mod targets;
mod waits;
mod with_cudarc;
mod workspace;
