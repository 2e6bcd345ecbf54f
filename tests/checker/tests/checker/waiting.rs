//! Threads and blocks that wait for each other through memory.

use checker_tests::chained::{self, Order};
use checker_tests::flags::{self, Idiom};
use tilekit::prelude::*;
use tilekit::testing::devices;

use crate::CHECKED;

#[test]
fn a_block_may_spin_on_the_flag_of_an_earlier_ticket() -> Result<()> {
    let numbers = Vec::from_iter(1..=9000);
    let sums = Vec::from_iter(numbers.iter().map(|n| n * (n + 1) / 2));
    for device in devices() {
        for by_atomic in [false, true] {
            let found = chained::scan(&device.stream()?, &numbers, by_atomic, Order::Ticket)?;
            assert_eq!(found, sums, "{device}");
        }
    }
    Ok(())
}

#[test]
fn one_that_counts_on_the_order_of_block_indices_deadlocks() -> Result<()> {
    let stream = Device::open("cpu-checked")?.stream()?;
    let report =
        chained::scan(&stream, &[1; 9000], true, Order::BlockIndex).unwrap_err().to_string();
    for part in ["deadlocked", "`flags[", "device/chained.hpp:", "ticket"] {
        assert!(report.contains(part), "{part:?} is not in: {report}");
    }
    Ok(())
}

#[test]
fn flags_that_are_used_rightly_are_clean() -> Result<()> {
    use Idiom::*;
    for name in CHECKED {
        let stream = Device::open(name)?.stream()?;
        for idiom in [FencedFlag, FlagTestedOnce, Mailbox, NeighboursFlags, GridBarrier] {
            assert_eq!(flags::launch(&stream, idiom)?, [42; 4], "{idiom:?} on {name}");
        }
    }
    Ok(())
}
