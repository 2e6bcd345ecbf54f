//! How long a launch takes on the device.
//!
//! ```
//! use tilekit::ops::*;
//! use tilekit::prelude::*;
//! use tilekit::timing::Timer;
//!
//! let stream = Device::best()?.stream()?;
//! let mut y = stream.zeros::<f32>(10_000)?;
//! let timing = Timer::new().time(&stream, || Fill::launch(&stream, FillArgs::new(1.0, &mut y)))?;
//! assert!(timing.min() <= timing.median());
//! println!("{timing}");
//! # Ok::<(), Error>(())
//! ```

use std::fmt;
use std::time::Duration;

use crate::device_info::Platform;
use crate::error::{Error, Result};
use crate::runtime::{Buffer, Stream};

/// A pair of events costs a few microseconds, so a warm sample spans about this long.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(200);
const MAX_BATCH: u32 = 64;

/// The least memory to overwrite: it outlasts the call that queues it, and exceeds the caches of
/// devices that do not state their size.
const MIN_FILLER_BYTES: usize = 128 << 20;

/// Fills that hold the device back. Work that waits for the device can never be queued ahead.
const MAX_FILLS: u32 = 64;

/// Times work with the device's own clock.
///
/// It warms up first, so loading code is not counted. On a GPU it keeps the device busy until each
/// sample is wholly queued, so the time that the host takes to launch is not counted either.
#[derive(Debug, Clone, Copy)]
pub struct Timer {
    samples: usize,
    warm_up: usize,
    cold_cache: bool,
}

impl Default for Timer {
    fn default() -> Self {
        Self::new()
    }
}

impl Timer {
    /// 21 samples after 3 runs of warm-up, with a warm cache.
    pub const fn new() -> Self {
        Self { samples: 21, warm_up: 3, cold_cache: false }
    }

    /// Sets the number of samples, which is at least 1.
    pub const fn samples(mut self, samples: usize) -> Self {
        self.samples = samples;
        self
    }

    /// Sets the number of runs before the first sample.
    pub const fn warm_up(mut self, runs: usize) -> Self {
        self.warm_up = runs;
        self
    }

    /// Whether to overwrite the last-level cache before each sample, which is then a single run.
    /// With a warm cache, a sample of short work is the mean of several runs in a row.
    pub const fn cold_cache(mut self, cold: bool) -> Self {
        self.cold_cache = cold;
        self
    }

    /// Times what `launch` queues on `stream`. It is called many times, so work in place must bear
    /// repeating.
    pub fn time(&self, stream: &Stream, mut launch: impl FnMut() -> Result<()>) -> Result<Timing> {
        self.time_erased(stream, &mut launch)
    }

    fn time_erased(
        &self,
        stream: &Stream,
        launch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Timing> {
        stream.refuse_in_capture("Timer")?;
        if self.samples == 0 {
            return Err(no_samples().in_op("Timer"));
        }
        let mut sampler = Sampler::new(stream, self.cold_cache)?;
        (0..self.warm_up).try_for_each(|_| launch())?;
        let mut batch = 1;
        if !self.cold_cache {
            let runs = SHORTEST_SAMPLE.div_duration_f64(sampler.sample(1, launch)?);
            batch = (runs as u32).clamp(1, MAX_BATCH);
        }
        let samples = (0..self.samples).map(|_| sampler.sample(batch, launch));
        Timing::from_samples(samples.collect::<Result<Vec<_>>>()?)
    }
}

struct Sampler<'a> {
    stream: &'a Stream,
    cold_cache: bool,
    /// Whether the device runs beside the host, and so could wait for it.
    queues: bool,
    /// Filling it both evicts the cache and holds the device back.
    filler: Buffer<u8>,
    fills: u32,
}

impl<'a> Sampler<'a> {
    fn new(stream: &'a Stream, cold_cache: bool) -> Result<Self> {
        let device = stream.device().info();
        let queues = device.platform != Platform::Cpu;
        let fills = u32::from(queues || cold_cache);
        let bytes = if fills == 0 { 0 } else { MIN_FILLER_BYTES.max(2 * device.cache_bytes) };
        Ok(Self { stream, cold_cache, queues, filler: stream.scratch(bytes)?, fills })
    }

