//! Puts the core's findings into words. Each is a sentence without its subject, the kernel.

use super::ffi::{Access, Fault, Finding, Party};
use super::map::Map;
use super::symbols::{Frame, Symbols};
use crate::backend::cpu::abi::{Launch, Wait};
use crate::backend::cpu::failure::whereabouts;

pub const TOO_LARGE: &str =
    "is too large to check in the memory that there is; launch it on less data";

/// Of the groups of warps in a deadlock.
const MOST_NAMED: usize = 24;

#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    pub launch: &'a Launch,
    pub map: &'a Map<'a>,
    pub symbols: &'a Symbols,
}

impl Reporter<'_> {
    pub fn finding(&self, finding: &Finding, frames: &dyn Fn(u32) -> Vec<Frame>) -> String {
        let Finding { fault, address, party, other, ref text } = *finding;
        let at = |party: Party| {
            whereabouts(self.launch, party.block, party.thread, line_of(&frames(party.site)))
        };
        let (did, element) = (verb(party.access), self.map.element(address));
        let because = |cause: &str| format!("{did} {element}, {cause}, {}", at(party));
        match (fault, operation(other.access)) {
            (Fault::Outside, _) => because(&self.map.bounds(address)),
            (Fault::ReadOnly, _) => because("which is a read-only input"),
            (Fault::Unwritten, _) => because("which nothing has written"),
            (Fault::Race, Some(operation)) => format!(
                "has a race: it {did} {element} while {operation} it was in flight, {}, with no \
                 wait for that since it was issued {}",
                at(party),
                at(other)
            ),
            (Fault::Race, None) => format!(
                "has a race on {element}: it {} it {}, and {did} it {}, with no {} between them{}",
                verb(other.access),
                at(other),
                at(party),
                match party.access {
                    Access::TmaWrite | Access::StAsync => "release and wait",
                    _ if party.block == other.block => "barrier",
                    _ => "fence and flag",
                },
                match party.access {
                    Access::VolatileRead | Access::VolatileWrite => "; `volatile` orders nothing",
                    _ => "",
                }
            ),
            (Fault::Described, _) => {
                let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
                // A path or a name may hold braces, so only the core's own text is searched.
                let fill = |part: &str| match part.split_once('}') {
                    Some(("element", rest)) => format!("{element}{rest}"),
                    Some(("here", rest)) => format!("{}{rest}", at(party)),
                    Some(("there", rest)) => format!("{}{rest}", at(other)),
                    _ => part.into(),
                };
                String::from_utf8_lossy(text).split('{').map(fill).collect()
            }
            (Fault::Exhausted | Fault::None, _) => TOO_LARGE.into(),
        }
    }

    /// Each group is the first wait and the last thread of a run, their line, and what they wait for.
    pub fn deadlock(&self, groups: Vec<(&Wait, u32, Option<String>, String)>) -> String {
        let unnamed = groups.len().saturating_sub(MOST_NAMED);
        let mut report = String::from("deadlocked:");
        for (first, last, place, what) in groups.into_iter().take(MOST_NAMED) {
            let who = match (first.thread / 32, last / 32) {
                (first, last) if first == last => format!("warp {first} waits"),
                (first, last) => format!("warps {first} to {last} wait"),
            };
            let at = whereabouts(self.launch, first.block, first.thread, place);
            report += &format!("\n  {who} {at}, {what}");
        }
        report.extend((unnamed > 0).then(|| format!("\n  and {unnamed} more")));
        report
    }
}

/// The innermost line that the kernel's author wrote, or else one of a skeleton's.
pub fn authors_frame(frames: &[Frame]) -> Option<&Frame> {
    let outside = |folder: &str| {
        let is_library = |file: &str| file.starts_with(folder) || file.starts_with("/usr/");
        frames.iter().find(|frame| !is_library(&frame.file))
    };
    outside("tilekit/").or_else(|| outside("tilekit/platform/"))
}

pub fn line_of(frames: &[Frame]) -> Option<String> {
    authors_frame(frames).map(|frame| format!("{}:{}", frame.file, frame.line))
}

fn verb(access: Access) -> &'static str {
    match access {
        Access::Read | Access::VolatileRead => "read",
        Access::Write | Access::VolatileWrite => "wrote",
        Access::AtomicRead => "atomically read",
        Access::AtomicWrite | Access::Exchange => "atomically wrote",
        Access::AtomicUpdate | Access::Compare => "atomically updated",
        Access::MbarrierInit => "made an mbarrier of",
        Access::CpAsyncRead => "had cp.async read",
        Access::CpAsyncWrite => "had cp.async fill",
        Access::StAsync => "had st.async write",
        Access::TmaRead => "had TMA read",
        Access::TmaWrite => "had TMA fill",
        Access::WgmmaRead => "had wgmma read",
    }
}

/// What an asynchronous access is part of, before its object.
fn operation(access: Access) -> Option<&'static str> {
    Some(match access {
        Access::CpAsyncRead => "a cp.async from",
        Access::CpAsyncWrite => "a cp.async into",
        Access::StAsync => "an st.async to",
        Access::TmaRead => "a TMA copy from",
        Access::TmaWrite => "a TMA copy into",
        Access::WgmmaRead => "a wgmma that reads",
        _ => return None,
    })
}
