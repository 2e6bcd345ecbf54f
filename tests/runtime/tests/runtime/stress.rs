//! Eight threads on eight streams that share, drop and reallocate buffers.

use std::sync::RwLock;

use fastrand::Rng;
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

const THREADS: u64 = 8;
const SLOTS: usize = 24;

/// A buffer that should hold `start + i * step`, which every operation here keeps true.
struct Ramp {
    buffer: Buffer<u32>,
    start: u32,
    step: u32,
}

impl Ramp {
    fn new(stream: &Stream, rng: &mut Rng) -> Result<Self> {
        let len = 1 << rng.usize(..15);
        let (mut buffer, start, step) =
            (stream.scratch(len + rng.usize(..len))?, rng.u32(..), rng.u32(..));
        Iota::launch(stream, IotaArgs::new(&mut buffer).start(start).step(step))?;
        Ok(Self { buffer, start, step })
    }

    fn plus(&self, stream: &Stream, other: &Self) -> Result<Self> {
        let len = self.buffer.len().min(other.buffer.len());
        let (a, b, mut buffer) =
            (self.buffer.slice(..len)?, other.buffer.slice(..len)?, stream.scratch(len)?);
        VectorAdd::launch(stream, VectorAddArgs::new(a, b, &mut buffer))?;
        let (start, step) =
            (self.start.wrapping_add(other.start), self.step.wrapping_add(other.step));
        Ok(Self { buffer, start, step })
    }

    fn check(&self, stream: &Stream) -> Result<()> {
        let expected =
            std::iter::successors(Some(self.start), |value| Some(value.wrapping_add(self.step)));
        let expected: Vec<_> = expected.take(self.buffer.len()).collect();
        assert!(stream.download(&self.buffer)? == expected, "a buffer holds the wrong values");
        Ok(())
    }
}

fn one_operation(slots: &[RwLock<Ramp>], stream: &mut Stream, rng: &mut Rng) -> Result<()> {
    // Locks are taken in rising order.
    let first = rng.usize(..SLOTS - 1);
    let (low, high) = (&slots[first], &slots[rng.usize(first + 1..SLOTS)]);
    let any = &slots[rng.usize(..SLOTS)];
    let replace =
        |stream: &Stream, ramp| std::mem::replace(&mut *any.write().unwrap(), ramp).check(stream);
    match rng.u32(..100) {
        ..30 => {
            let sum = low.read().unwrap().plus(stream, &high.read().unwrap())?;
            *any.write().unwrap() = sum;
        }
        30..60 => {
            let mut ramp = any.write().unwrap();
            ramp.start = ramp.start.wrapping_add(1);
            increment(stream, &mut ramp.buffer)?;
        }
        60..75 => {
            let mut ramp = any.write().unwrap();
            let mut twin = stream.scratch(ramp.buffer.len())?;
            stream.copy(&mut twin, &ramp.buffer)?;
            ramp.buffer = twin;
        }
        75..90 => replace(stream, Ramp::new(stream, rng)?)?,
        90..99 => any.read().unwrap().check(stream)?,
        _ => *stream = device().stream()?,
    }
    Ok(())
}

fn stress(seed: u64, operations: u64) -> Result<()> {
    let (stream, mut rng) = (stream(), Rng::with_seed(seed));
    let slots = (0..SLOTS).map(|_| Ramp::new(&stream, &mut rng).map(RwLock::new));
    let slots = slots.collect::<Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            let (slots, mut rng) = (&slots, rng.fork());
            scope.spawn(move || {
                let mut stream = device().stream().unwrap();
                (0..operations / THREADS)
                    .for_each(|_| one_operation(slots, &mut stream, &mut rng).unwrap());
            });
        }
    });
    slots.iter().try_for_each(|ramp| ramp.read().unwrap().check(&stream))
}

#[test]
fn shared_buffers_stay_right() -> Result<()> {
    stress(1, 4000)
}

fn resident_bytes() -> usize {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4096
}

/// The operations allocate some 5 GB in all, so a leak of even 1% of it would show.
#[test]
#[ignore = "needs a GPU"]
fn gpu_alone_a_million_operations_stay_right_in_flat_memory() -> Result<()> {
    const SLACK: usize = 32 << 20;
    stress(2, 40_000)?;
    let (free, resident) = (gpu().free_memory()?, resident_bytes());
    stress(3, 1_000_000)?;
    let growth =
        (free.saturating_sub(gpu().free_memory()?), resident_bytes().saturating_sub(resident));
    println!("bytes gained on the device and on the host: {growth:?}");
    assert!(growth.0 <= SLACK && growth.1 <= SLACK, "memory grew by {growth:?}");
    Ok(())
}
