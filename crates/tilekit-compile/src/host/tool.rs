//! The compiler that `CXX` names, with the flags of `CXXFLAGS`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::settings::{anchored, in_build_script, in_users_folder};
use crate::{Error, Result, Settings};

/// The starts of flags that give up NaN, infinities, signed zeros or the order of a sum, or that
/// link code to change the processor's floating-point mode. `CXXFLAGS` is meant for all the C++ of
/// a build, and kernels keep their documented values, so these are left out.
const INEXACT: &[&str] = &[
    "-Ofast",
    "--optimize=fast",
    "-ffast-math",
    "--fast-math",
    "-funsafe-math-optimizations",
    "-ffinite-math-only",
    "-fassociative-math",
    "-freciprocal-math",
    "-fno-signed-zeros",
    "-fno-honor-",
    "-fapprox-func",
    "-ffp-model=",
    "-ffp-eval-method=",
    "-fdenormal-fp-math",
    "-fsingle-precision-constant",
    "-mdaz-ftz",
    "-mfpmath=",
    "-mpc32",
    "-mpc64",
    "-mpc80",
    "-mrecip",
];

const WIDE_MOVES: &[&str] = &["-mmove-max=256", "-mstore-max=256"];

#[derive(Clone)]
pub struct Tool {
    program: PathBuf,
    arguments: Vec<OsString>,
    is_like_clang: bool,
    has_wide_moves: bool,
    pub version: String,
    pub settings: Settings,
}

impl Tool {
    pub fn find() -> Result<Self> {
        let mut build = cc::Build::new();
        build.cpp(true).opt_level(2).debug(false).inherit_rustflags(false);
        build.cargo_metadata(in_build_script()).cargo_warnings(false);
        if !in_build_script() {
            let triple = format!("{}-unknown-linux-gnu", env::consts::ARCH);
            build.host(&triple).target(&triple);
        }
        let found = in_users_folder(|| build.try_get_compiler()).map_err(missing_compiler)?;
        let (command, mut settings) = (found.to_command(), Settings::default());
        settings.driver_variables();
        let program = settings.program(Path::new(command.get_program()));
        let words = command.get_args().map(|word| word.to_string_lossy().into_owned());
        let arguments = arguments(words, &mut settings)?;
        let mut tool = Self {
            program,
            arguments,
            is_like_clang: false,
            has_wide_moves: false,
            version: String::new(),
            settings,
        };
        tool.version = tool.ask_version()?;
        tool.is_like_clang = found.is_like_clang() || tool.version.contains("clang version");
        // Else g++ copies a pack in halves, and AVX2 code then waits for them. Not all compilers have these.
        tool.has_wide_moves = tool
            .to_command()
            .args(WIDE_MOVES)
            .arg("--version")
            .output()
            .is_ok_and(|it| it.status.success() && it.stderr.is_empty());
        Ok(tool)
    }

    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // The last is for the flags that a wrapper adds.
        command.args(&self.arguments).arg("-fno-fast-math").env("LC_ALL", "C");
        command
    }

    /// For the code that only some processors run.
    pub fn vector_flags(&self) -> &[&str] {
        if self.has_wide_moves { WIDE_MOVES } else { &[] }
    }

    pub fn is_like_clang(&self) -> bool {
        self.is_like_clang
    }

    fn ask_version(&self) -> Result<String> {
        let failure =
            |why: String| missing_compiler(format!("`{}`: {why}", self.program.display()));
        let output =
            self.to_command().arg("--version").output().map_err(|why| failure(why.to_string()))?;
        if !output.status.success() {
            return Err(failure(String::from_utf8_lossy(&output.stderr).trim().into()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

/// The words after a program: after a wrapper, the compiler comes before the flags.
fn arguments(
    words: impl Iterator<Item = String>,
    settings: &mut Settings,
) -> Result<Vec<OsString>> {
    let (mut words, mut arguments) = (words.peekable(), Vec::new());
    while let Some(word) = words.next_if(|word| !word.starts_with(['-', '@'])) {
        arguments.push(settings.program(Path::new(&word)).into());
    }
    let flags = settings.flags(words)?.into_iter();
    let exact = flags.filter(|flag| !INEXACT.iter().any(|start| flag.starts_with(start)));
    Ok(arguments.into_iter().chain(exact.map(OsString::from)).collect())
}

/// The settings of the compiler that `cc` would find, without running it as `cc` does, and the
/// variables that they come from.
pub fn settings() -> Result<(Settings, Vec<(String, String)>)> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    let variables = env::vars_os().map(|(name, value)| (text(name), value));
    let is_read = |name: &str| {
        let name = name.trim_start_matches("HOST_").trim_start_matches("TARGET_");
        matches!(name.split('_').next(), Some("CXX" | "CXXFLAGS"))
            || matches!(name, "CRATE_CC_NO_DEFAULTS" | "CC_SHELL_ESCAPED_FLAGS")
    };
    let variables = variables.filter(|(name, _)| is_read(name));
    let mut variables: Vec<_> = variables.map(|(name, value)| (name, text(value))).collect();
    variables.sort();
    let mut settings = Settings::default();
    settings.driver_variables();
    settings.program(Path::new("c++"));
    for (_, value) in variables.iter().filter(|(name, _)| name.contains("CXX")) {
        let whole = Path::new(value.trim());
        if anchored(whole).is_file() {
            settings.program(whole);
        } else {
            let quoted = env::var_os("CC_SHELL_ESCAPED_FLAGS").and_then(|_| shlex::split(value));
            let words =
                quoted.unwrap_or_else(|| value.split_whitespace().map(From::from).collect());
            arguments(words.into_iter(), &mut settings)?;
        }
    }
    Ok((settings, variables))
}

fn missing_compiler(cause: impl std::fmt::Display) -> Error {
    Error::Setup(format!(
        "cannot run the C++ compiler ({cause}); install g++ or clang, or set CXX to one"
    ))
}
