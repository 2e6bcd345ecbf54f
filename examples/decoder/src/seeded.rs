//! Weights that any program can make again, for tests and benchmarks. tests/reference.py has the same.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::{Config, Model, Number, WeightFormat};

/// A prime, so that no two rows of a matrix start at the same place in the pool.
const POOL: usize = 1_000_003;

impl<T: Number> Model<T> {
    /// Each tensor is a run of one pool of random numbers, from a place that its name gives. All are exact in `bf16`.
    pub fn seeded(stream: &Stream, config: Config, format: WeightFormat) -> Result<Self> {
        let mixed = |i: u64| (i * i % POOL as u64 * 48_271 + i) % POOL as u64;
        let bytes = Vec::from_iter((0..POOL as u64).map(|i| ((mixed(i) % 255) as i16 - 127) as i8));
        let bytes = stream.upload(&bytes)?;
        Self::new(stream, config, format, |name, shape| {
            let start = name.bytes().fold(0, |hash, byte| (hash * 131 + usize::from(byte)) % POOL);
            let len: usize = shape.iter().product();
            let laps = [(start + len).div_ceil(POOL), POOL];
            let (mut all, mut tensor) =
                (stream.scratch::<T>(laps[0] * POOL)?, stream.scratch(len)?);
            Cast::launch(
                stream,
                CastArgs::new(bytes.view([POOL])?.broadcast(laps)?, all.view_mut(laps)?),
            )?;
            // A product is then about as large as its inputs.
            let inputs = shape.get(1).map_or(1, |inputs| 1 << (inputs.ilog2() / 2));
            let scale =
                stream.upload(&[T::from(1.0 / (128 * inputs) as f64).unwrap_or(T::nan())])?;
            Binary::launch(
                stream,
                BinaryArgs::new(Operator::Mul, all.slice(start..start + len)?, &scale, &mut tensor),
            )?;
            Ok(tensor)
        })
    }
}