    /// The mean time of `batch` runs in a row.
    fn sample(&mut self, batch: u32, launch: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        loop {
            for _ in 0..self.fills {
                self.stream.zero(self.filler.as_slice_mut().region())?;
            }
            if self.fills > 0 && !self.cold_cache {
                launch()?;
            }
            // SAFETY: both events end with this turn of the loop.
            let stamp = || unsafe { self.stream.stamp() };
            let start = stamp()?;
            (0..batch).try_for_each(|_| launch())?;
            let end = stamp()?;
            let may_have_idled = self.queues && start.is_done()?;
            let elapsed = end.elapsed_since(&start)?;
            if !may_have_idled || self.fills == MAX_FILLS {
                return Ok(elapsed / batch);
            }
            self.fills *= 2;
        }
    }
}

/// The samples of one measurement. Printing it gives the median and the spread.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timing {
    sorted: Vec<Duration>,
}

impl Timing {
    /// Summarises samples taken in another way, or pools several timings. There must be one at least.
    pub fn from_samples(samples: impl IntoIterator<Item = Duration>) -> Result<Self> {
        let mut sorted: Vec<_> = samples.into_iter().collect();
        sorted.sort_unstable();
        if sorted.is_empty() { Err(no_samples()) } else { Ok(Self { sorted }) }
    }

    /// The time of one run in each sample, the shortest first.
    pub fn samples(&self) -> &[Duration] {
        &self.sorted
    }

    /// The typical time of one run.
    pub fn median(&self) -> Duration {
        self.quartile(2)
    }

    /// The shortest sample.
    pub fn min(&self) -> Duration {
        self.sorted[0]
    }

    /// The range of the middle half of the samples. A smaller difference of medians is noise.
    pub fn spread(&self) -> Duration {
        self.quartile(3) - self.quartile(1)
    }

    /// Interpolates between the two nearest samples.
    fn quartile(&self, which: usize) -> Duration {
        let quarters = (self.sorted.len() - 1) * which;
        let (below, above) = (self.sorted[quarters / 4], self.sorted[quarters.div_ceil(4)]);
        below + (above - below) / 4 * (quarters % 4) as u32
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, spread, count) = (self.median(), self.spread(), self.sorted.len());
        write!(f, "{median:.2?} (spread {spread:.2?}, {count} samples)")
    }
}

fn no_samples() -> Error {
    Error::invalid_argument("samples", "is 0; a timing needs at least 1")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::Device;

    fn timing(microseconds: &[u64]) -> Timing {
        Timing::from_samples(microseconds.iter().copied().map(Duration::from_micros)).unwrap()
    }

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_spread() {
        assert_eq!(timing(&[900, 3, 1, 4, 2]).to_string(), "3.00µs (spread 2.00µs, 5 samples)");
        assert_eq!(timing(&[4, 1, 2, 3]).to_string(), "2.50µs (spread 1.50µs, 4 samples)");
        assert_eq!(timing(&[7]).to_string(), "7.00µs (spread 0.00ns, 1 samples)");
    }

    #[test]
    fn a_cold_sample_is_one_run_after_the_warm_up() -> Result<()> {
        let (stream, mut runs) = (Device::open("cpu")?.stream()?, 0);
        let timing = Timer::new().cold_cache(true).warm_up(2).samples(3).time(&stream, || {
            runs += 1;
            Ok(())
        })?;
        assert_eq!((runs, timing.samples().len()), (5, 3));
        Ok(())
    }

    #[test]
    fn errors_reach_the_caller() -> Result<()> {
        let stream = Device::best()?.stream()?;
        let refused = Timer::new().samples(0).time(&stream, || Ok(())).unwrap_err();
        assert_eq!(refused.to_string(), "Timer: `samples` is 0; a timing needs at least 1");
        let failure = Error::invalid_argument("x", "is wrong");
        assert_eq!(Timer::new().time(&stream, || Err(failure.clone())), Err(failure));
        let captured = stream.capture(|stream| Timer::new().time(stream, || Ok(())).map(drop));
        assert!(captured.unwrap_err().to_string().contains("cannot be captured"));
        Ok(())
    }

    #[test]
    fn work_that_waits_for_the_device_is_still_timed() -> Result<()> {
        let stream = Device::best()?.stream()?;
        assert_eq!(Timer::new().samples(2).time(&stream, || stream.synchronize())?.sorted.len(), 2);
        Ok(())
    }
}
