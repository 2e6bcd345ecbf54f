//! The runtime, on whichever device `TILEKIT_DEVICE` names.

mod dlpack;
mod drivers;
mod errors;
mod escapes;
mod faults;
mod futures;
mod graph_memory;
mod graphs;
mod harness;
mod lifetimes;
mod policy;
mod scopes;
mod stress;
mod transfers;
mod views;
