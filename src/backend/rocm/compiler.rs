//! hipRTC.

use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;

use tilekit_compile::stand_ins::Family::{self, *};
use tilekit_compile::{Compiler, Error, Result, Settings, Workdir};

use super::code_object::target_id;
use crate::backend::compile::file_identity;
use crate::backend::compile::library::{self, Search};
use crate::backend::compile::rtc::Rtc;

const OPTIONS: [&str; 3] = ["-std=c++17", "-O3", "-fno-strict-aliasing"];

/// With it the device words are tilekit's own, as they are in a build. Older releases lack it.
const STAND_ALONE: &str = "--hiprtc-no-builtin-header";

/// The compiler behind hipRTC.
const COMGR_NAMES: [&str; 2] = ["libamd_comgr.so.3", "libamd_comgr.so.2"];

/// `arch` is such as `gfx942`.
pub fn find(arch: &str) -> std::result::Result<Box<dyn Compiler>, String> {
    let search = Search {
        title: "hipRTC",
        names: &["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5"],
        symbol: "hiprtcVersion",
        root_setting: "ROCM_PATH",
        program_setting: "HIPCC",
        usual_root: "/opt/rocm",
    };
    Ok(Box::new(Hiprtc { arch: arch.into(), library: search.run()? }))
}

struct Hiprtc {
    arch: String,
    library: PathBuf,
}

impl Hiprtc {
    /// hipRTC crashes on an architecture that it does not know, so its back end is asked first.
    fn check_arch(&self) -> Result<()> {
        let beside = COMGR_NAMES.map(|name| self.library.with_file_name(name));
        let mut places = beside.into_iter().chain(COMGR_NAMES.map(PathBuf::from));
        let unusable = || {
            let library = self.library.display();
            Error::Setup(format!(
                "{library} needs libamd_comgr, which does not load; reinstall ROCm"
            ))
        };
        let comgr = places.find_map(|path| library::open(&path).ok()).ok_or_else(unusable)?;
        type IsaName = unsafe extern "C" fn(usize, *mut *const c_char) -> c_int;
        // SAFETY: the type is that of amd_comgr.h.
        let isa_name = unsafe { comgr.get::<IsaName>("amd_comgr_get_isa_name") };
        let isa_name = isa_name.map_err(|_| unusable())?;
        let processor_at = |index| {
            let mut name = std::ptr::null();
            // SAFETY: an index past the end gives an error status, and any other a static string.
            let name = unsafe { (isa_name(index, &mut name) == 0).then(|| CStr::from_ptr(name)) }?;
            target_id(name.to_str().ok()?)
        };
        let known: Vec<_> = (0..).map_while(processor_at).collect();
        if known.contains(&self.arch.as_str()) {
            return Ok(());
        }
        Err(Error::Setup(format!(
            "{} cannot compile for {}; install a newer ROCm. It knows {}",
            self.library.display(),
            self.arch,
            known.join(", ")
        )))
    }
}

impl Compiler for Hiprtc {
    fn arch(&self) -> &str {
        &self.arch
    }

    fn identity(&self) -> String {
        format!("{} {OPTIONS:?}", file_identity(&self.library))
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        COMGR_NAMES.iter().for_each(|name| settings.file(&self.library.with_file_name(name)));
        settings.driver_variables();
        settings.steering_variable("HIPRTC_COMPILE_OPTIONS_APPEND");
        settings.steering_variable("AMD_COMGR_DRIVER_OPTIONS_APPEND");
        settings
    }

    /// It has the C library's headers, but not those of its own that they need.
    fn stand_ins(&self) -> &[Family] {
        &[Runtime, Toolkit, Cub, Hip, Standard]
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        let hiprtc = Rtc::open(&self.library, "hiprtc")?;
        self.check_arch()?;
        let arch = format!("--offload-arch={}", self.arch);
        let compile = |more: &[&str]| {
            hiprtc.compile(work, &[&OPTIONS[..], &[&arch], more].concat(), &[], "Code")
        };
        // The macro goes with the built-in header, but the headers here still need to know.
        match compile(&[STAND_ALONE, "-D__HIPCC_RTC__"]) {
            Err(Error::Rejected { messages, .. }) if messages.contains(STAND_ALONE) => compile(&[]),
            outcome => outcome,
        }
    }
}
