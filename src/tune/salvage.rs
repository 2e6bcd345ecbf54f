//! Getting what can be had from text that is not valid TOML.

use std::ops::Range;

use toml_edit::{DocumentMut, Item, TomlError};

/// Parses the text, with each table that breaks it turned into comments. Also says what was wrong.
pub fn parse(text: &str) -> (DocumentMut, Vec<String>) {
    if let Ok(document) = text.parse() {
        return (document, Vec::new());
    }
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    let (sections, mut faults) = (sections(&lines), Vec::new());
    let mut give_up = |lines: &mut [String], section: &Range<usize>, why: &str| {
        faults.push(format!(
            "lines {} to {} are passed over: {why}",
            section.start + 1,
            section.end
        ));
        lines[section.clone()].iter_mut().for_each(comment_out);
    };
    // Each alone first, as the error of an open bracket or quote would show in a later one.
    for section in &sections {
        match lines[section.clone()].concat().parse::<DocumentMut>() {
            Ok(alone) if alone.get("winner").is_some_and(is_single_table) => {
                give_up(&mut lines, section, "the heading must be `[[winner]]`");
            }
            Ok(_) => {}
            Err(error) => give_up(&mut lines, section, error.message()),
        }
    }
    // What is left are tables that define a key again. Each turn gives up one.
    for _ in 0..=sections.len() {
        let text = lines.concat();
        let error: TomlError = match text.parse() {
            Ok(document) => return (document, faults),
            Err(error) => error,
        };
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|&byte| byte == b'\n').count();
        let Some(section) = sections.iter().find(|section| section.contains(&line)) else { break };
        give_up(&mut lines, section, error.message());
    }
    (DocumentMut::new(), vec!["it is not TOML".into()])
}

/// Each line before the first heading, and then each table.
fn sections(lines: &[String]) -> Vec<Range<usize>> {
    let first_heading = lines.iter().position(|line| is_heading(line)).unwrap_or(lines.len());
    let starts = (0..lines.len()).filter(|&line| line < first_heading || is_heading(&lines[line]));
    let ends = starts.clone().skip(1).chain([lines.len()]);
    starts.zip(ends).map(|(start, end)| start..end).collect()
}

/// A mistyped heading counts, so that its table does not spoil the one above.
fn is_heading(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('[')
        && line.trim_start_matches(['[', ' ', '"']).starts_with(char::is_alphabetic)
}

fn is_single_table(item: &Item) -> bool {
    item.as_table().is_some_and(|table| !table.is_implicit())
}

fn comment_out(line: &mut String) {
    // A comment cannot hold these either.
    let text = line.replace(|it: char| it.is_ascii_control() && !"\t\n".contains(it), "\u{fffd}");
    let is_inert = text.trim_start_matches([' ', '\t']).starts_with(['#', '\n']);
    *line = if is_inert { text } else { format!("# {text}") };
}
