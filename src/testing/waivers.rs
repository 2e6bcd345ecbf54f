//! Races that a kernel's author means.

use crate::backend::REQUESTS;

/// Runs `work`, in whose launches the checked devices report no race that has an access at one of these
/// lines, or in a function that is called there. A file is named by the end of its path, as reports give it.
///
/// In the source, the comment `// tilekit: allow(race)` does the same for its line.
pub fn allow_races<R>(lines: &[(&str, u32)], work: impl FnOnce() -> R) -> R {
    let earlier = REQUESTS.with_borrow_mut(|requests| {
        requests.waivers.extend(lines.iter().map(|&(file, line)| (file.into(), line)));
        requests.waivers.len() - lines.len()
    });
    scopeguard::defer!(REQUESTS.with_borrow_mut(|requests| requests.waivers.truncate(earlier)));
    work()
}
