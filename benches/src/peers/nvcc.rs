//! Compiles the peers' CUDA on the machine that runs them, for its card.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tempfile::TempDir;

/// The flags for a library that holds host code too.
pub const LIBRARY: &[&str] = &["--shared", "--compiler-options=-fPIC"];
/// The flags for device code alone.
pub const CUBIN: &[&str] = &["--cubin"];

pub struct Nvcc {
    arch: String,
    folder: TempDir,
    names: RandomState,
}

impl Nvcc {
    pub fn new(arch: &str) -> Result<Self> {
        Ok(Self { arch: arch.into(), folder: TempDir::new()?, names: RandomState::new() })
    }

    /// Builds libraries side by side, for [`compile`](Self::compile) to find or to fail on again.
    pub fn prepare(&self, mut sources: Vec<String>) {
        sources.sort();
        sources.dedup();
        sources.par_iter().for_each(|source| drop(self.compile(source, LIBRARY)));
    }

    /// The path of the compiled source.
    pub fn compile(&self, source: &str, kind: &[&str]) -> Result<PathBuf> {
        let output = self.folder.path().join(self.names.hash_one((source, kind)).to_string());
        if output.exists() {
            return Ok(output);
        }
        let input = output.with_extension("cu");
        fs::write(&input, source)?;
        let program = env::var_os("NVCC").unwrap_or("nvcc".into());
        let mut command = Command::new(&program);
        command.args(["-O3", "-std=c++17", "-arch", &self.arch]).args(kind);
        let ran = command.arg("-o").arg(&output).arg(input).output().with_context(|| {
            format!(
                "cannot run {}; set NVCC, or leave this peer out with --without",
                program.display()
            )
        })?;
        ensure!(ran.status.success(), "nvcc failed: {}", String::from_utf8_lossy(&ran.stderr));
        Ok(output)
    }
}
