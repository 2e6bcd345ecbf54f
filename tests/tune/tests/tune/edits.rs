//! Files that people have edited.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tilekit::prelude::*;
use tilekit::tune::Choice;
use tune_tests::*;

use crate::files::{new_file, tune, version_1, winner};

const FOUND: Option<Choice> = Some(Choice::Variant(PACKED));
const OTHER: &str = "[[winner]]\ndevice = \"d\"\nop = \"o\"\nclass = \"c\"\ncode = \"0\"\n";

/// The file with `bad` before its one entry, and with `bad` after it.
fn around(good: &str, bad: &str) -> [String; 2] {
    [good.replace("[[winner]]", &format!("{bad}\n[[winner]]")), format!("{good}\n{bad}")]
}

#[test]
fn an_entry_with_a_bad_value_costs_itself_alone_and_is_kept() -> Result<()> {
    let (_folder, path) = new_file();
    let good = version_1(&path)?;
    let twin = good.replace("version = 1\n", "").replace("variant = \"packed\"", "block = [64, 1]");
    let values = ["block = [64, 1]", "block = [-1, 1, 1]", "block = \"64\"", "variant = 3"];
    let others = [twin, OTHER.replace("code", "kode"), "[[winner]]\n".into()];
    for bad in values.map(|value| format!("{OTHER}{value}\n")).into_iter().chain(others) {
        for text in around(&good, &bad) {
            fs::write(&path, &text).unwrap();
            assert_eq!(winner(&path, 128)?, FOUND, "{text}");
            let added = tune(&path, 2)?.winner;
            assert!(fs::read_to_string(&path).unwrap().starts_with(&text), "{text}");
            assert_eq!((winner(&path, 128)?, winner(&path, 2)?), (FOUND, Some(added)));
        }
    }
    Ok(())
}

#[test]
fn an_entry_that_is_not_toml_costs_itself_alone_and_becomes_a_comment() -> Result<()> {
    let (_folder, path) = new_file();
    let good = version_1(&path)?;
    let lines =
        ["block = [64, 1", "variant = fast", "variant = \"\"\"", "code = \"1\"", "\0", "[a]\n[a]"];
    let headings = ["[winner]", "[[winner]"].map(|it| OTHER.replace("[[winner]]", it));
    for bad in lines.map(|line| format!("{OTHER}{line}\n")).into_iter().chain(headings) {
        for text in around(&good, &bad) {
            fs::write(&path, &text).unwrap();
            assert_eq!(winner(&path, 128)?, FOUND, "{text}");
            let added = tune(&path, 2)?.winner;
            assert_eq!((winner(&path, 128)?, winner(&path, 2)?), (FOUND, Some(added)));
            let last_line = bad.lines().last().unwrap().replace('\0', "\u{fffd}");
            assert!(fs::read_to_string(&path).unwrap().contains(&format!("# {last_line}\n")));
            tune(&path, 4)?.stored?;
            assert_eq!(fs::read_to_string(path.with_added_extension("damaged")).unwrap(), text);
        }
    }
    Ok(())
}

#[test]
fn a_comment_in_another_encoding_costs_no_entry() -> Result<()> {
    let (_folder, path) = new_file();
    fs::write(&path, [b"# caf\xe9\n", version_1(&path)?.as_bytes()].concat()).unwrap();
    assert_eq!(winner(&path, 128)?, FOUND);
    Ok(())
}

#[test]
fn a_rewrite_changes_nothing_but_the_winner() -> Result<()> {
    let (_folder, path) = new_file();
    let good = version_1(&path)?;
    let code = good.lines().find(|line| line.starts_with("code")).unwrap();
    let entry = good.replace("version = 1\n", "# Above.").replace(code, "code = '0'  # Stale.");
    let entry = entry.replace("variant = \"packed\"", "by = 'Zoë'\n# Why.\nblock = [64, 1] # Bad.");
    let text =
        format!("# Top.\nversion = 1\nteam = 7\n\n{entry}\n{OTHER}\n[notes]\na = 1\n# End.\n");
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [windows, str::to_owned] {
        fs::write(&path, saved(&text)).unwrap();
        let variant = match tune(&path, 128)?.winner {
            Choice::Default => "",
            _ => "variant = \"packed\"\n",
        };
        let expected = (text.replace("# Why.\nblock = [64, 1] # Bad.\n", variant))
            .replace("code = '0'", &format!("# Why.\n# Bad.\n{code}"));
        assert_eq!(fs::read_to_string(&path).unwrap(), saved(&expected));
        tune(&path, 2)?.stored?;
        let longer = fs::read_to_string(&path).unwrap();
        let plain = longer.trim_start_matches('\u{feff}').replace('\r', "");
        assert!(plain.starts_with(&expected) && saved(&plain) == longer, "{longer:?}");
    }
    Ok(())
}

#[test]
fn winners_may_be_written_inline() -> Result<()> {
    let (_folder, path) = new_file();
    let fields = Vec::from_iter(version_1(&path)?.lines().skip(3)).join(", ");
    fs::write(&path, format!("version = 1\nwinner = [5, {{ {fields} }}]\n")).unwrap();
    let added = tune(&path, 2)?.winner;
    assert_eq!((winner(&path, 128)?, winner(&path, 2)?), (FOUND, Some(added)));
    Ok(())
}

#[test]
fn a_link_stays_a_link_and_the_file_keeps_its_mode() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [link, target] = ["link.toml", "shared/target.toml"].map(|it| folder.path().join(it));
    symlink("shared/target.toml", &link).unwrap();
    tune(&link, 2)?.stored?;
    for (mode, len) in [(0o666, 4), (0o600, 8)] {
        fs::set_permissions(&target, fs::Permissions::from_mode(mode)).unwrap();
        let added = tune(&link, len)?.winner;
        assert_eq!(winner(&target, len)?, Some(added));
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    assert!(link.is_symlink());
    Ok(())
}
