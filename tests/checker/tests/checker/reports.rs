//! Holds a report to the lines and words that it must have.

use tilekit::prelude::*;

/// The places, as a report names them, of the lines of a file whose comment has this word.
pub fn labelled_lines((path, text): (&str, &str), label: &str) -> Vec<String> {
    let has_label = |line: &str| {
        line.split_once(";  ").is_some_and(|(_, comment)| comment.split(' ').any(|it| it == label))
    };
    let lines = text.lines().zip(1..).filter(|(line, _)| has_label(line));
    let places = Vec::from_iter(lines.map(|(_, number)| format!("at {path}:{number}")));
    assert!(!places.is_empty(), "no line has the label {label}");
    places
}

/// Says what the report lacks, if anything.
pub fn absent_parts<T>(outcome: Result<T>, lines: &[String], words: &[&str]) -> Option<String> {
    let Err(Error::Kernel { report, .. }) = outcome else {
        return Some(format!("there is no report, but {:?}", outcome.map(drop)));
    };
    let names = |line: &&String| {
        let mut rests = report.split(&**line).skip(1);
        rests.any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
    };
    let mut words = words.iter().copied().chain(["in block ", ", thread "]);
    let absent = lines.iter().find(|line| !names(line)).map(|line| &**line);
    let absent = absent.or_else(|| words.find(|word| !report.contains(word)));
    absent.map(|part| format!("{part:?} is not in: {report}"))
}
