//! Finds hipcc and clang, and asks what they can build.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The oldest clang that the platform headers are tested with.
const OLDEST_CLANG: u32 = 15;

/// The programs that might serve, the best first: hipcc, then the newest clang.
pub fn installed(rocm: Option<&Path>, search_path: &OsStr) -> Vec<PathBuf> {
    let in_rocm = rocm.into_iter().flat_map(|root| [root.join("bin"), root.join("llvm/bin")]);
    let files = in_rocm.chain(env::split_paths(search_path)).flat_map(fs::read_dir).flatten();
    let mut ranked: Vec<_> = files
        .flatten()
        .filter_map(|file| {
            let rank = match file.file_name().to_str()? {
                "hipcc" => u32::MAX,
                "clang++" => u32::MAX - 1,
                name => name.strip_prefix("clang++-")?.parse().ok()?,
            };
            Some((rank, file.path()))
        })
        .collect();
    ranked.sort_by_key(|&(rank, _)| Reverse(rank));
    ranked.dedup_by_key(|&mut (rank, _)| rank);
    ranked.into_iter().map(|(_, program)| program).collect()
}

/// A hipcc or clang that can make code objects.
#[derive(Clone)]
pub struct Toolchain {
    pub program: PathBuf,
    pub is_hipcc: bool,
    /// The line in which clang states its version.
    pub version: String,
    pub major: u32,
    processors: Vec<String>,
}

impl Toolchain {
    /// Runs the program once or twice, without compiling. An error continues a sentence that
    /// starts with the program's name.
    pub fn probe(program: &Path) -> Result<Self, String> {
        let unrunnable = |error| format!("cannot be run: {error}");
        let mut toolchain = Self {
            // Compilers run in a folder of their own, where a relative path would mean another.
            program: match program.components().count() {
                1 => program.into(),
                _ => std::path::absolute(program).map_err(unrunnable)?,
            },
            is_hipcc: program
                .file_name()
                .is_some_and(|name| name.to_string_lossy().contains("hipcc")),
            version: String::new(),
            major: 0,
            processors: Vec::new(),
        };
        // Given no architecture, hipcc would ask the local GPU for one.
        let query =
            "--offload-arch=gfx90a --target=amdgcn-amd-amdhsa -nogpulib --print-supported-cpus";
        let answer = toolchain.ask(query).map_err(unrunnable)?;
        (toolchain.version, toolchain.major) = answer
            .lines()
            .find_map(|line| {
                let major = line.split_once("clang version ")?.1.split('.').next()?;
                Some((line.to_owned(), major.parse().ok()?))
            })
            .ok_or_else(|| {
                let said = answer.lines().next().unwrap_or("nothing");
                format!("is not a working hipcc or clang (it said: {said})")
            })?;
        toolchain.processors = answer
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("gfx"))
            .map(String::from)
            .collect();

        if toolchain.processors.is_empty() {
            return Err("was built without the AMDGPU target".into());
        }
        if toolchain.major < OLDEST_CLANG {
            return Err(format!("is clang {}, older than {OLDEST_CLANG}", toolchain.major));
        }
        // For a program that it cannot find, clang prints the bare name.
        if !toolchain.is_hipcc
            && toolchain.ask("-print-prog-name=lld").map_err(unrunnable)?.trim() == "lld"
        {
            return Err("has no lld to link code objects with".into());
        }
        Ok(toolchain)
    }

    /// `arch` may name features, as `gfx90a:xnack-` does.
    pub fn supports(&self, arch: &str) -> bool {
        let processor = arch.split(':').next().unwrap_or(arch);
        self.flaw(arch).is_none() && self.processors.iter().any(|known| known == processor)
    }

    /// Why it must not build an architecture that it lists. It continues a sentence about it.
    pub fn flaw(&self, arch: &str) -> Option<&'static str> {
        match self.major {
            15 if arch.starts_with("gfx11") => Some("has only begun to support gfx11"),
            18 if arch.starts_with("gfx12") => {
                Some("gives gfx12's atomics no scope, so blocks would lose updates")
            }
            _ => None,
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // Otherwise hipcc hands the work to nvcc where it sees one.
        command.env("HIP_PLATFORM", "amd");
        command
    }

    fn ask(&self, arguments: &str) -> std::io::Result<String> {
        let output = self.command().args(arguments.split(' ')).output()?;
        Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
    }
}
