//! Loading shared libraries, in programs that can.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::Library;

/// Fails with the loader's words. A static program is refused: its C library is not the one that
/// the loaded code would call.
///
/// # Safety
/// The caller vouches for the library's initializers.
pub unsafe fn open(path: impl AsRef<Path>) -> Result<Library, String> {
    check_dynamic()?;
    // SAFETY: the caller's promise.
    unsafe { Library::new(path.as_ref()) }
        .map_err(|error| std::error::Error::source(&error).unwrap_or(&error).to_string())
}

/// Whether the program can load a vendor's library, all of which are built for glibc.
pub fn check_vendor_libraries() -> Result<(), String> {
    check_dynamic()?;
    if cfg!(target_env = "musl") {
        return Err(
            "the program is built for musl, and the vendors' libraries for glibc; build it \
                    for a `-linux-gnu` target"
                .into(),
        );
    }
    Ok(())
}

/// The final link decides this, so no `cfg` of this crate can tell.
fn check_dynamic() -> Result<(), String> {
    if objects().first().is_some_and(|program| program.has_interpreter) {
        return Ok(());
    }
    Err("the program is linked statically, so it can load neither a driver nor a kernel; build it \
         with `-C target-feature=-crt-static`"
        .into())
}

/// The first library of the process whose file's name starts so.
#[cfg_attr(feature = "rocm-link", expect(dead_code))]
pub fn find_loaded(prefix: &str) -> Option<PathBuf> {
    let is_it = |name: &OsStr| name.as_bytes().starts_with(prefix.as_bytes());
    objects().into_iter().map(|object| object.path).find(|path| path.file_name().is_some_and(is_it))
}

struct Object {
    path: PathBuf,
    has_interpreter: bool,
}

/// The program, and then its libraries.
fn objects() -> Vec<Object> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays loaded meanwhile, and `all` is the list.
        unsafe {
            let info = &*info;
            let name = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            let mut kinds = (0..info.dlpi_phnum.into()).map(|i| (*info.dlpi_phdr.add(i)).p_type);
            (*all.cast::<Vec<Object>>()).push(Object {
                path: OsStr::from_bytes(name.to_bytes()).into(),
                has_interpreter: kinds.any(|kind| kind == libc::PT_INTERP),
            });
        }
        0
    }
    let mut all = Vec::new();
    // SAFETY: `note` takes a pointer to such a list.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut all).cast()) };
    all
}
