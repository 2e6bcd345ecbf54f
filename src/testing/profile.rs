//! Bank conflicts and uncoalesced accesses by line, with no GPU.

use std::fmt;
use std::mem::replace;

use crate::backend::REQUESTS;
use crate::error::{Error, Result};

/// Counts the traffic of the launches that `work` makes on checked devices, from this thread.
pub fn profile(work: impl FnOnce() -> Result<()>) -> Result<Profile> {
    let outer = REQUESTS.with_borrow_mut(|it| (replace(&mut it.profiles, true), it.totals.take()));
    let _restore = scopeguard::guard(outer, |outer| {
        REQUESTS.with_borrow_mut(|it| (it.profiles, it.totals) = outer);
    });
    work()?;
    let totals = REQUESTS.with_borrow_mut(|it| it.totals.take()).ok_or_else(|| {
        let reason = "no kernel ran on a checked device; launch on `Device::open(\"cpu-checked\")`";
        Error::unsupported(reason).in_op("profile")
    })?;
    let line =
        |((file, line, is_shared, writes), [requests, transactions, fewest]): (_, [_; 3])| {
            LineTraffic { file, line, is_shared, writes, requests, transactions, fewest }
        };
    let mut lines = Vec::from_iter(totals.into_iter().map(line));
    lines.sort_by_key(|line| std::cmp::Reverse(line.excess()));
    Ok(Profile { lines })
}

/// What [`profile`] found. It prints as a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The greatest excess first.
    pub lines: Vec<LineTraffic>,
}

/// One line's loads or stores, of shared or of global memory.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineTraffic {
    /// As reports name it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// Whether the memory is shared.
    pub is_shared: bool,
    /// Whether they are stores or atomics.
    pub writes: bool,
    /// Accesses by a warp of 32 lanes.
    pub requests: u64,
    /// Turns of the banks, which Nsight Compute calls wavefronts; or sectors of 32 bytes.
    pub transactions: u64,
    /// As many as there would be with no bank conflict, or with the lanes' bytes side by side.
    pub fewest: u64,
}

impl LineTraffic {
    /// Its bank conflicts, or the sectors that coalescing would spare.
    pub fn excess(&self) -> u64 {
        self.transactions - self.fewest
    }
}

impl Profile {
    /// The turns of shared memory that are lost to them.
    pub fn bank_conflicts(&self) -> u64 {
        self.lines.iter().filter(|line| line.is_shared).map(LineTraffic::excess).sum()
    }

    /// The sectors of global memory that coalesced accesses would not need.
    pub fn excess_sectors(&self) -> u64 {
        self.lines.iter().filter(|line| !line.is_shared).map(LineTraffic::excess).sum()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |it: &LineTraffic| format!("{}:{}", it.file, it.line);
        let width = self.lines.iter().map(|it| place(it).chars().count()).fold(4, usize::max);
        write!(f, "{:width$}  Access        Requests  Transactions    Fewest", "Line")?;
        for it @ LineTraffic { requests, transactions, fewest, .. } in &self.lines {
            let (space, fault) =
                if it.is_shared { ("shared", "bank conflicts") } else { ("global", "uncoalesced") };
            let kind = if it.writes { "store" } else { "load" };
            write!(
                f,
                "\n{:width$}  {space} {kind:5} {requests:9} {transactions:13} {fewest:9}",
                place(it)
            )?;
            if it.excess() > 0 {
                write!(f, "  {:.1}×, {fault}", *transactions as f64 / *fewest as f64)?;
            }
        }
        Ok(())
    }
}
