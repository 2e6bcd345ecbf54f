//! Figures as people read them.

use crate::results::Row;

/// Three significant digits, or all of the whole ones.
fn rounded(value: f64) -> String {
    let decimals = [99.95, 9.995].iter().filter(|&&limit| value < limit).count();
    format!("{value:.decimals$}")
}

pub fn time(us: f64) -> String {
    match us {
        ..1e3 => format!("{} µs", rounded(us)),
        ..1e6 => format!("{} ms", rounded(us / 1e3)),
        _ => format!("{} s", rounded(us / 1e6)),
    }
}

/// The rate of a side that takes `us`, and its unit.
pub fn rate(row: &Row, us: f64) -> (f64, &'static str) {
    match row.flops {
        Some(flops) => (flops as f64 / us / 1e6, "TFLOP/s"),
        None => (row.bytes as f64 / us / 1e3, "GB/s"),
    }
}

/// Our rate, unless the case is so small that it is all latency.
pub fn our_rate(row: &Row) -> Option<String> {
    let (rate, unit) = rate(row, row.measured.us);
    (row.bytes >= 1 << 19).then(|| format!("{} {unit}", rounded(rate)))
}

/// A peer's time over ours.
pub fn speed(row: &Row, peer_us: f64) -> String {
    format!("{:.2}×", peer_us / row.measured.us)
}

/// A row for the terminal.
pub fn line(row: &Row) -> String {
    let (time, rate) = (time(row.measured.us), our_rate(row).unwrap_or_default());
    let peers = row.measured.peers.iter().map(|(name, &us)| format!("  {name} {}", speed(row, us)));
    let allocations = row.measured.allocations.map(|count| format!("  {count} allocations"));
    let rest: String = peers.chain(allocations).collect();
    format!("{:<44} {time:>8} {rate:>12}{rest}", row.case).trim_end().into()
}
