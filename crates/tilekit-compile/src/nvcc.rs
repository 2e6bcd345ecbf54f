//! NVIDIA's compiler, which makes one fatbin for each architecture.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::settings::anchored;
use crate::stand_ins::Family;
use crate::{Compiler, Error, Result, Settings, Workdir, ptxas};

/// The variables that [`compilers`] reads, but for `PATH`.
pub const SETTINGS: &[&str] = &[
    "NVCC",
    "CUDA_PATH",
    "TILEKIT_CUDA_ARCHS",
    "TILEKIT_NVCC_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
];

/// The variables that the toolkit's `nvcc.profile` adds to.
pub const PROFILE_SETTINGS: [&str; 4] =
    ["INCLUDES", "SYSTEM_INCLUDES", "CUDAFE_FLAGS", "PTXAS_FLAGS"];

/// Native code for Turing, Ampere, Ada and Hopper; later cards compile the PTX of sm_80.
const DEFAULT_ARCHS: &str = "75,80,90a";
const FATBIN: &[&str] = &["--fatbin", "-Xfatbin=-compress-all"];
const OLDEST_RELEASE: u32 = 12;
const WITHOUT_CUDA: &str = "or set TILEKIT_CUDA_ARCHS to nothing to build without CUDA";

/// One compiler for each of `TILEKIT_CUDA_ARCHS`; none if it is empty, or unset with no nvcc.
pub fn compilers() -> Result<Vec<Box<dyn Compiler>>> {
    select(&|name| env::var_os(name))
}

/// As [`compilers`], with the `NVCC` and the variables of tilekit's own that `chosen` gives.
pub fn select(chosen: &dyn Fn(&str) -> Option<OsString>) -> Result<Vec<Box<dyn Compiler>>> {
    let text = |name| chosen(name).map(|value| value.to_string_lossy().into_owned());
    let asked = text("TILEKIT_CUDA_ARCHS");
    let archs = parse_archs(asked.as_deref().unwrap_or(DEFAULT_ARCHS))?;
    if archs.is_empty() {
        return Ok(Vec::new());
    }
    let mut settings = Settings::through_shell();
    let program = match (find_nvcc(chosen("NVCC"), &mut settings)?, asked) {
        (Some(program), _) => program,
        (None, None) => return Ok(Vec::new()),
        (None, Some(asked)) => {
            return Err(Error::Setup(format!(
                "TILEKIT_CUDA_ARCHS is `{asked}`, but there is no nvcc in CUDA_PATH or on PATH; \
                 set NVCC to one, {WITHOUT_CUDA}"
            )));
        }
    };
    let version = ask(&program, "--version")?;
    check_release(&program, &version)?;
    check_archs(&program, &archs)?;
    let flags = flags(&text("TILEKIT_NVCC_FLAGS").unwrap_or_default(), &mut settings)?;
    note_toolkit(&program, &mut settings);
    let compiler = |number: &String| {
        let (program, version, flags) = (program.clone(), version.clone(), flags.clone());
        let (arch, settings) = (format!("sm_{number}"), settings.clone());
        Box::new(Nvcc { arch, program, version, flags, settings }) as _
    };
    Ok(archs.iter().map(compiler).collect())
}

fn setting(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into())
}

/// Each architecture once, as `80` or `90a`.
fn parse_archs(list: &str) -> Result<Vec<String>> {
    let mut archs = Vec::new();
    for written in list.split([',', ';', ' ']).map(str::trim).filter(|arch| !arch.is_empty()) {
        let arch = written.strip_prefix("sm_").unwrap_or(written);
        let digits = arch.strip_suffix(['a', 'f']).unwrap_or(arch);
        if !(2..=3).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::Setup(format!(
                "TILEKIT_CUDA_ARCHS holds `{written}`, which is not an architecture; write \
                 compute capabilities without the dot, such as `80,90a`"
            )));
        }
        if !archs.iter().any(|known| known == arch) {
            archs.push(arch.to_owned());
        }
    }
    Ok(archs)
}

fn find_nvcc(named: Option<OsString>, settings: &mut Settings) -> Result<Option<PathBuf>> {
    let found = match named.filter(|name| !name.is_empty()) {
        Some(name) => Some(which::which(settings.program(Path::new(&name))).map_err(|_| {
            let name = name.display();
            Error::Setup(format!(
                "NVCC is `{name}`, which is not a program; mend it, {WITHOUT_CUDA}"
            ))
        })?),
        None => env::var_os("CUDA_PATH")
            .and_then(|root| which::which(anchored(Path::new(&root)).join("bin/nvcc")).ok())
            .or_else(|| which::which("nvcc").ok()),
    };
    // nvcc looks for its toolkit beside the name it was run by. A wrapper's link must stay a link.
    let follow = |path: PathBuf| {
        path.canonicalize().ok().filter(|target| target.ends_with("nvcc")).unwrap_or(path)
    };
    Ok(found.map(follow))
}

