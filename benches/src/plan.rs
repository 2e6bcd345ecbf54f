//! What is known about a case before anything runs.

use std::time::Duration;

use anyhow::Result;
use tilekit::Stream;

use crate::peers::{cub, torch};
use crate::race::Bench;
use crate::results::Measured;

/// How to measure one case. The peers' programs are named here so that all compile at once.
pub struct Plan {
    pub(crate) method: Method,
    pub(crate) bytes: usize,
    pub(crate) flops: Option<usize>,
    pub(crate) device: Option<&'static str>,
    pub(crate) cub: Option<cub::Program>,
    pub(crate) torch: Option<torch::Program>,
}

type Body<Input, Output> = Box<dyn Fn(&Input) -> Result<Output>>;

pub(crate) enum Method {
    Race(Body<Bench, Measured>),
    Fresh(Body<Stream, Duration>),
}

impl Plan {
    /// A case that moves at least `bytes`: each input read once and each output written once.
    /// `race` makes the data and runs the sides.
    pub fn new(bytes: usize, race: impl Fn(&Bench) -> Result<Measured> + 'static) -> Self {
        Self::of(bytes, Method::Race(Box::new(race)))
    }

    /// A cost that a process pays once, so each call of `sample` is in a process of its own.
    pub fn fresh(bytes: usize, sample: impl Fn(&Stream) -> Result<Duration> + 'static) -> Self {
        Self::of(bytes, Method::Fresh(Box::new(sample)))
    }

    fn of(bytes: usize, method: Method) -> Self {
        Self { method, bytes, flops: None, device: None, cub: None, torch: None }
    }

    /// States the arithmetic, so that the rate is given in TFLOP/s.
    pub fn flops(self, flops: usize) -> Self {
        Self { flops: Some(flops), ..self }
    }

    /// Runs on this device and not on the best one.
    pub fn on(self, device: &'static str) -> Self {
        Self { device: Some(device), ..self }
    }

    /// What [`Race::cub`](crate::race::Race::cub) runs.
    pub fn cub(self, program: cub::Program) -> Self {
        Self { cub: Some(program), ..self }
    }

    /// What [`Race::torch`](crate::race::Race::torch) runs.
    pub fn torch(self, program: torch::Program) -> Self {
        Self { torch: Some(program), ..self }
    }
}
