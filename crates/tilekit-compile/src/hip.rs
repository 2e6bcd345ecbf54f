//! Compiles code objects for AMD GPUs, with hipcc or with any clang that has the AMDGPU target.

mod toolchain;

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use self::toolchain::Toolchain;
use crate::settings::anchored;
use crate::stand_ins::Family::{self, *};
use crate::{Compiler, Error, Result, Settings, Workdir};

/// The variables that decide what [`compilers`] returns, besides `PATH`.
pub const SETTINGS: [&str; 6] = [HIPCC, ROCM_PATH, ARCHS, FLAGS, DEVICE_LIBRARY_PATH, HIPCC_FLAGS];

const HIPCC: &str = "HIPCC";
const ROCM_PATH: &str = "ROCM_PATH";
const ARCHS: &str = "TILEKIT_ROCM_ARCHS";
const FLAGS: &str = "TILEKIT_HIPCC_FLAGS";
const HIPCC_FLAGS: &str = "HIPCC_COMPILE_FLAGS_APPEND";
const DEVICE_LIBRARY_PATH: &str = "HIP_DEVICE_LIB_PATH";

const DEFAULT_ARCHS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200"];

type Compilers = Vec<Box<dyn Compiler>>;

/// One compiler for each architecture that the environment asks for. For build scripts: default
/// architectures that are left out are reported as Cargo warnings.
pub fn compilers() -> Result<Vec<Box<dyn Compiler>>> {
    let (compilers, warning) = select(&|name| env::var_os(name))?;
    if let Some(warning) = warning {
        println!("cargo::warning={warning}");
    }
    Ok(compilers)
}

/// As [`compilers`], with the variables that `setting` gives, and with the warning returned.
pub fn select(setting: &dyn Fn(&str) -> Option<OsString>) -> Result<(Compilers, Option<String>)> {
    let path = |name| setting(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let requested = setting(ARCHS).map(|list| parse_archs(&list.to_string_lossy())).transpose()?;
    let mut missing = requested.clone().unwrap_or_else(|| DEFAULT_ARCHS.map(String::from).into());
    if missing.is_empty() {
        return Ok((Vec::new(), None));
    }
    let flags = shlex::split(&setting(FLAGS).unwrap_or_default().to_string_lossy())
        .ok_or_else(|| Error::Setup(format!("{FLAGS} has an unclosed quote")))?;
    let mut settings = Settings::through_shell();
    let mut flags = settings.flags(flags)?;
    flags.extend(settings.flags_variable(HIPCC_FLAGS)?);
    if flags.iter().any(|flag| flag == "-mwavefrontsize64") {
        let problem = "holds -mwavefrontsize64, but HIP runs each card at its native wave size";
        return Err(Error::Setup(format!("{FLAGS} {problem}; remove it")));
    }
    let named = path(HIPCC).map(|program| settings.program(&program));
    let [rocm, libraries] = [ROCM_PATH, DEVICE_LIBRARY_PATH].map(|name| {
        settings.folders_variable(name);
        path(name).map(|folder| anchored(&folder))
    });
    let libraries = libraries.or_else(|| device_libraries(rocm.as_deref()?));
    libraries.iter().for_each(|folder| settings.file(&folder.join("ocml.bc")));
    settings.driver_variables();
    let programs = match &named {
        Some(program) => vec![program.clone()],
        None => toolchain::installed(rocm.as_deref(), &setting("PATH").unwrap_or_default()),
    };

    // Each architecture goes to the first toolchain that knows it.
    let mut compilers = Compilers::new();
    let mut reasons = Vec::new();
    for program in programs {
        let toolchain = match Toolchain::probe(&program) {
            Ok(toolchain) => toolchain,
            Err(why) if named.is_some() => {
                return Err(Error::Setup(format!(
                    "{HIPCC} is `{}`, which {why}",
                    program.display()
                )));
            }
            Err(why) => {
                reasons.push(format!("`{}` {why}", program.display()));
                continue;
            }
        };
        let mut settings = settings.clone();
        settings.program(&program);
        for arch in missing.extract_if(.., |arch| toolchain.supports(arch)) {
            compilers.push(Box::new(Hip {
                toolchain: toolchain.clone(),
                arch,
                flags: flags.clone(),
                settings: settings.clone(),
                libraries: libraries.clone(),
                asked_for: named.is_some() || requested.is_some(),
            }));
        }
        if missing.is_empty() {
            return Ok((compilers, None));
        }
        let name = format!("`{}` (clang {})", program.display(), toolchain.major);
        let reason = |arch: &String| match toolchain.flaw(arch) {
            Some(flaw) => format!("{name} {flaw}"),
            None => format!("not known to {name}"),
        };
        reasons.extend(BTreeSet::from_iter(missing.iter().map(reason)));
    }

    if reasons.is_empty() {
        if requested.is_none() {
            return Ok((compilers, None));
        }
        reasons.push(format!("no hipcc or clang is in {ROCM_PATH} or PATH"));
    }
    let problem = format!("{}: {}", missing.join(", "), reasons.join("; "));
    let fix = format!("Set {HIPCC} to a recent hipcc, or to a recent clang++ that has lld");
    if requested.is_some() {
        return Err(Error::Setup(format!("{ARCHS} asks for {problem}. {fix}, or change {ARCHS}")));
    }
    let warning =
        format!("no AMD code is built for {problem}. {fix}, or set {ARCHS} (empty for none)");
    Ok((compilers, Some(warning)))
}

fn parse_archs(list: &str) -> Result<Vec<String>> {
    let mut archs = Vec::new();
    for arch in list.split([',', ';', ' ']).map(str::trim).filter(|arch| !arch.is_empty()) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ":+-".contains(c);
        if !arch.starts_with("gfx") || !arch.chars().all(is_plain) {
            return Err(Error::Setup(format!(
                "{ARCHS} holds `{arch}`, which is not an AMD architecture; write a list such as \
                 `gfx942,gfx1100`"
            )));
        }
        if !archs.iter().any(|known| known == arch) {
            archs.push(arch.to_owned());
        }
    }
    Ok(archs)
}

