//! A loaded image and its entries.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use libloading::Library;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSymbol};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::abi::{Entry, Run};
use crate::backend::{Function, RawFunction};
use crate::error::{Error, Result};

/// What a [`RawFunction`] points to.
pub struct Kernel {
    pub run: Run,
    /// How long a thread took in the latest launch.
    pub picoseconds_per_thread: AtomicU64,
    /// Whether its threads then needed a stack each.
    pub threads_wait: AtomicBool,
    #[cfg(feature = "testing")]
    pub symbols: Option<std::sync::Arc<super::checker::Symbols>>,
}

pub struct Module {
    kernels: Mutex<FxHashMap<String, Box<Kernel>>>,
    #[cfg(feature = "testing")]
    symbols: Option<std::sync::Arc<super::checker::Symbols>>,
    /// Where each `__device__` and `__constant__` variable lies, by its symbol.
    pub variables: FxHashMap<String, Range<usize>>,
    library: Library,
}

impl Module {
    /// `archs` are those that the device runs, its own first.
    ///
    /// # Safety
    /// The caller vouches for the image's code.
    pub unsafe fn load(image: &[u8], archs: &[&str]) -> Result<Self> {
        let arch = archs[0];
        let refusal =
            |cause: String| Error::no_image(format!("cannot load code on {arch}: {cause}"));
        let file = memory_file(image).map_err(|error| refusal(error.to_string()))?;
        let path = unique_path(&file).map_err(|error| refusal(format!("/proc: {error}")))?;
        // SAFETY: the caller's promise.
        let library = unsafe { crate::backend::loader::open(path) }.map_err(refusal)?;
        // SAFETY: the glue of every image defines this as a string.
        let built_for = unsafe { library.get::<*const _>("tilekit_arch") }
            .map(|name| unsafe { std::ffi::CStr::from_ptr(*name) }.to_string_lossy())
            .map_err(|_| refusal("tilekit did not build this library".into()))?;
        if !archs.contains(&&*built_for) {
            return Err(refusal(format!("the image is for {built_for}")));
        }
        Ok(Self {
            kernels: Mutex::default(),
            #[cfg(feature = "testing")]
            symbols: super::checker::Symbols::read(image, &library).map_err(refusal)?,
            variables: variables(image, &library).unwrap_or_default(),
            library,
        })
    }

    /// # Safety
    /// Any symbol of that name is a constant of so many bytes.
    pub unsafe fn constant(&self, symbol: &str, bytes: usize) -> Option<Vec<u8>> {
        // SAFETY: the caller's promise.
        unsafe {
            let start = *self.library.get::<*const u8>(symbol).ok()?;
            Some(std::slice::from_raw_parts(start, bytes).to_vec())
        }
    }

    pub fn function(&self, symbol: &str) -> Option<Function> {
        // SAFETY: the headers and the glue define these symbols with these types.
        let (entry, static_shared_bytes) = unsafe {
            let entry = self.library.get::<*const Entry>(format!("tilekit_entry_{symbol}")).ok()?;
            let shared =
                self.library.get::<*const usize>(format!("tilekit_shared_{symbol}")).ok()?;
            (&**entry, **shared)
        };
        let count = entry.parameter_count as usize;
        // SAFETY: an entry lists a size for each parameter.
        let sizes = unsafe { std::slice::from_raw_parts(entry.parameter_sizes, count) };
        let mut kernels = self.kernels.lock();
        let kernel = kernels.entry(symbol.into()).or_insert_with(|| {
            Box::new(Kernel {
                run: entry.run,
                picoseconds_per_thread: AtomicU64::new(2000),
                threads_wait: AtomicBool::new(true),
                #[cfg(feature = "testing")]
                symbols: self.symbols.clone(),
            })
        });
        Some(Function {
            raw: RawFunction(&raw const **kernel as usize),
            max_threads: entry.max_threads,
            static_shared_bytes,
            parameter_sizes: Some(sizes.to_vec()),
            waits_for_predecessor: false,
        })
    }
}

/// The lines of a list that the glue has defined, if it has.
pub fn list(library: &Library, name: &str) -> Option<(usize, Vec<String>)> {
    // SAFETY: the glue defines such symbols as strings.
    unsafe {
        let start = *library.get::<*const std::ffi::c_char>(name).ok()?;
        let text = std::ffi::CStr::from_ptr(start).to_string_lossy();
        Some((start as usize, text.lines().map(String::from).collect()))
    }
}

/// The loader does not tell of those that are hidden or `static`.
fn variables(image: &[u8], library: &Library) -> Option<FxHashMap<String, Range<usize>>> {
    const LIST: &str = "tilekit_variables";
    let (address, names) = list(library, LIST)?;
    let aligned: Vec<u64> = bytemuck::pod_collect_to_vec(image);
    let elf = ElfFile64::<object::NativeEndian>::parse(bytemuck::cast_slice(&aligned)).ok()?;
    let base = address - elf.symbol_by_name(LIST)?.address() as usize;
    let place = |name: String| {
        let symbol = elf.symbol_by_name(&name)?;
        let start = base + symbol.address() as usize;
        Some((name, start..start + symbol.size() as usize))
    };
    Some(names.into_iter().filter_map(place).collect())
}

fn memory_file(contents: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"tilekit".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(contents)?;
    Ok(file)
}

/// The loader takes a path that it has seen for the same library, and descriptors are reused. So
/// each path spells a number in separators that change nothing: this counter's address, which no
/// other copy of tilekit shares, and its value.
fn unique_path(file: &File) -> io::Result<String> {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let number = format!("{:064b}{:b}", &raw const LOADS as usize, LOADS.fetch_add(1, Relaxed));
    let separators = number.replace('0', "/").replace('1', "./");
    // A debugger opens the same path, and under `self` it would hang on a pipe of its own.
    let process = std::fs::read_link("/proc/self")?;
    Ok(format!("/proc/{}/fd/{separators}{}", process.display(), file.as_raw_fd()))
}
