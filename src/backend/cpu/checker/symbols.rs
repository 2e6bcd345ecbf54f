//! What a checked image says of itself: its variables and its lines.

use std::ops::Range;
use std::sync::Arc;

use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian};
use libloading::Library;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::ffi::Space;
use crate::backend::cpu::module;

type Elf<'a> = ElfFile64<'a, object::NativeEndian>;

/// The folder in which the compiler believes that it ran.
const WORK_FOLDER: &str = "/proc/self/cwd/";

pub enum Variable {
    Static(String),
    Dynamic,
    /// Not the kernel's: `threadIdx`, or the guard of an initializer.
    BuiltIn,
}

/// One step of a chain of calls.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

pub struct Symbols {
    image: Vec<u8>,
    base: usize,
    /// Tables, strings and `__device__` variables.
    pub data: Vec<(Range<usize>, Space)>,
    /// The lines whose races the source allows.
    pub waivers: Vec<(String, u32)>,
    /// By offset in the image's thread-local storage.
    thread_locals: Vec<(Range<usize>, Variable)>,
    /// Gives the address, on the calling thread, of the thread-local at `anchor_offset`.
    anchor: unsafe extern "C" fn() -> usize,
    anchor_offset: usize,
}

impl Symbols {
    /// An image that is not a checked one has none.
    pub fn read(image: &[u8], library: &Library) -> Result<Option<Arc<Self>>, String> {
        // SAFETY: the glue of a checked image defines this function with this type.
        let Ok(anchor) =
            (unsafe { library.get::<unsafe extern "C" fn() -> usize>("tilekit_current") })
        else {
            return Ok(None);
        };
        let elf = Elf::parse(image).map_err(|error| error.to_string())?;
        let offset_of = |name| elf.symbol_by_name(name).map(|symbol| symbol.address() as usize);
        let (function, anchor_offset) = offset_of("tilekit_current")
            .zip(offset_of("tilekit_cpu_current"))
            .ok_or("the image's symbols were stripped; take `-s` out of CXXFLAGS")?;
        let base = *anchor as usize - function;

        let data = [
            (".rodata", Space::Input),
            (".data.rel.ro", Space::Input),
            (".data", Space::Output),
            (".bss", Space::Output),
        ];
        let data = data.into_iter().filter_map(|(name, space)| {
            let section = elf.section_by_name(name)?;
            let start = base + section.address() as usize;
            Some((start..start + section.size() as usize, space))
        });

        let dynamic = offset_of("tilekit_cpu_dynamic_shared");
        let mut thread_locals: Vec<_> = elf
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Tls && symbol.size() != 0)
            .map(|symbol| {
                let (start, name) = (symbol.address() as usize, symbol.name().unwrap_or_default());
                let built_in = ["tilekit_cpu_", "_ZGV", "__tls_guard"];
                let variable = match () {
                    _ if Some(start) == dynamic => Variable::Dynamic,
                    _ if built_in.iter().any(|mark| name.contains(mark)) => Variable::BuiltIn,
                    _ => Variable::Static(own_name(name).into()),
                };
                (start..start + symbol.size() as usize, variable)
            })
            .collect();
        thread_locals.sort_by_key(|(range, _)| range.start);
        thread_locals.dedup_by_key(|(range, _)| range.start);

        let (_, listed) = module::list(library, "tilekit_waivers").unwrap_or_default();
        let waiver = |entry: &String| {
            let (line, file) = entry.split_once(' ')?;
            Some((file.trim_start_matches("./").into(), line.parse().ok()?))
        };
        let waivers = listed.iter().filter_map(waiver).collect();
        let (image, data, anchor) = (image.to_vec(), data.collect(), *anchor);
        Ok(Some(Arc::new(Self {
            image,
            base,
            data,
            waivers,
            thread_locals,
            anchor,
            anchor_offset,
        })))
    }

    /// The thread-locals of the calling thread, by address.
    ///
    /// # Safety
    /// The image is still loaded.
    pub unsafe fn thread_locals(&self) -> impl Iterator<Item = (Range<usize>, &Variable)> {
        // SAFETY: the caller's promise.
        let storage = unsafe { (self.anchor)() } - self.anchor_offset;
        let placed = move |range: &Range<usize>| storage + range.start..storage + range.end;
        self.thread_locals.iter().map(move |(range, variable)| (placed(range), variable))
    }

    /// The calls behind these return addresses, inlined ones included, from the innermost.
    pub fn frames(&self, return_addresses: impl Iterator<Item = usize>) -> Vec<Frame> {
        let Some(context) = self.line_table() else { return Vec::new() };
        let mut frames = Vec::new();
        for address in return_addresses {
            let call = address.wrapping_sub(self.base + 1) as u64;
            let Ok(mut inlined) = context.find_frames(call).skip_all_loads() else { continue };
            while let Ok(Some(frame)) = inlined.next() {
                frames.extend(frame.location.and_then(|location| {
                    let file = location.file?;
                    let file = file.strip_prefix(WORK_FOLDER).unwrap_or(file);
                    let (line, column) = (location.line?, location.column.unwrap_or(0));
                    Some(Frame { file: file.trim_start_matches("./").into(), line, column })
                }));
            }
        }
        frames
    }

    fn line_table(&self) -> Option<addr2line::Context<EndianSlice<'_, NativeEndian>>> {
        let elf = Elf::parse(&*self.image).ok()?;
        let dwarf = Dwarf::load(|id| {
            let section = elf.section_by_name(id.name()).map(|section| section.data());
            section.unwrap_or(Ok(&[])).map(|bytes| EndianSlice::new(bytes, NativeEndian))
        });
        addr2line::Context::from_dwarf(dwarf.ok()?).ok()
    }
}

/// A variable's name without its scope. A mangled symbol ends in the name, preceded by its length
/// and perhaps followed by an `E` or a number that tells namesakes apart.
fn own_name(symbol: &str) -> &str {
    let is_suffix = |rest: &str| {
        rest.is_empty()
            || rest == "E"
            || rest.strip_prefix(['_', '.']).is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let name_at = |(start, _): (usize, char)| {
        let rest = symbol[start..].trim_start_matches(|letter: char| letter.is_ascii_digit());
        let length = symbol[start..symbol.len() - rest.len()].parse().ok()?;
        let (name, suffix) = rest.split_at_checked(length)?;
        (length != 0 && is_suffix(suffix)).then_some(name)
    };
    let mangled = symbol.starts_with("_Z");
    symbol.char_indices().rev().filter(|_| mangled).find_map(name_at).unwrap_or(symbol)
}

#[cfg(test)]
mod tests {
    use super::own_name;

    #[test]
    fn a_variable_is_named_without_its_scope() {
        assert_eq!(own_name("_ZZNK5ScaleIfEclERK9ScaleArgsIfEE4tile"), "tile");
        assert_eq!(own_name("_ZZ4treeE12partial_sums_0"), "partial_sums");
        assert_eq!(own_name("_ZN4demo5row_2E"), "row_2");
        assert_eq!(own_name("bins2"), "bins2");
    }
}
