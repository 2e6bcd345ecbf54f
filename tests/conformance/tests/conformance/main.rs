//! Every device word, on the device that `TILEKIT_DEVICE` names. Where it names none, that is the
//! best device and the checked ones.

mod atomics;
mod blocks;
mod collectives;
mod diagnostics;
mod float16;
mod halves;
mod hopper;
mod intrinsics;
mod lanes;
mod maths;
mod numbers;
mod probe;
mod rounding;
