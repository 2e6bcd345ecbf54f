//! NVRTC.

use std::ffi::c_int;
use std::path::{Path, PathBuf};

use tilekit_compile::stand_ins::Family::{self, *};
use tilekit_compile::{Compiler, Error, Result, Workdir};

use super::driver::Driver;
use crate::backend::compile::file_identity;
use crate::backend::compile::library::Search;
use crate::backend::compile::rtc::Rtc;

/// Each with its major version, the newest first.
const LIBRARIES: [(c_int, &str); 2] = [(13, "libnvrtc.so.13"), (12, "libnvrtc.so.12")];

/// NVRTC has no host, so it refuses a function with no `__device__` unless told this.
const OPTIONS: [&str; 2] = ["-std=c++17", "-default-device"];

/// Where CUDA 13 keeps libcu++, among its headers.
const CCCL: &str = "cccl";

/// `arch` is such as `sm_90a`, or `compute_80` for PTX.
pub fn find(arch: &str) -> std::result::Result<Box<dyn Compiler>, String> {
    // A driver loads no code from a later major release.
    let newest = Driver::get().map_or(c_int::MAX, |driver| driver.version / 1000);
    let usable = LIBRARIES.iter().filter(|(major, _)| *major <= newest);
    let search = Search {
        title: "NVRTC",
        names: &usable.map(|(_, name)| *name).collect::<Vec<_>>(),
        symbol: "nvrtcVersion",
        root_setting: "CUDA_PATH",
        program_setting: "NVCC",
        usual_root: "/usr/local/cuda",
    };
    let library = search.run()?;
    let headers = toolkit_headers(&library);
    Ok(Box::new(Nvrtc { arch: arch.into(), library, headers }))
}

/// Those of the toolkit that the library is part of. It may have been installed alone.
fn toolkit_headers(library: &Path) -> Option<PathBuf> {
    let folder = library.canonicalize().ok()?.parent()?.with_file_name("include");
    let has = |name: &&str| folder.join(name).is_file() || folder.join(CCCL).join(name).is_file();
    ["cuda_fp16.h", "cooperative_groups.h", "cuda/std/type_traits"]
        .iter()
        .all(has)
        .then_some(folder)
}

/// From Hopper on, some instructions need the suffix `a`.
pub fn with_own_features(arch: &str) -> String {
    if capability(arch) >= Some(90) { format!("{arch}a") } else { arch.into() }
}

fn capability(arch: &str) -> Option<c_int> {
    arch.split_once('_')?.1.trim_end_matches(['a', 'f']).parse().ok()
}

struct Nvrtc {
    arch: String,
    library: PathBuf,
    headers: Option<PathBuf>,
}

impl Compiler for Nvrtc {
    fn arch(&self) -> &str {
        &self.arch
    }

    fn identity(&self) -> String {
        let headers =
            self.headers.as_ref().map(|folder| file_identity(&folder.join("cuda_fp16.h")));
        format!("{} {OPTIONS:?} {headers:?}", file_identity(&self.library))
    }

    fn has_system_headers(&self) -> bool {
        false
    }

    /// CUB as a whole does not compile with it.
    fn stand_ins(&self) -> &[Family] {
        match self.headers {
            Some(_) => &[Runtime, Cub, Hip, Standard],
            None => &[Runtime, Toolkit, Cub, Hip, Standard],
        }
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        let nvrtc = Rtc::open(&self.library, "nvrtc")?;
        let known = known_capabilities(&nvrtc)?;
        let Some(target) = target(&self.arch, &known) else {
            let (library, arch) = (self.library.display(), &self.arch);
            return Err(Error::Setup(format!(
                "{library} cannot compile for {arch}; it knows the compute capabilities {known:?}"
            )));
        };
        let product = if target.starts_with("sm_") { "CUBIN" } else { "PTX" };
        let last = self.headers.iter().flat_map(|folder| [folder.clone(), folder.join(CCCL)]);
        let arch = format!("-arch={target}");
        nvrtc.compile(work, &[&OPTIONS[..], &[&arch]].concat(), &Vec::from_iter(last), product)
    }
}

/// For a card that is newer than the compiler, the newest PTX, which the driver finishes.
fn target(arch: &str, known: &[c_int]) -> Option<String> {
    let wanted = capability(arch)?;
    match known.iter().filter(|&&capability| capability <= wanted).max()? {
        &closest if closest == wanted => Some(arch.into()),
        older => Some(format!("compute_{older}")),
    }
}

fn known_capabilities(nvrtc: &Rtc<'_>) -> Result<Vec<c_int>> {
    type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut count = 0;
    // SAFETY: the types are those of nvrtc.h, and the list has the length that the first call gave.
    unsafe {
        nvrtc.check(nvrtc.function::<Query>("GetNumSupportedArchs")?(&mut count))?;
        let mut known = vec![0; count as usize];
        nvrtc.check(nvrtc.function::<Query>("GetSupportedArchs")?(known.as_mut_ptr()))?;
        Ok(known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_gets_its_own_code_or_else_the_newest_ptx_that_it_runs() {
        let for_card = |arch| target(&with_own_features(arch), &[75, 80, 90]);
        assert_eq!(for_card("sm_80").unwrap(), "sm_80");
        assert_eq!(for_card("sm_90").unwrap(), "sm_90a");
        assert_eq!(for_card("sm_120").unwrap(), "compute_90");
        assert_eq!(for_card("sm_70"), None);
    }
}
