//! What tuning found.

use std::fmt;

use super::Choice;
use crate::error::Result;
use crate::timing::Timing;

/// One choice, with its time or the reason why it was rejected.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Candidate {
    /// How it launches.
    pub choice: Choice,
    /// It is rejected if it fails, or if its output differs from the default's.
    pub outcome: Result<Timing, String>,
}

/// The outcome of [`Tuner::tune`](super::Tuner::tune). Printing it gives a table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The op's name.
    pub op: String,
    /// The class of shapes that the winner is for.
    pub class: String,
    /// All that were tried, the default first.
    pub candidates: Vec<Candidate>,
    /// The fastest, or the default unless another leads it by more than the noise.
    pub winner: Choice,
    /// Whether the file took the winner. The tuner uses it either way.
    pub stored: Result<()>,
}

pub(super) fn winner(candidates: &[Candidate]) -> Choice {
    let timed = || candidates.iter().filter_map(|it| Some((it.choice, it.outcome.as_ref().ok()?)));
    match (timed().next(), timed().min_by_key(|(_, timing)| timing.median())) {
        (Some((_, default)), Some((choice, best)))
            if best.median() + best.spread().max(default.spread()) < default.median() =>
        {
            choice
        }
        _ => Choice::Default,
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.op, self.class)?;
        for Candidate { choice, outcome } in &self.candidates {
            let mark = if *choice == self.winner { '*' } else { ' ' };
            match outcome {
                Ok(timing) => write!(f, "\n{mark} {choice:<16} {timing}")?,
                Err(fault) => write!(f, "\n{mark} {choice:<16} rejected: {fault}")?,
            }
        }
        self.stored.as_ref().err().map_or(Ok(()), |error| write!(f, "\nnot stored: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::geometry::Dim3;

    const SMALL: Choice = Choice::Block(Dim3::x(64));

    fn timed(choice: Choice, samples: [u64; 3]) -> Candidate {
        let timing = Timing::from_samples(samples.map(Duration::from_micros)).unwrap();
        Candidate { choice, outcome: Ok(timing) }
    }

    #[test]
    fn a_lead_within_the_noise_does_not_count() {
        let default = timed(Choice::Default, [96, 100, 104]);
        assert_eq!(winner(&[default.clone(), timed(SMALL, [97, 97, 97])]), Choice::Default);
        assert_eq!(winner(&[default, timed(SMALL, [90, 91, 92])]), SMALL);
    }
}