fn ask(program: &Path, question: &str) -> Result<String> {
    let failure = |why: &dyn std::fmt::Display| {
        let program = program.display();
        Error::Setup(format!("`{program} {question}` failed ({why}); mend NVCC, {WITHOUT_CUDA}"))
    };
    let output = Command::new(program).arg(question).output().map_err(|why| failure(&why))?;
    if !output.status.success() {
        return Err(failure(&output.status));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn check_release(program: &Path, version: &str) -> Result<()> {
    let major = version.split_once("release ").and_then(|(_, rest)| rest.split('.').next());
    if major.and_then(|major| major.parse().ok()) >= Some(OLDEST_RELEASE) {
        return Ok(());
    }
    Err(Error::Setup(format!(
        "`{}` is not nvcc {OLDEST_RELEASE}.0 or later; set NVCC to one that is, {WITHOUT_CUDA}",
        program.display()
    )))
}

fn check_archs(program: &Path, archs: &[String]) -> Result<()> {
    let listing = ask(program, "--list-gpu-code")?;
    let known: Vec<_> = listing.lines().filter_map(|line| line.strip_prefix("sm_")).collect();
    let is_known = |arch: &str| match arch.split_at(arch.trim_end_matches(['a', 'f']).len()) {
        (number, _) if !known.contains(&number) => false,
        (number, "a") => number.parse() == Ok(90) || number.len() == 3,
        (number, suffix) => suffix.is_empty() || number.len() == 3,
    };
    match archs.iter().find(|arch| !is_known(arch)) {
        None => Ok(()),
        Some(arch) => Err(Error::Setup(format!(
            "`{}` cannot compile for `{arch}`; set TILEKIT_CUDA_ARCHS to some of {}, with `a` \
             only from 90 and `f` only from 100",
            program.display(),
            known.join(", ")
        ))),
    }
}

fn note_toolkit(program: &Path, settings: &mut Settings) {
    settings.program(program);
    for part in ["ptxas", "nvcc.profile"] {
        settings.file(&program.with_file_name(part));
    }
    settings.program_variable("NVCC_CCBIN");
    settings.driver_variables();
    PROFILE_SETTINGS.into_iter().for_each(|name| settings.steering_variable(name));
}

fn flags(written: &str, settings: &mut Settings) -> Result<Vec<String>> {
    let own = shlex::split(written).ok_or_else(|| {
        Error::Setup(format!("TILEKIT_NVCC_FLAGS has an unclosed quote: {written}"))
    })?;
    let mut flags = settings.flags_variable("NVCC_PREPEND_FLAGS")?;
    flags.extend(settings.flags(own)?);
    flags.extend(settings.flags_variable("NVCC_APPEND_FLAGS")?);
    // Conda's nvcc would otherwise look for a compiler of its own.
    let is_chosen = |text: &str| text.contains("-ccbin") || text.contains("--compiler-bindir");
    let from_nvcc = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(setting);
    if !flags.iter().chain(from_nvcc.iter().flatten()).any(|text| is_chosen(text))
        && setting("NVCC_CCBIN").is_none()
        && let Ok(host) = which::which("g++").or_else(|_| which::which("clang++"))
    {
        flags.push(format!("-ccbin={}", settings.program(&host).display()));
    }
    Ok(flags)
}

struct Nvcc {
    arch: String,
    program: PathBuf,
    version: String,
    flags: Vec<String>,
    settings: Settings,
}

impl Nvcc {
    fn command(&self, product: &[&str]) -> Command {
        let number = &self.arch["sm_".len()..];
        let mut command = Command::new(&self.program);
        command.args(["-x", "cu", "-std=c++17", "--expt-relaxed-constexpr"]);
        command.args(product).env("TMPDIR", ".");
        command.arg(format!("-gencode=arch=compute_{number},code=sm_{number}"));
        // PTX with an architecture's own features runs on no later card.
        if !number.ends_with(['a', 'f']) {
            command.arg(format!("-gencode=arch=compute_{number},code=compute_{number}"));
        }
        command.args(&self.flags);
        command
    }
}

impl Compiler for Nvcc {
    fn arch(&self) -> &str {
        &self.arch
    }

    fn identity(&self) -> String {
        format!("{:?}\n{}", self.command(FATBIN), self.version)
    }

    fn settings(&self) -> Settings {
        self.settings.clone()
    }

    fn stand_ins(&self) -> &[Family] {
        &[Family::Hip]
    }

    fn preprocessor(&self, _: &Workdir) -> Option<Command> {
        Some(self.command(&["-E", "-Xcompiler=-dD,-v"]))
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        let mut command = self.command(FATBIN);
        // nvcc's own -MD would run the preprocessor a second time.
        command.args(&work.flags).arg(format!("-Xcompiler=-MD,-MF,{}", Workdir::DEPFILE));
        let messages = work.messages_of(command.args([Workdir::SOURCE, "-o", Workdir::IMAGE]))?;
        let inherited = self.settings.variables.values().filter_map(|value| value.to_str());
        let flags = self.flags.iter().map(String::as_str);
        ptxas::check(
            &self.program,
            &messages,
            flags.chain(inherited.flat_map(str::split_whitespace)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_are_read_as_people_write_them() {
        assert_eq!(parse_archs(" sm_80, 90a;120f 80,").unwrap(), ["80", "90a", "120f"]);
        assert!(parse_archs(" ").unwrap().is_empty());
    }

    #[test]
    fn a_bad_architecture_is_named() {
        for bad in ["8.0", "native", "90b", "gfx942", "9", "80$(x)", "-1", "90aa"] {
            let message = parse_archs(&format!("75,{bad}")).unwrap_err().to_string();
            assert!(message.contains(&format!("TILEKIT_CUDA_ARCHS holds `{bad}`")), "{message}");
        }
    }

    #[test]
    fn an_old_release_is_refused() {
        let check = |version| check_release(Path::new("nvcc"), version).is_ok();
        assert!(check("Cuda compilation tools, release 12.0, V12.0.76"));
        assert!(!check("Cuda compilation tools, release 11.8, V11.8.89"));
        assert!(!check("g++ 12.2.0"));
    }
}
