//! The lines whose races the author means, as their comments say.

use std::fs;

use crate::{Result, Workdir, depfile};

const MARK: &str = "tilekit: allow(race)";

/// Whether any file that the unit read has the mark. Its compiler has listed them.
pub fn are_mentioned(work: &Workdir) -> Result<bool> {
    let headers = depfile::prerequisites(&fs::read(work.path.join(Workdir::DEPFILE))?);
    let has_mark =
        |path| fs::read(path).is_ok_and(|text| String::from_utf8_lossy(&text).contains(MARK));
    let users =
        headers.iter().filter(|path| !path.starts_with("/usr") && !path.starts_with("tilekit"));
    Ok(users.map(|path| work.path.join(path)).any(has_mark))
}

/// Each as `LINE FILE`, from preprocessed text that has kept its comments. A comment on a line of its
/// own is for the next line of code.
pub fn in_expanded(text: &str) -> Vec<String> {
    let (mut waivers, mut file, mut number) = (Vec::new(), String::new(), 0);
    let mut is_pending = false;
    for line in text.lines() {
        if let Some(place) = line_marker(line) {
            (number, file) = place;
            continue;
        }
        is_pending |= line.contains(MARK);
        let code = line.trim_start();
        if !code.is_empty()
            && !["//", "/*", "* ", "*/"].iter().any(|start| code.starts_with(start))
            && std::mem::take(&mut is_pending)
        {
            waivers.push(format!("{number} {file}"));
        }
        number += 1;
    }
    waivers
}

/// Reads `# 12 "name" 1`, in which clang writes each byte beyond ASCII in octal.
fn line_marker(line: &str) -> Option<(u32, String)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    let (mut name, mut rest) = (Vec::new(), rest.rsplit_once('"')?.0.as_bytes());
    while let Some(&byte) = rest.split_off_first() {
        let octal = || u8::from_str_radix(str::from_utf8(rest.get(..3)?).ok()?, 8).ok();
        match (byte, octal()) {
            (b'\\', Some(value)) => {
                name.push(value);
                rest = &rest[3..];
            }
            (b'\\', None) => name.extend(rest.split_off_first()),
            _ => name.push(byte),
        }
    }
    Some((number.parse().ok()?, String::from_utf8_lossy(&name).into()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_waiver_is_for_its_own_line_or_the_next() {
        let text = "# 7 \"./a \\\"\\303\\251.cu\" 1\nx = 1; // tilekit: allow(race)\n\n  // tilekit: allow(race)\n// As all write 1.\n*x = 1;\n";
        assert_eq!(super::in_expanded(text), ["7 ./a \"é.cu", "11 ./a \"é.cu"]);
    }
}
