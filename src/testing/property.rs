//! The runner.

use std::fmt::Display;
use std::str::FromStr;

use proptest::strategy::{Just, Strategy};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

use super::case::Rig;
use super::recipe::recipes;
use super::trial::{AnyTrials, Trials};
use super::{Case, Outcome, devices};
use crate::device_info::DeviceInfo;
use crate::kernel::Variant;
use crate::runtime::Device;

/// While a variant has not been exercised, the cases are drawn again up to this many times in all.
const MAX_ROUNDS: usize = 8;

type IsDue = dyn Fn(Variant, &DeviceInfo) -> bool;

/// A property test of an op. The [module's page](super) has an example.
#[must_use = "nothing is tested until `check` or `example` is called"]
pub struct Property {
    cases: u32,
    seed: u64,
    devices: Option<Vec<Device>>,
    is_due: Box<IsDue>,
}

impl Default for Property {
    fn default() -> Self {
        let is_due =
            |variant: Variant, device: &DeviceInfo| variant.is_portable() || !device.checked;
        Self { cases: 32, seed: 0, devices: None, is_due: Box::new(is_due) }
    }
}

impl Property {
    /// 32 cases from seed 0, on all [`devices`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of cases. `TILEKIT_CASES` overrides it.
    pub fn cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }

    /// Sets the seed. `TILEKIT_SEED` overrides it.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Tests on these devices, whatever `TILEKIT_DEVICE` says.
    pub fn on(self, devices: impl IntoIterator<Item = Device>) -> Self {
        Self { devices: Some(devices.into_iter().collect()), ..self }
    }

    /// Says which variants must be exercised on which device, such as one for Hopper only where
    /// `device.arch == "sm_90"`, as on `cpu-checked-sm90`. By default every variant is due everywhere,
    /// but on checked devices only the portable ones. A variant that is not due is still tested where it applies.
    pub fn variants_due(self, is_due: impl Fn(Variant, &DeviceInfo) -> bool + 'static) -> Self {
        Self { is_due: Box::new(is_due), ..self }
    }

    /// Runs `test` on values drawn from a proptest strategy.
    ///
    /// # Panics
    /// With the smallest failing case and its seed; or if a variant that is due never got a case
    /// with an output element.
    #[track_caller]
    pub fn check<S: Strategy>(
        self,
        strategy: S,
        test: impl Fn(&mut Case<'_>, S::Value) -> Outcome,
    ) {
        self.run(&Trials { strategy, test });
    }

    #[track_caller]
    fn run(self, trials: &dyn AnyTrials) {
        let cases = setting("TILEKIT_CASES").unwrap_or(self.cases);
        let seed = setting("TILEKIT_SEED").unwrap_or(self.seed);
        let rig = self.rig();
        let strategy = (trials, recipes());
        let mut runner = TestRunner::new(Config {
            cases,
            rng_seed: RngSeed::Fixed(seed),
            // The seed repeats a failure, and nothing is written into the source tree.
            failure_persistence: None,
            max_shrink_iters: 4096,
            ..Config::default()
        });
        let mut gap = None;
        for _ in 0..MAX_ROUNDS {
            let mut round = TestRunner::new_with_rng(runner.config().clone(), runner.new_rng());
            let outcome = round.run(&strategy, |(trial, recipes)| match rig.faulted.get() {
                // Passing every simpler case keeps the one that crashed in the report.
                true => Ok(()),
                false => trial.run(&mut Case::new(&rig, &recipes)),
            });
            match outcome {
                Ok(()) => gap = rig.coverage.borrow().gap(&self.is_due),
                Err(TestError::Abort(reason)) => panic!("too few cases could be drawn: {reason}"),
                Err(TestError::Fail(reason, (value, _))) => panic!(
                    "{reason}\nsmallest failing case: {value:?}\nrepeat it with TILEKIT_SEED={seed} \
                     TILEKIT_CASES={cases}"
                ),
            }
            if gap.is_none() {
                break;
            }
        }
        if let Some(gap) = gap {
            panic!("{gap}");
        }
    }

    /// Runs `test` once, for a case worked out by hand. It tries each variant that applies, and none
    /// is due.
    #[track_caller]
    pub fn example(self, test: impl Fn(&mut Case<'_>) -> Outcome) {
        self.cases(1).variants_due(|_, _| false).check(Just(()), |case, ()| test(case));
    }

    #[track_caller]
    fn rig(&self) -> Rig {
        let devices = self.devices.as_deref().unwrap_or_else(|| devices());
        match devices.iter().map(Device::stream).collect() {
            Ok(streams) => {
                Rig { streams, coverage: Default::default(), faulted: Default::default() }
            }
            Err(error) => panic!("{error}"),
        }
    }
}

#[track_caller]
fn setting<N: FromStr<Err: Display>>(name: &str) -> Option<N> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty())?;
    match text.to_string_lossy().trim().parse() {
        Ok(number) => Some(number),
        Err(error) => panic!("{name} is {text:?}, but must be a whole number: {error}"),
    }
}
