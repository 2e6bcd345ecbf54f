//! The method: the sides take turns, each sample starts cold, and every output is checked.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tilekit::timing::{Timer, Timing};
use tilekit::{Buffer, Element, Launch, Platform, Stream, Variant};

use crate::data;
use crate::peers::{Peers, cub, torch};
use crate::results::{Measured, microseconds};

const WARM_UP_ROUNDS: usize = 3;
const ROUNDS: usize = 21;
const SWEEP_SAMPLES: usize = 3;
/// Of one case. What is left by then is left out.
const SWEEP_LIMIT: Duration = Duration::from_millis(300);

/// Finds a wrong element in an output.
pub type Check<'a, T> = &'a (dyn Fn(&[T]) -> Result<()> + 'a);

/// Us or a peer, with the memory that it works on.
pub trait Side {
    /// Does the work from a cold cache, and gives its time.
    fn sample(&mut self) -> Result<Duration>;
    /// Checks what the last sample left.
    fn check(&mut self) -> Result<()>;
}

/// A side made of two functions that share its output.
pub fn side<'a, State: 'a>(
    state: State,
    sample: impl FnMut(&mut State) -> Result<Duration> + 'a,
    check: impl FnMut(&mut State) -> Result<()> + 'a,
) -> Box<dyn Side + 'a> {
    struct Parts<State, Sample, Check>(State, Sample, Check);

    impl<State, Sample, Check> Side for Parts<State, Sample, Check>
    where
        Sample: FnMut(&mut State) -> Result<Duration>,
        Check: FnMut(&mut State) -> Result<()>,
    {
        fn sample(&mut self) -> Result<Duration> {
            self.1(&mut self.0)
        }

        fn check(&mut self) -> Result<()> {
            self.2(&mut self.0)
        }
    }

    Box::new(Parts(state, sample, check))
}

/// Where one case runs.
pub struct Bench {
    /// Our stream, on the case's device.
    pub stream: Stream,
    pub(crate) peers: Rc<Peers>,
    pub(crate) bytes: usize,
    pub(crate) sweeps: bool,
    pub(crate) cub: Option<cub::Program>,
    pub(crate) torch: Option<torch::Program>,
}

impl Bench {
    /// A race with our side alone in it, so far.
    pub fn race<'a>(&'a self, ours: Box<dyn Side + 'a>) -> Race<'a> {
        Race { bench: self, sides: vec![("tilekit", ours)], failures: Vec::new() }
    }

    /// A race in which we `launch` an op into an output of `len` elements.
    pub fn race_op<'a, T: Element>(
        &'a self,
        len: usize,
        mut launch: impl FnMut(&mut Buffer<T>) -> tilekit::Result<()> + 'a,
        check: Check<'a, T>,
    ) -> Result<Race<'a>> {
        Ok(self.race(side(
            self.poisoned(len)?,
            move |output| self.time_launch(&mut || launch(output)),
            move |output| check(&self.stream.download(&*output)?),
        )))
    }

    /// With `--sweep`, times each variant and configuration that `args` allow. `launch` is given each in
    /// turn. Their outputs are not checked.
    pub fn sweep<L: Launch>(
        &self,
        args: &L::Arguments<'_>,
        mut launch: impl FnMut(Variant) -> tilekit::Result<()>,
    ) -> Result<BTreeMap<String, f64>> {
        let (device, mut times) = (self.stream.device(), BTreeMap::new());
        if !self.sweeps {
            return Ok(times);
        }
        let mut all = L::configurations(device, args)?;
        fastrand::shuffle(&mut all);
        // Those of which there are hundreds go last.
        all.sort_by_key(|it| it.setting("stages").is_some());
        let (began, mut best) = (Instant::now(), f64::MAX);
        for variant in L::variants(device, args)?.into_iter().chain(all) {
            let mut time = |samples| {
                let timer = Timer::new().cold_cache(true).warm_up(0).samples(samples);
                timer.time(&self.stream, || launch(variant)).map(|it| microseconds(it.median()))
            };
            // A kernel's first launch loads its code.
            let first = if variant.setting("stages").is_some() { time(1)? } else { 0.0 };
            let us = if first > 1.2 * best { first } else { time(SWEEP_SAMPLES)? };
            best = best.min(us);
            times.insert(variant.to_string(), us);
            if began.elapsed() > SWEEP_LIMIT {
                break;
            }
        }
        Ok(times)
    }

    /// An output on the device that nothing has written.
    pub fn poisoned<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(self.stream.upload(&data::poisoned(len)?)?)
    }

    /// One sample of what `launch` queues: by device events on a GPU, else by the host's clock.
    pub fn time_launch(&self, launch: &mut dyn FnMut() -> tilekit::Result<()>) -> Result<Duration> {
        if self.platform() == Platform::Cpu {
            return self.time_host(|| Ok(launch().and_then(|()| self.stream.synchronize())?));
        }
        Ok(Timer::new().cold_cache(true).warm_up(0).samples(1).time(&self.stream, launch)?.median())
    }

    /// One sample by the host's clock, of `work` that waits for whatever it queues.
    pub fn time_host(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        // A cold timing of nothing overwrites the cache and waits for that.
        Timer::new().cold_cache(true).warm_up(0).samples(1).time(&self.stream, || Ok(()))?;
        // Its memory is given back in the stream's order, which must not fall into the sample.
        self.stream.synchronize()?;
        let start = Instant::now();
        work()?;
        Ok(start.elapsed())
    }

    pub(crate) fn platform(&self) -> Platform {
        self.stream.device().info().platform
    }
}

