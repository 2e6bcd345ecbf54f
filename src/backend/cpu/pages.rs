//! Memory straight from the system.

use std::io;

fn map_with(bytes: usize, flags: i32, advice: i32) -> io::Result<usize> {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping at an address of the system's choice touches nothing that exists.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
    if address == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: advice on page sizes changes no contents, and may be refused without harm.
    unsafe { libc::madvise(address, bytes, advice) };
    Ok(address as usize)
}

/// Zeroed pages, which take memory once they are written.
pub fn map(bytes: usize) -> io::Result<usize> {
    map_with(bytes, 0, libc::MADV_HUGEPAGE)
}

/// Pages of which few will be used.
pub fn map_stacks(bytes: usize) -> io::Result<usize> {
    map_with(bytes, libc::MAP_NORESERVE, libc::MADV_NOHUGEPAGE)
}

/// # Safety
/// These are whole pages from this module, which nothing uses any more.
pub unsafe fn unmap(address: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(address as _, bytes) };
}

/// Makes any access a fault.
///
/// # Safety
/// As for [`unmap`].
pub unsafe fn forbid(address: usize, bytes: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    let status = unsafe { libc::mprotect(address as _, bytes, libc::PROT_NONE) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Zeroes pages by handing their memory back, and says whether the system agreed.
///
/// # Safety
/// These are whole pages from this module, which the caller may write.
pub unsafe fn discard(address: usize, bytes: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(address as _, bytes, libc::MADV_DONTNEED) == 0 }
}

/// The bytes of these pages that take memory, or all if the system will not say.
pub fn resident(address: usize, bytes: usize) -> usize {
    // SAFETY: `sysconf` takes any name.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mut flags = vec![0u8; bytes.div_ceil(page_bytes)];
    // SAFETY: it writes a byte for each page, and does not touch the pages.
    if unsafe { libc::mincore(address as _, bytes, flags.as_mut_ptr()) } != 0 {
        return bytes;
    }
    // By words, which matters in the dev profile.
    let (words, rest) = flags.as_chunks::<8>();
    let words =
        words.iter().map(|it| (u64::from_ne_bytes(*it) & 0x0101_0101_0101_0101).count_ones());
    (words.sum::<u32>() as usize + rest.iter().filter(|it| **it & 1 != 0).count()) * page_bytes
}

/// The memory that nothing uses, in bytes.
pub fn available() -> usize {
    // SAFETY: `sysconf` takes any name.
    let [pages, page_bytes] =
        [libc::_SC_AVPHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    pages.max(0) as usize * page_bytes.max(0) as usize
}
