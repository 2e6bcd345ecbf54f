//! The JSON of a run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tilekit::timing::Timing;

use crate::families::is_grouped;
use crate::random::Draw;

/// Measurements on one kind of device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The product's name.
    pub device: String,
    /// The driver and the host's processor, for people to read.
    #[serde(default)]
    pub machine: String,
    /// What the latest run was built from.
    pub commit: String,
    /// The random cases among them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub random: Option<Draw>,
    /// At most one for each name.
    pub cases: Vec<Row>,
}

/// One case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// Its name.
    pub case: String,
    /// The times.
    #[serde(flatten)]
    pub measured: Measured,
    /// The least traffic.
    pub bytes: usize,
    /// The arithmetic, where that is what bounds the case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flops: Option<usize>,
    /// What it was built from.
    pub commit: String,
}

/// The outcome of a race, in microseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// Our median.
    pub us: f64,
    /// Each peer's median.
    pub peers: BTreeMap<String, f64>,
    /// The range of the middle half of our samples.
    pub spread_us: f64,
    /// The heap allocations of one sample's launches, where they are counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocations: Option<u64>,
    /// With `--sweep`, the median of a few samples of each of the op's variants and configurations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sweep: BTreeMap<String, f64>,
    /// Why each missing peer is missing.
    #[serde(skip)]
    pub failures: Vec<String>,
}

pub(crate) fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

impl Measured {
    pub(crate) fn new(ours: &Timing) -> Self {
        let (us, spread_us) = (microseconds(ours.median()), microseconds(ours.spread()));
        Self { us, spread_us, ..Self::default() }
    }

    pub(crate) fn add_peer(&mut self, name: &str, timing: &Timing) {
        self.peers.insert(name.into(), microseconds(timing.median()));
    }
}

impl Results {
    /// Reads a file that [`write`](Self::write) made.
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || -> Result<Self> {
            let text = fs::read_to_string(path)?;
            let results: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            for Row { case, measured, .. } in &results.cases {
                let mut times = measured.peers.values().chain([&measured.us]);
                ensure!(times.all(|&time| time > 0.0), "{case} has a time that is not above 0");
            }
            Ok(results)
        };
        parse().with_context(|| format!("cannot read the results in {}", path.display()))
    }

    /// Writes the JSON.
    pub fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self)? + "\n";
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Takes a newer run's cases, and keeps the others but for an older draw's.
    pub fn merge(&mut self, newer: Self) -> Result<()> {
        ensure!(
            newer.device == self.device,
            "the new results are from {} and the others from {}; one file holds one device's",
            newer.device,
            self.device
        );
        if let Some(older) = newer.random.and_then(|draw| self.random.replace(draw)) {
            let drawn = older.cases();
            let is_kept = |name: &str| is_grouped(name) || drawn.iter().all(|it| it.1 != name);
            self.cases.retain(|row| is_kept(&row.case));
        }
        for row in newer.cases {
            match self.cases.iter_mut().find(|old| old.case == row.case) {
                Some(old) => *old = row,
                None => self.cases.push(row),
            }
        }
        (self.machine, self.commit) = (newer.machine, newer.commit);
        Ok(())
    }
}
