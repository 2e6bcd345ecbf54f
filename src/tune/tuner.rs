//! The winners, and launching with them.

use std::path::PathBuf;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::class::Key;
use super::entry::Entry;
use super::trials::{self, Rules};
use super::{Choice, Report, report, store};
use crate::error::{Error, Result};
use crate::kernel::Launch;
use crate::runtime::Stream;
use crate::timing::Timer;

/// Tunes ops, remembers each winner by device, op and class of shapes, and launches with them.
///
/// Only [`tune`](Self::tune) times anything, and only [`launch`](Self::launch) uses a winner: an
/// op's own `launch` is never affected.
#[derive(Debug)]
pub struct Tuner {
    path: Option<PathBuf>,
    rules: Rules,
    winners: RwLock<FxHashMap<Key, Winner>>,
}

#[derive(Debug, Clone)]
enum Winner {
    /// From the file, and perhaps for other code.
    Stored(Entry),
    Current(Choice),
}

impl Tuner {
    /// With the file `tuning.toml` in `TILEKIT_CACHE_DIR`, or else in the user's cache folder.
    pub fn new() -> Result<Self> {
        let folder = tilekit_compile::cache_folder().ok_or_else(|| {
            Error::unsupported("there is no home folder; set TILEKIT_CACHE_DIR").in_op("Tuner")
        })?;
        Self::open(folder.join("tuning.toml"))
    }

    /// With a file of the caller's, which need not exist. An entry that cannot be read is logged
    /// and passed over; a file of a later format version is an error.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let entries = store::read(&path)?;
        let winners = entries.into_iter().map(|entry| (entry.key.clone(), Winner::Stored(entry)));
        Ok(Self { path: Some(path), winners: RwLock::new(winners.collect()), ..Self::in_memory() })
    }

    /// With no file.
    pub fn in_memory() -> Self {
        let rules = Rules {
            timer: Timer::new().samples(7),
            tolerance: None,
            progress: true,
            configurations: false,
        };
        Self { path: None, rules, winners: RwLock::default() }
    }

    /// Sets how each of a candidate's three turns is timed. The default is 7 samples, warm.
    pub fn timer(mut self, timer: Timer) -> Self {
        self.rules.timer = timer;
        self
    }

    /// Sets how far a float of a candidate's may be from the default's, as a share of that
    /// element's size plus the median size. Other types must match exactly.
    pub fn tolerance(mut self, share: f64) -> Self {
        self.rules.tolerance = Some(share);
        self
    }

    /// Whether to try each of an op's [`configurations`](Launch::configurations) too, of which a
    /// product may have hundreds. By default it does not.
    pub fn configurations(mut self, tried: bool) -> Self {
        self.rules.configurations = tried;
        self
    }

    /// Whether to draw a progress bar when standard error is a terminal, as it does by default.
    pub fn progress(mut self, shown: bool) -> Self {
        self.rules.progress = shown;
        self
    }

    /// Checks and times each variant and block on copies of the arguments, and stores the winner.
    /// The arguments, which are in the device's memory, stay as they are.
    pub fn tune<L: Launch>(&self, stream: &Stream, args: &L::Arguments<'_>) -> Result<Report> {
        stream.refuse_in_capture("tune")?;
        if let Some(share) = self.rules.tolerance.filter(|share| !(0.0..1.0).contains(share)) {
            let problem = format!("is {share}; it must be at least 0 and under 1");
            return Err(Error::invalid_argument("tolerance", problem).in_op("Tuner"));
        }
        let key = Key::of::<L>(stream.device(), args)?;
        let candidates = trials::run::<L>(stream, args, self.rules);
        let candidates = candidates.map_err(|error| error.in_op(L::op_name()))?;
        let winner = report::winner(&candidates);
        let entry = Entry::new(key.clone(), winner.code::<L>(stream, args), winner);
        let stored = self.path.as_ref().map_or(Ok(()), |path| store::add(path, &entry));
        if let Err(error) = &stored {
            log::warn!("the winner for {} is not stored: {error}", key.op);
        }
        self.winners.write().insert(key.clone(), Winner::Current(winner));
        Ok(Report { op: key.op, class: key.class, candidates, winner, stored })
    }

    /// The winner for these arguments, if there is one for this very code and it applies to them.
    pub fn winner<L: Launch>(
        &self,
        stream: &Stream,
        args: &L::Arguments<'_>,
    ) -> Result<Option<Choice>> {
        let key = Key::of::<L>(stream.device(), args)?;
        let applies = |choice: &Choice| choice.applies::<L>(stream.device(), args);
        let entry = match self.winners.read().get(&key) {
            None => return Ok(None),
            Some(Winner::Current(choice)) => return Ok(Some(*choice).filter(applies)),
            Some(Winner::Stored(entry)) => entry.clone(),
        };
        let known = [L::VARIANTS, &L::configurations(stream.device(), args)?].concat();
        let Some(choice) = entry.choice(&known).filter(applies) else { return Ok(None) };
        if Entry::new(key.clone(), choice.code::<L>(stream, args), choice).code != entry.code {
            log::info!("{} has changed since it was tuned for {}", key.op, key.class);
            self.winners.write().remove(&key);
            return Ok(None);
        }
        self.winners.write().insert(key, Winner::Current(choice));
        Ok(Some(choice))
    }

    /// Launches as the [`winner`](Self::winner) does, or else as a plain launch. It never tunes.
    pub fn launch<L: Launch>(&self, stream: &Stream, args: L::Arguments<'_>) -> Result<()> {
        self.winner::<L>(stream, &args)?.unwrap_or(Choice::Default).launch::<L>(stream, args)
    }
}
