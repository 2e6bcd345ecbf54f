//! Finding a vendor's compiler library. Loading one takes too long to do for a cached kernel.

use std::env;
use std::ffi::{CStr, OsStr, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::backend::loader;

/// Where a library may be.
pub struct Search<'a> {
    /// Such as `NVRTC`. The variable `TILEKIT_<TITLE>` names the file, or if empty forbids it.
    pub title: &'a str,
    /// The best first.
    pub names: &'a [&'a str],
    /// A function that it has.
    pub symbol: &'a str,
    /// The variable that names the vendor's installation.
    pub root_setting: &'a str,
    /// The variable that names a program in that installation's `bin`.
    pub program_setting: &'a str,
    pub usual_root: &'a str,
}

impl Search<'_> {
    /// Fails with the cause and the fix.
    pub fn run(&self) -> Result<PathBuf, String> {
        let (title, root) = (self.title, self.root_setting);
        let setting = format!("TILEKIT_{}", title.to_uppercase());
        if let Some(chosen) = env::var_os(&setting) {
            return match std::path::absolute(&chosen) {
                Ok(path) if path.is_file() => Ok(path),
                _ if chosen.is_empty() => {
                    Err(format!("{setting} is empty, which turns {title} off"))
                }
                _ => Err(format!("{setting} is `{}`, which is not a file", chosen.display())),
            };
        }
        let in_folder =
            |folder: PathBuf| self.names.iter().map(|name| folder.join(name)).find(|p| p.is_file());
        let found = self.folders().into_iter().find_map(in_folder);
        found.or_else(|| self.names.iter().find_map(|name| self.ask_loader(name))).ok_or_else(
            || {
                format!(
                    "{title} ({}) is not installed; install it, and set {root} to its toolkit or \
                 {setting} to the file",
                    self.names.join(" or ")
                )
            },
        )
    }

    fn folders(&self) -> Vec<PathBuf> {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let of_program = || Some(setting(self.program_setting)?.parent()?.parent()?.to_owned());
        let libraries = |root: PathBuf| ["lib64", "lib"].map(|folder| root.join(folder));
        let chosen = setting(self.root_setting).into_iter().chain(of_program()).flat_map(libraries);
        let listed = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let usual = [self.usual_root, "/usr"].map(PathBuf::from).into_iter().flat_map(libraries);
        let debian = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into();
        let all = chosen.chain(env::split_paths(&listed)).chain(usual).chain([debian]);
        all.filter_map(|folder| std::path::absolute(folder).ok()).collect()
    }

    /// The loader knows more folders, but tells a path only once it has loaded the file.
    fn ask_loader(&self, name: &str) -> Option<PathBuf> {
        let library = open(Path::new(name)).ok()?;
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: the symbol is not called. Where `dladdr` succeeds it fills `info`, whose path
        // lives as long as the library.
        unsafe {
            let address = *library.get::<*const c_void>(self.symbol).ok()?;
            (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| {
                OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into()
            })
        }
    }
}

/// Loads a compiler for good: they keep state that does not survive unloading.
pub fn open(path: &Path) -> Result<ManuallyDrop<Library>, String> {
    loader::check_vendor_libraries()?;
    // SAFETY: a vendor's compiler runs only its own initialisers.
    let library = unsafe { loader::open(path) };
    library
        .map(ManuallyDrop::new)
        .map_err(|cause| format!("{} does not load ({cause})", path.display()))
}
