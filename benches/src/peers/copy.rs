//! The `copy` peer: a case's least traffic at the rate of a large copy on the device.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use tilekit::{Buffer, Platform};

use crate::data;
use crate::race::{Bench, Race, side};

const BYTES: usize = 1 << 30;

pub struct Buffers {
    source: Buffer<f32>,
    destination: Buffer<f32>,
}

impl Buffers {
    /// Every case repeats the same copy, so it is checked here, once.
    fn new(bench: &Bench) -> Result<RefCell<Self>> {
        let (stream, host) = (&bench.stream, data::random(BYTES / size_of::<f32>())?);
        let (source, mut destination) = (stream.upload(&host)?, stream.zeros(host.len())?);
        stream.copy(&mut destination, &source)?;
        ensure!(stream.download(&destination)? == host, "the copy differs from its source");
        Ok(RefCell::new(Self { source, destination }))
    }
}

impl Race<'_> {
    /// On a GPU, enters the driver's copy of 1 GiB, scaled to the plan's bytes.
    pub fn copy(self) -> Self {
        let bench = self.bench;
        if bench.platform() == Platform::Cpu {
            return self;
        }
        let share = bench.bytes as f64 / (2 * BYTES) as f64;
        self.peer("copy", || {
            let sample = move |buffers: &mut &RefCell<Buffers>| {
                let Buffers { source, destination } = &mut *buffers.borrow_mut();
                let mut copy = || bench.stream.copy(&mut *destination, &*source);
                Ok(bench.time_launch(&mut copy)?.mul_f64(share))
            };
            Ok(side(bench.peers.copy.get(|| Buffers::new(bench))?, sample, |_| Ok(())))
        })
    }
}