/// Our side and its peers. Each peer's module adds the method that enters it, which does nothing
/// on a device that the peer is not for.
#[must_use]
pub struct Race<'a> {
    pub(crate) bench: &'a Bench,
    sides: Vec<(&'static str, Box<dyn Side + 'a>)>,
    failures: Vec<String>,
}

impl<'a> Race<'a> {
    /// Enters a peer, unless the user has left it out. If it cannot run, the rest still do.
    pub fn peer(
        mut self,
        name: &'static str,
        make: impl FnOnce() -> Result<Box<dyn Side + 'a>>,
    ) -> Self {
        if self.bench.peers.is_wanted(name) {
            match make() {
                Ok(side) => self.sides.push((name, side)),
                Err(error) => self.failures.push(format!("{name}: {error:#}")),
            }
        }
        self
    }

    /// On the CPU, enters a plain parallel loop that fills an output of `len` elements.
    pub fn rayon<T: Element>(
        self,
        len: usize,
        run: impl Fn(&mut [T]) + 'a,
        check: Check<'a, T>,
    ) -> Self {
        let bench = self.bench;
        if bench.platform() != Platform::Cpu {
            return self;
        }
        let sample = move |output: &mut Vec<T>| {
            bench.time_host(|| {
                run(output);
                Ok(())
            })
        };
        self.peer("rayon", || Ok(side(data::poisoned(len)?, sample, move |output| check(output))))
    }

    /// Gives each side's median. A peer with a wrong output gets none, and ours is an error.
    pub fn run(self) -> Result<Measured> {
        let Self { mut sides, mut failures, .. } = self;
        let mut samples = vec![Vec::new(); sides.len()];
        for round in 0..WARM_UP_ROUNDS + ROUNDS {
            // The first turn moves on, so that no side always follows the same pause.
            for turn in 0..sides.len() {
                let index = (turn + round) % sides.len();
                let (name, side) = &mut sides[index];
                samples[index].push(side.sample().context(*name)?);
            }
        }
        let timing = |index: usize| Timing::from_samples(samples[index][WARM_UP_ROUNDS..].to_vec());
        sides[0].1.check().context("our output is wrong")?;
        let mut measured = Measured::new(&timing(0)?);
        for (index, (name, side)) in sides.iter_mut().enumerate().skip(1) {
            match side.check() {
                Ok(()) => measured.add_peer(name, &timing(index)?),
                Err(error) => failures.push(format!("{name}: its output is wrong: {error:#}")),
            }
        }
        Ok(Measured { failures, ..measured })
    }
}
