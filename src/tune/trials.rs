//! Checking and timing each choice, on copies of the arguments.

use indicatif::{ProgressBar, ProgressStyle};

use super::choice::{Choice, regions};
use super::compare::Output;
use super::report::Candidate;
use crate::backend::ArgName;
use crate::error::{Error, Result};
use crate::kernel::{Launch, OpArgs};
use crate::ops::{Fill, FillArgs};
use crate::runtime::{Guard, ScratchCopies, Stream};
use crate::timing::{Timer, Timing};

/// A card's speed drifts, so the candidates take turns this many times.
const ROUNDS: usize = 3;

/// How candidates are judged.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub timer: Timer,
    pub tolerance: Option<f64>,
    pub progress: bool,
    pub configurations: bool,
}

/// What the outputs hold before a launch. An output may hold the right answer already, which
/// would hide a candidate that skips some of it; poison alone would hide one that works in place.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    AsGiven,
    Poisoned,
}

struct Trials<'c, 'a, L: Launch> {
    stream: &'c Stream,
    args: &'c L::Arguments<'a>,
    copies: ScratchCopies<'c>,
    rules: Rules,
}

/// The default is first, and has a timing.
pub fn run<L: Launch>(
    stream: &Stream,
    args: &L::Arguments<'_>,
    rules: Rules,
) -> Result<Vec<Candidate>> {
    let choices = Choice::all::<L>(stream.device(), args, rules.configurations)?;
    args.visit(ArgName::named("args"), &mut |name, region| stream.admit(name, region))?;
    let regions = regions(args);
    let _guard = Guard::of_arguments(&regions);
    let mut trials =
        Trials::<L> { stream, args, copies: ScratchCopies::new(stream, regions)?, rules };
    let progress = progress_bar(L::op_name(), choices.len() * (1 + ROUNDS), rules.progress);

    let as_given = trials.outputs(Choice::Default, Start::AsGiven)??;
    let mut references = vec![(Start::AsGiven, as_given)];
    // An op that reads its output may refuse poison.
    let poisoned = trials.outputs(Choice::Default, Start::Poisoned)?;
    references.extend(poisoned.map(|outputs| (Start::Poisoned, outputs)));
    let mut outcomes = Vec::new();
    for &choice in &choices {
        progress.set_message(format!("checking {choice}"));
        let fault = match choice {
            Choice::Default => None,
            _ => trials.fault(choice, &references)?,
        };
        outcomes.push(fault.map_or(Ok(Vec::new()), Err));
        progress.inc(1);
    }
    for _ in 0..ROUNDS {
        for (&choice, trial) in choices.iter().zip(&mut outcomes) {
            if let Ok(samples) = trial {
                progress.set_message(format!("timing {choice}"));
                trials.copies.reset()?;
                let timing = rules.timer.time(stream, || trials.launch(choice))?;
                samples.extend_from_slice(timing.samples());
            }
            progress.inc(1);
        }
    }
    progress.finish_and_clear();
    let candidate = |(choice, trial): (Choice, Result<_, String>)| {
        let outcome = match trial {
            Ok(samples) => Ok(Timing::from_samples(samples)?),
            Err(fault) => Err(fault),
        };
        Ok(Candidate { choice, outcome })
    };
    choices.into_iter().zip(outcomes).map(candidate).collect()
}

impl<L: Launch> Trials<'_, '_, L> {
    fn launch(&self, choice: Choice) -> Result<()> {
        // SAFETY: on this stream the copies stand in for all the memory.
        unsafe { choice.launch_duplicate::<L>(&self.copies.stream, self.args) }
    }

    /// The inner error is the choice's own. The outer one ends the trials.
    fn outputs(&mut self, choice: Choice, start: Start) -> Result<Result<Vec<Output>>> {
        self.copies.reset()?;
        for (output, _) in self.copies.outputs().filter(|_| start == Start::Poisoned) {
            Fill::launch(self.stream, FillArgs::new(u8::MAX, output))?;
        }
        match self.launch(choice) {
            Ok(()) => {}
            Err(error @ (Error::Fault { .. } | Error::Poisoned { .. })) => return Err(error),
            Err(error) => return Ok(Err(error)),
        }
        let outputs = self.copies.outputs().map(|(output, element_type)| {
            Ok(Output { bytes: self.stream.download(output.as_slice())?, element_type })
        });
        outputs.collect::<Result<_>>().map(Ok)
    }

    fn fault(
        &mut self,
        choice: Choice,
        references: &[(Start, Vec<Output>)],
    ) -> Result<Option<String>> {
        for (start, expected) in references {
            let found = match self.outputs(choice, *start)? {
                Ok(found) => found,
                Err(error) => return Ok(Some(error.to_string())),
            };
            for (number, pair) in found.iter().zip(expected).enumerate() {
                if let Some(difference) = pair.0.difference(pair.1, self.rules.tolerance)? {
                    return Ok(Some(format!("in output {number}, {difference}")));
                }
            }
        }
        Ok(None)
    }
}

/// It is drawn only on a terminal.
fn progress_bar(op: String, steps: usize, shown: bool) -> ProgressBar {
    let style = ProgressStyle::with_template("tuning {prefix} {bar:24} {percent:>3}% {msg}");
    let bar = if shown { ProgressBar::new(steps as u64) } else { ProgressBar::hidden() };
    bar.with_style(style.expect("the template is valid")).with_prefix(op)
}
