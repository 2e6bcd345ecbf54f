//! The guide's crate, outside the checkout and under an awkward path.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

const GUIDE: &str = include_str!("../../../../docs/guide.md");

/// The host's compiler, which also notes each unit of the user's that it compiles.
const SPY: &str = r#"#!/bin/sh
case " $* " in *" -c unit."*) grep -q 'device/scale.hpp' unit.* && echo >>"$SPY_LOG" ;; esac
exec c++ "$@"
"#;

/// Tests take turns with it, as they share its builds of the dependencies.
pub struct Project {
    pub folder: PathBuf,
    home: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

/// The page's code blocks that start with a comment that names a file, and what follows that.
pub fn files_in(page: &str) -> Vec<(&str, &str)> {
    let file = |block| {
        let (comment, text) = str::split_once(block, '\n')?.1.split_once('\n')?;
        let name = comment.strip_prefix("// ").or(comment.strip_prefix("# "))?;
        Some((name.split(';').next()?, text)).filter(|(name, _)| name.contains('.'))
    };
    page.split("```").skip(1).step_by(2).filter_map(file).collect()
}

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

impl Project {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let checkout = checkout();
        let mut hasher = DefaultHasher::new();
        checkout.hash(&mut hasher);
        // One path in every run, as cargo would rebuild tilekit for another.
        let home = env::temp_dir().join(format!("tilekit-{:x}/a b/é黄", hasher.finish()));
        let project = Self { folder: home.join("my_ops"), home, _turn };
        fs::remove_dir_all(&project.folder).ok();
        files_in(GUIDE).into_iter().for_each(|(name, text)| project.write(name, text));
        fs::copy(checkout.join("Cargo.lock"), project.folder.join("Cargo.lock")).unwrap();
        if !project.home.join("tilekit").exists() {
            fs::write(project.home.join("spy"), SPY).unwrap();
            fs::set_permissions(project.home.join("spy"), fs::Permissions::from_mode(0o755))
                .unwrap();
            symlink(checkout, project.home.join("tilekit")).unwrap();
        }
        project
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old:?}");
        self.write(name, &self.read(name).replacen(old, new, 1));
    }

    /// The number of the first line of a file that holds `text`.
    pub fn line_of(&self, name: &str, text: &str) -> usize {
        self.read(name).lines().position(|line| line.contains(text)).unwrap() + 1
    }

    /// With no GPU compilers and no network.
    pub fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.arg("--offline").args(arguments.split(' ')).current_dir(&self.folder);
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside"));
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "0").env("CARGO_TERM_COLOR", "never");
        cargo.env("TILEKIT_CUDA_ARCHS", "").env("TILEKIT_ROCM_ARCHS", "");
        cargo.env_remove("TILEKIT_DEVICE").env_remove("TILEKIT_SEED").env_remove("TILEKIT_CASES");
        cargo.env("CXX", self.home.join("spy")).env("SPY_LOG", self.home.join("spy.log"));
        cargo
    }

    /// How many units of the user's kernel `cargo` compiles.
    #[track_caller]
    pub fn compilations(&self, cargo: &mut Command) -> usize {
        fs::write(self.home.join("spy.log"), "").unwrap();
        passes(cargo);
        fs::read(self.home.join("spy.log")).unwrap().len()
    }
}

fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    (output.status.success(), text)
}

#[track_caller]
pub fn passes(command: &mut Command) -> String {
    let (passed, text) = outcome(command);
    assert!(passed, "{text}");
    text
}

#[track_caller]
pub fn fails_saying(command: &mut Command, parts: &[&str]) {
    let (passed, text) = outcome(command);
    assert!(!passed, "it should have failed:\n{text}");
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
