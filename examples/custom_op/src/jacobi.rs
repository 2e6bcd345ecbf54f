//! Jacobi's method for Laplace's equation, launch by launch or as a graph.

use tilekit::ops::{Fill, FillArgs};
use tilekit::prelude::*;

use crate::largest_change::{LargestChange, LargestChangeArgs};
use crate::stencil::{Stencil, StencilArgs};

/// Steps between two reads of the residual. It is even, so the buffers end where they began, which
/// a graph needs: it freezes their addresses.
pub const STEPS_PER_ROUND: usize = 50;

/// A plate whose border keeps its temperature. It allocates nothing after `new`.
pub struct Jacobi {
    shape: [usize; 2],
    current: Buffer<f32>,
    previous: Buffer<f32>,
    residual: Buffer<u32>,
    graph: Option<Graph>,
}

impl Jacobi {
    pub fn new(stream: &Stream, shape: [usize; 2], plate: &[f32]) -> Result<Self> {
        let (current, previous) = (stream.upload(plate)?, stream.zeros(plate.len())?);
        Ok(Self { shape, current, previous, residual: stream.zeros(1)?, graph: None })
    }

    /// From now on, a round is one replay.
    pub fn capture(&mut self, stream: &Stream) -> Result<()> {
        self.graph = Some(stream.capture(|stream| self.queue_round(stream))?);
        Ok(())
    }

    /// Takes [`STEPS_PER_ROUND`] steps, and gives the largest change of the last.
    pub fn round(&mut self, stream: &Stream) -> Result<f32> {
        match &self.graph {
            Some(graph) => stream.replay(graph)?,
            None => self.queue_round(stream)?,
        }
        let mut bits = [0];
        stream.read(&mut bits, &self.residual)?;
        Ok(f32::from_bits(bits[0]))
    }

    pub fn plate(&self, stream: &Stream) -> Result<Vec<f32>> {
        stream.download(&self.current)
    }

    fn queue_round(&mut self, stream: &Stream) -> Result<()> {
        for _ in 0..STEPS_PER_ROUND {
            std::mem::swap(&mut self.current, &mut self.previous);
            let (x, y) = (self.previous.view(self.shape)?, self.current.view_mut(self.shape)?);
            Stencil::launch(stream, StencilArgs { x, y })?;
        }
        Fill::launch(stream, FillArgs::new(0, &mut self.residual))?;
        let (before, after) = (self.previous.as_slice(), self.current.as_slice());
        let bits = self.residual.as_slice_mut();
        LargestChange::launch(stream, LargestChangeArgs { before, after, bits })
    }
}