fn device_libraries(rocm: &Path) -> Option<PathBuf> {
    let folders = ["amdgcn/bitcode", "lib/amdgcn/bitcode"].map(|folder| rocm.join(folder));
    folders.into_iter().find(|folder| folder.join("ocml.bc").is_file())
}

struct Hip {
    toolchain: Toolchain,
    arch: String,
    flags: Vec<String>,
    settings: Settings,
    /// Where a plain clang finds ROCm's device libraries; hipcc has its own.
    libraries: Option<PathBuf>,
    /// Whether the user asked for AMD code, or just happens to have a compiler.
    asked_for: bool,
}

impl Hip {
    fn arguments(&self) -> Vec<String> {
        // The platform headers stand alone, so HIP's own are left out: they take seconds to parse.
        let fixed = "-x hip -std=c++17 -O3 -c --cuda-device-only --no-gpu-bundle-output -nogpuinc \
                     -fuse-cuid=none -fno-strict-aliasing";
        let mut arguments: Vec<_> = fixed.split(' ').map(String::from).collect();
        arguments.push(format!("--offload-arch={}", self.arch));
        // Newer compilers default to version 6, which only generic targets need and which most
        // runtimes in use refuse.
        if self.toolchain.major >= 16 && !self.arch.contains("generic") {
            arguments.push("-mcode-object-version=5".into());
        }
        arguments.extend(self.flags.iter().cloned());
        arguments
    }

    fn run(&self, work: &Workdir, library_flag: Option<OsString>) -> Result<()> {
        // The driver ignores -MD when it compiles for the device alone.
        let depfile =
            ["-dependency-file", Workdir::DEPFILE, "-MT", Workdir::IMAGE, "-sys-header-deps"];
        let mut command = self.toolchain.command();
        command.args(self.arguments()).args(library_flag).args(&work.flags);
        command.args(depfile.into_iter().flat_map(|argument| ["-Xclang", argument]));
        work.run(command.args([Workdir::SOURCE, "-o", Workdir::IMAGE]))
    }

    fn lacks_libraries(&self, link_messages: &str) -> Error {
        let function = match link_messages.split_once("__ocml_") {
            Some((_, rest)) => rest.split('_').next().unwrap_or_default(),
            None => "printf",
        };
        let problem = format!(
            "`{function}` needs ROCm's device libraries for {}, which `{}` cannot find. Install \
             rocm-device-libs, and set {DEVICE_LIBRARY_PATH} to the folder that holds ocml.bc; or \
             set {ARCHS} empty to build no AMD code",
            self.arch,
            self.toolchain.program.display(),
        );
        Error::Setup(problem)
    }
}

impl Compiler for Hip {
    fn arch(&self) -> &str {
        &self.arch
    }

    fn identity(&self) -> String {
        let Toolchain { program, version, .. } = &self.toolchain;
        format!("{program:?} {version} {:?} {:?}", self.arguments(), self.libraries)
    }

    fn settings(&self) -> Settings {
        self.settings.clone()
    }

    fn stand_ins(&self) -> &[Family] {
        &[Runtime, Toolkit, Cub, Hip, StandardIfAbsent]
    }

    fn preprocessor(&self, _: &Workdir) -> Option<Command> {
        let mut command = self.toolchain.command();
        command.args(self.arguments()).args(["-nogpulib", "-E", "-dD", "-v", "-w"]);
        Some(command)
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        self.compile_and_link(work)
            .map_err(|error| if self.asked_for { error } else { self.excuse(error) })
    }
}

impl Hip {
    /// A compiler that the user just happens to have must not stop a build.
    fn excuse(&self, error: Error) -> Error {
        let Error::Rejected { compiler, messages } = error else {
            return Error::LeftOut(error.to_string());
        };
        let first = messages.lines().find(|line| line.contains("error")).unwrap_or(messages.trim());
        let arch = &self.arch;
        Error::LeftOut(format!(
            "no code is built for {arch}, as `{compiler}` failed ({first}). Set {ARCHS} to {arch} \
             to see all that it said, or empty to build no AMD code"
        ))
    }

    fn compile_and_link(&self, work: &Workdir) -> Result<()> {
        if self.toolchain.is_hipcc {
            return self.run(work, None);
        }
        // Most kernels need no device library, so they build whether or not there is one.
        let link_messages = match self.run(work, Some("-nogpulib".into())) {
            Err(Error::Rejected { messages, .. })
                if messages.contains("symbol: __ocml_") || messages.contains("symbol: __ockl_") =>
            {
                messages
            }
            outcome => return outcome,
        };
        let folder = self.libraries.as_deref().map(std::path::absolute).transpose()?;
        let flag = folder.map(|folder| {
            OsString::from_iter(["--rocm-device-lib-path=".as_ref(), folder.as_os_str()])
        });
        match self.run(work, flag) {
            Err(Error::Rejected { messages, .. }) if messages.contains("ROCm device library") => {
                Err(self.lacks_libraries(&link_messages))
            }
            outcome => outcome,
        }
    }
}
