//! The calls that NVRTC and hipRTC share, which differ only in their prefix.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, ptr, thread};

use libloading::Library;
use tilekit_compile::{Error, Result, Workdir, ptxas};

use super::{library, named};

/// Compilers recurse through templates, and the caller's thread may have a small stack.
const STACK_BYTES: usize = 64 << 20;

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Get = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type AddName = unsafe extern "C" fn(Program, *const c_char) -> c_int;
type LoweredName = unsafe extern "C" fn(Program, *const c_char, *mut *const c_char) -> c_int;
type Describe = unsafe extern "C" fn(c_int) -> *const c_char;

/// A loaded compiler.
pub struct Rtc<'a> {
    path: &'a Path,
    prefix: &'static str,
    library: ManuallyDrop<Library>,
}

impl<'a> Rtc<'a> {
    pub fn open(path: &'a Path, prefix: &'static str) -> Result<Self> {
        Ok(Self { path, prefix, library: library::open(path).map_err(Error::Setup)? })
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        let name = format!("{}{name}", self.prefix);
        // SAFETY: the caller's promise; the library is never unloaded.
        let found = unsafe { self.library.get::<F>(&name) };
        found.map(|function| *function).map_err(|_| {
            Error::Setup(format!("{} has no `{name}`; install a current one", self.path.display()))
        })
    }

    /// Compiles the folder's unit, and saves what `Get<product>` gives as its image. Headers are sought
    /// in `last_folders` after all others.
    pub fn compile(
        &self,
        work: &Workdir,
        options: &[&str],
        last_folders: &[PathBuf],
        product: &str,
    ) -> Result<()> {
        let source = c_string(fs::read(work.path.join(Workdir::SOURCE))?)?;
        let options = options.iter().map(|option| option.as_bytes().to_vec());
        // The compiler runs in this process, whose current folder is not the work folder.
        let flags = work.flags.iter().map(|flag| match flag.as_bytes().strip_prefix(b"-I") {
            Some(folder) if !matches!(folder, [] | [b'=' | b' ', ..]) => {
                let folder: PathBuf =
                    work.path.join(OsStr::from_bytes(folder)).components().collect();
                [b"-I", folder.as_os_str().as_bytes()].concat()
            }
            _ => flag.as_bytes().to_vec(),
        });
        let last =
            last_folders.iter().map(|folder| [b"-I", folder.as_os_str().as_bytes()].concat());
        let options = options.chain(flags).chain(last).map(c_string).collect::<Result<Vec<_>>>()?;
        // NVRTC also searches the folder in the unit's name, which must not be the current one.
        let folder = if self.prefix == "nvrtc" { &work.path } else { Path::new("") };
        let name = c_string(folder.join(Workdir::SOURCE).into_os_string().into_encoded_bytes())?;
        let (image, log) = thread::scope(|scope| -> Result<_> {
            let roomy = thread::Builder::new().stack_size(STACK_BYTES);
            let running =
                roomy.spawn_scoped(scope, || self.run(&name, &source, &options, product))?;
            running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        let messages = log.replace(&format!("{}/", work.path.display()), "");
        let Some(image) = image else {
            return Err(Error::Rejected { compiler: self.path.display().to_string(), messages });
        };
        ptxas::check(self.path, &messages, work.flags.iter().filter_map(|flag| flag.to_str()))?;
        if !messages.trim().is_empty() {
            log::warn!("{}", messages.trim_end());
        }
        Ok(fs::write(work.path.join(Workdir::IMAGE), image)?)
    }

    /// The image, unless the source was refused, and the compiler's messages.
    fn run(
        &self,
        name: &CStr,
        source: &CStr,
        options: &[CString],
        product: &str,
    ) -> Result<(Option<Vec<u8>>, String)> {
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let text = source.to_string_lossy();
        let named = named::requests(&text).map(|(id, name)| Ok((id, c_string(name.into())?)));
        let named = named.collect::<Result<Vec<_>>>()?;
        let (mut program, none) = (ptr::null_mut(), ptr::null());
        // SAFETY: the types are those of nvrtc.h and hiprtc.h, the strings outlive the calls, and
        // the program is used only between its making and its end.
        unsafe {
            let create = self.function::<Create>("CreateProgram")?;
            let compile = self.function::<Compile>("CompileProgram")?;
            let destroy = self.function::<Destroy>("DestroyProgram")?;
            let add_name = self.function::<AddName>("AddNameExpression")?;
            let lowered_name = self.function::<LoweredName>("GetLoweredName")?;
            self.check(create(&mut program, source.as_ptr(), name.as_ptr(), 0, none, none))?;
            let status = named
                .iter()
                .map(|(_, expression)| add_name(program, expression.as_ptr()))
                .find(|&status| status != 0)
                .unwrap_or_else(|| compile(program, options.len() as c_int, options.as_ptr()));
            let log = self.fetch(program, "ProgramLog");
            let image = (status == 0).then(|| -> Result<_> {
                let mut image = self.fetch(program, product)?;
                for (id, expression) in &named {
                    let mut symbol = ptr::null();
                    self.check(lowered_name(program, expression.as_ptr(), &mut symbol))?;
                    image
                        .extend(named::note(id, &CStr::from_ptr(symbol).to_string_lossy()).bytes());
                }
                Ok(image)
            });
            destroy(&mut program);
            let log = String::from_utf8_lossy(&log?).replace('\0', "");
            if log.trim().is_empty() {
                self.check(status)?;
            }
            Ok((image.transpose()?, log))
        }
    }

    /// # Safety
    /// The program is alive, and `what` names a pair `Get<what>Size` and `Get<what>`.
    unsafe fn fetch(&self, program: Program, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the caller's promise; the buffer has the stated size and room for a NUL.
        unsafe {
            self.check(self.function::<GetSize>(&format!("Get{what}Size"))?(program, &mut size))?;
            let mut bytes = vec![0; size + 1];
            if size > 0 {
                let get = self.function::<Get>(&format!("Get{what}"))?;
                self.check(get(program, bytes.as_mut_ptr()))?;
            }
            bytes.truncate(size);
            Ok(bytes)
        }
    }

    pub fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: both compilers give a static string for any status.
        let text = unsafe { CStr::from_ptr(self.function::<Describe>("GetErrorString")?(status)) };
        Err(Error::Setup(format!("{} failed: {}", self.path.display(), text.to_string_lossy())))
    }
}

fn c_string(bytes: Vec<u8>) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::Setup("the source or a flag holds a NUL byte".into()))
}
