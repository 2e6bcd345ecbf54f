//! Looking into an image before a driver does: drivers take no length, and trust what they read.

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian, ReadRef, SectionIndex};

use super::signature::SYMBOL;
use crate::device_info::Platform;

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const BUNDLE_MAGICS: [&[u8]; 2] = [b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"];
/// Marks a cubin's entries in `st_other`.
const CUDA_ENTRY: u8 = 0x10;

/// What an image holds.
pub struct Contents {
    pub platform: Platform,
    /// The kernels' symbols; `None` for a container of several images.
    pub kernels: Option<Vec<String>>,
    /// Each function's name and signature, if tilekit compiled it at run time.
    pub signatures: Vec<(String, String)>,
    /// The symbols of its `__device__` and `__constant__` variables, where it lists them.
    pub variables: Vec<String>,
}

impl Contents {
    /// An error continues a sentence about the image.
    pub fn of(image: &[u8]) -> Result<Self, String> {
        if image.is_empty() {
            Err("is empty".into())
        } else if image.starts_with(&elf::ELFMAG) {
            // The copy is aligned, as parsing needs.
            let words: Vec<u64> = bytemuck::pod_collect_to_vec(image);
            of_elf(&bytemuck::cast_slice(&words)[..image.len()])
                .map_err(|error| format!("is damaged or cut short ({error})"))
        } else if image.starts_with(&FATBIN_MAGIC) {
            of_fatbin(image).ok_or_else(|| "is a fatbin that is damaged or cut short".into())
        } else if BUNDLE_MAGICS.iter().any(|magic| image.starts_with(magic)) {
            Ok(Self::unlisted(Platform::Rocm))
        } else {
            of_ptx(image).ok_or_else(|| {
                "is not PTX, a cubin, a fatbin, an AMD code object or a library that tilekit built"
                    .into()
            })
        }
    }

    fn unlisted(platform: Platform) -> Self {
        Self { platform, kernels: None, signatures: Vec::new(), variables: Vec::new() }
    }
}

/// Whether a variable is the user's, and not tilekit's, a compiler's or a library's.
fn is_users(symbol: &str) -> bool {
    let name = demangled(symbol);
    let parts = Vec::from_iter(name.split("::"));
    !symbol.ends_with(".kd")
        && !["cuda", "thrust", "cub", "std", "cooperative_groups", "tilekit"].contains(&parts[0])
        && !parts.iter().any(|part| {
            ["__", "$", "tilekit_", "llvm.", "_$_"].iter().any(|start| part.starts_with(start))
        })
}

/// A symbol as the source names it, with no parameters.
pub fn demangled(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = Some(symbol)
        .filter(|it| it.starts_with("_Z"))
        .and_then(|it| cpp_demangle::Symbol::new(it).ok());
    let name = parsed.and_then(|it| it.demangle(&options).ok()).unwrap_or(symbol.into());
    // NVIDIA's compilers put what is `static` into a namespace of their own.
    let is_named =
        |scope: &&str| !scope.starts_with("_INTERNAL_") && *scope != "(anonymous namespace)";
    Vec::from_iter(name.split("::").filter(is_named)).join("::")
}

fn of_elf(image: &[u8]) -> Result<Contents, Box<dyn std::error::Error>> {
    let (header, endian) = (FileHeader64::<LittleEndian>::parse(image)?, LittleEndian);
    let sections = header.sections(endian, image)?;
    let platform = match header.e_machine(endian) {
        elf::EM_CUDA => Platform::Cuda,
        elf::EM_AMDGPU => Platform::Rocm,
        _ => Platform::Cpu,
    };
    for segment in header.program_headers(endian, image)? {
        segment.data(endian, image).map_err(|()| "a segment lies past the end")?;
    }
    // Vendors have kinds of section whose size is not that of their bytes in the file.
    let is_standard = |kind: elf::SectionType| kind.0 < elf::SHT_LOOS;
    for section in sections.iter().filter(|section| is_standard(section.sh_type(endian))) {
        section.data(endian, image)?;
    }
    let table = if platform == Platform::Cuda { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM };
    let symbols = sections.symbols(endian, image, table)?;
    let (mut kernels, mut signatures, mut variables) = (Vec::new(), Vec::new(), Vec::new());
    for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined(endian)) {
        let name = std::str::from_utf8(symbols.symbol_name(endian, symbol)?).unwrap_or_default();
        let kernel = match platform {
            Platform::Cuda => Some(name).filter(|_| symbol.st_other().0 & CUDA_ENTRY != 0),
            Platform::Rocm => name.strip_suffix(".kd"),
            Platform::Cpu if name.starts_with("_Z") => Some(name),
            Platform::Cpu => name.strip_prefix("tilekit_entry_"),
        };
        kernels.extend(kernel.map(String::from));
        let Ok(section) = sections.section(SectionIndex(symbol.st_shndx(endian).0.into())) else {
            continue;
        };
        let text = || -> object::Result<_> {
            let start = symbol.st_value(endian).wrapping_sub(section.sh_addr(endian));
            // That of a function with no parameters is all zeros, which a file need not hold.
            let bytes = section.data(endian, image)?.read_bytes_at(start, symbol.st_size(endian));
            Ok(text_of(bytes.unwrap_or_default()))
        };
        if let Some(function) = name.strip_prefix(SYMBOL) {
            signatures.push((function.into(), text()?));
        }
        let home = sections.section_name(endian, section)?;
        let is_variable = match platform {
            Platform::Cuda => home.starts_with(b".nv.global") || home == b".nv.constant3",
            Platform::Rocm => symbol.st_type() == elf::STT_OBJECT,
            Platform::Cpu if name == "tilekit_variables" => {
                variables.extend(text()?.lines().map(String::from));
                false
            }
            Platform::Cpu => false,
        };
        if is_variable && symbol.st_size(endian) > 0 && is_users(name) {
            variables.push(name.into());
        }
    }
    Ok(Contents { platform, kernels: Some(kernels), signatures, variables })
}

