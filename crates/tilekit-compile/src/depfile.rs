//! The list of headers that a compiler writes for Make.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// Every file that some target depends on.
pub fn prerequisites(mut text: &[u8]) -> BTreeSet<PathBuf> {
    let mut words = vec![Vec::new()];
    loop {
        let (byte, rest) = match text {
            [] => break,
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\t' | b'\n', rest @ ..] => (None, rest),
            [b'\\', byte @ (b' ' | b'#'), rest @ ..] | [b'$', byte @ b'$', rest @ ..] => {
                (Some(*byte), rest)
            }
            [byte, rest @ ..] => (Some(*byte), rest),
        };
        match (byte, words.last_mut()) {
            (Some(byte), Some(word)) => word.push(byte),
            _ => words.push(Vec::new()),
        }
        text = rest;
    }
    words.retain(|word| !word.is_empty() && !word.ends_with(b":"));
    words.into_iter().map(|word| OsString::from_vec(word).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_continued_lines_are_undone() {
        let text = "unit.o: unit.cpp \\\n device/a\\ b.hpp device/$$\\#é.hpp\n";
        let expected = ["unit.cpp", "device/a b.hpp", "device/$#é.hpp"].map(PathBuf::from);
        assert_eq!(prerequisites(text.as_bytes()), expected.into());
    }
}
