//! Launches one group of words and holds each thread's reports to the expected values.

use std::collections::BTreeSet;
use std::fmt::Debug;

use conformance_tests::{Group, HipWords, Libraries, ProbeArgs, Vendors, Words};
use tilekit::prelude::*;

pub fn devices() -> Vec<Device> {
    let mut devices = vec![Device::best().unwrap()];
    if std::env::var_os("TILEKIT_DEVICE").is_none() {
        let checked = ["cpu-checked", "cpu-checked-wave64", "cpu-checked-sm90"];
        devices.extend(checked.map(|name| Device::open(name).unwrap()));
    }
    devices
}

/// Well-mixed bits that depend only on `seed`.
pub fn scrambled(seed: u64) -> u64 {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = mix(mix(seed + 1));
    bits ^ bits >> 29
}

pub struct Probe {
    pub group: Group,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub inputs: Vec<u64>,
    pub cells: Vec<u64>,
    pub slots: usize,
}

impl Probe {
    pub fn new(group: Group, grid: [u32; 3], block: [u32; 3]) -> Self {
        let threads = grid.iter().chain(&block).product::<u32>() as usize;
        let inputs = (0..threads.next_multiple_of(2) as u64).map(scrambled).collect();
        Self { group, grid, block, inputs, cells: vec![0; (2 * threads).max(48)], slots: 48 }
    }

    pub fn line(group: Group, blocks: u32, threads: u32) -> Self {
        Self::new(group, [blocks, 1, 1], [threads, 1, 1])
    }

    /// A thread for each input; the last block is filled up with copies of the first input.
    pub fn over(group: Group, mut inputs: Vec<u64>) -> Self {
        inputs.resize(inputs.len().next_multiple_of(64), inputs[0]);
        Self { inputs: inputs.clone(), ..Self::line(group, inputs.len() as u32 / 64, 64) }
    }

    pub fn launch(&self, device: &Device) -> Result<Outcome> {
        let threads = self.grid.iter().chain(&self.block).product::<u32>() as usize;
        let stream = device.stream()?;
        let inputs = stream.upload(&self.inputs)?;
        let mut cells = stream.upload(&self.cells)?;
        let mut reports = stream.zeros::<u64>(2 * threads * self.slots)?;
        let args = ProbeArgs {
            group: self.group,
            grid: self.grid,
            block: self.block,
            inputs: inputs.slice(..)?,
            cells: cells.slice_mut(..)?,
            reports: reports.slice_mut(..)?,
            slots: self.slots as u32,
        };
        match self.group {
            Group::MathsF32 | Group::MathsF64 | Group::FastMaths | Group::Print | Group::Assert => {
                Libraries::launch(&stream, args)?
            }
            Group::Hip => HipWords::launch(&stream, args)?,
            group if group as u32 >= Group::LaneSets as u32 => Vendors::launch(&stream, args)?,
            _ => Words::launch(&stream, args)?,
        }
        Ok(Outcome {
            wave: device.info().wave_size as usize,
            cells: stream.download(&cells)?,
            device: device.to_string(),
            reports: stream.download(&reports)?,
            slots: self.slots,
            examined: BTreeSet::from([0]),
        })
    }

    /// Runs on each device. `examine` must look at everything that was reported.
    pub fn check(&self, examine: impl Fn(&mut Outcome)) {
        for device in devices() {
            let mut outcome = self.launch(&device).unwrap_or_else(|e| panic!("on {device}: {e}"));
            examine(&mut outcome);
            let mut keys = outcome.reports.iter().step_by(2);
            let unexamined = keys.position(|key| !outcome.examined.contains(key));
            assert_eq!(unexamined, None, "nothing is expected of this report");
        }
    }
}

pub struct Outcome {
    pub wave: usize,
    pub cells: Vec<u64>,
    pub device: String,
    reports: Vec<u64>,
    slots: usize,
    examined: BTreeSet<u64>,
}

impl Outcome {
    /// What each thread reported for an expression.
    pub fn values<T: Value>(&mut self, expression: &str) -> Vec<T> {
        let fnv = |key: u64, byte| (key ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let key = expression.bytes().fold(0xcbf2_9ce4_8422_2325, fnv);
        self.examined.insert(key);
        let threads = self.reports.chunks(2 * self.slots).enumerate();
        threads
            .map(|(id, reports)| match reports.chunks(2).find(|report| report[0] == key) {
                Some(report) => T::decode(report[1]),
                None => panic!("on {}, thread {id} did not report `{expression}`", self.device),
            })
            .collect()
    }

    /// `expected` gives the exact value for a thread's place in the whole grid.
    #[track_caller]
    pub fn expect<T: Value>(&mut self, expression: &str, expected: impl Fn(usize) -> T) {
        for (id, found) in self.values::<T>(expression).into_iter().enumerate() {
            let (expected, device) = (expected(id), &self.device);
            assert!(
                found.is(expected),
                "on {device}, `{expression}` is {found:?} in thread {id}, not {expected:?}"
            );
        }
    }
}

pub trait Value: Copy + Debug + PartialEq {
    fn decode(bits: u64) -> Self;

    fn is(self, other: Self) -> bool {
        self == other
    }
}

macro_rules! integer_values {
    ($($T:ty),*) => {$(
        impl Value for $T {
            fn decode(bits: u64) -> Self {
                let value = bits as Self;
                assert_eq!(value as u64, bits, "the kernel's value has another width or sign");
                value
            }
        }
    )*};
}
integer_values!(i8, u8, i16, u16, i32, u32, i64, u64, usize);

impl Value for bool {
    fn decode(bits: u64) -> Self {
        bits != 0
    }
}

impl Value for f64 {
    fn decode(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    /// Tells the zeros apart, but not NaNs, whose payloads differ between devices.
    fn is(self, other: Self) -> bool {
        self.to_bits() == other.to_bits() || self.is_nan() && other.is_nan()
    }
}