/// A fatbin starts with the size of its header and of all that follows, and so does each member.
fn of_fatbin(image: &[u8]) -> Option<Contents> {
    let number = |bytes: &[u8], at: u64, len: u64| {
        let bytes = bytes.read_bytes_at(at, len).ok()?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    };
    let mut members = image.read_bytes_at(number(image, 6, 2)?, number(image, 8, 8)?).ok()?;
    while !members.is_empty() {
        let size = number(members, 4, 4)?.checked_add(number(members, 8, 8)?)?;
        members = members.get(usize::try_from(size).ok().filter(|&size| size > 0)?..)?;
    }
    Some(Contents::unlisted(Platform::Cuda))
}

fn of_ptx(image: &[u8]) -> Option<Contents> {
    let text = String::from_utf8_lossy(image);
    let code = text.lines().map(|line| line.split("//").next().unwrap_or(line));
    let words = code.flat_map(|line| line.split([' ', '\t', '(', '{', '\u{feff}']));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let entries = words.windows(2).filter(|pair| pair[0] == ".entry").map(|pair| pair[1].into());
    let kernels = Some(entries.collect());
    let signatures = text.lines().filter_map(ptx_signature).collect();
    let variables = text.lines().filter_map(ptx_variable).filter(|it| is_users(it)).collect();
    let contents = Contents { platform: Platform::Cuda, kernels, signatures, variables };
    words.contains(&".version").then_some(contents)
}

/// Reads such as `.visible .const .align 4 .b8 taps[68];`.
fn ptx_variable(line: &str) -> Option<String> {
    let line = line.trim_start_matches(".visible ");
    let head = line.strip_prefix(".global ").or(line.strip_prefix(".const "))?;
    head.split(['[', '=', ';']).next()?.split_whitespace().last().map(String::from)
}

/// Reads such as `.global .align 1 .b8 tilekit_signature_add[3] = {105, 52};`.
fn ptx_signature(line: &str) -> Option<(String, String)> {
    let (function, rest) = line.split_once(SYMBOL)?.1.split_once('[')?;
    let numbers = rest.split_once('{').map_or("", |(_, numbers)| numbers).split([',', '}']);
    let bytes: Vec<u8> = numbers.map_while(|number| number.trim().parse().ok()).collect();
    Some((function.into(), text_of(&bytes)))
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}
