//! The tuner. Who wins depends on the clock, so no test depends on that.

mod edits;
mod escapes;
mod files;
mod memory;
mod released;
mod trials;

use tilekit::prelude::*;
use tilekit::timing::Timer;
use tilekit::tune::Tuner;

fn stream() -> Stream {
    Device::best().unwrap().stream().unwrap()
}

fn quick(tuner: Tuner) -> Tuner {
    tuner.timer(Timer::new().samples(1).warm_up(0)).progress(false)
}
