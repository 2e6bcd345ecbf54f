//! The processor's floating-point mode: its rounding, its traps, and whether it flushes subnormals.

/// Runs code that is not ours in the default mode, and puts the thread's own back. Also gives
/// whether the code left another.
pub fn isolated<R>(work: impl FnOnce() -> R) -> (R, bool) {
    let own = arch::get();
    if own != arch::DEFAULT {
        arch::set(arch::DEFAULT);
    }
    let result = work();
    let left = arch::get();
    if left != own {
        arch::set(own);
    }
    (result, left != arch::DEFAULT)
}

/// A sentence without its subject, the kernel.
pub const CHANGED: &str = "changed the processor's floating-point mode, which has been put back";

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::asm;

    /// MXCSR without its flags, and the x87 control word.
    pub const DEFAULT: (u32, u16) = (0x1f80, 0x37f);

    pub fn get() -> (u32, u16) {
        let (mut sse, mut x87) = DEFAULT;
        // SAFETY: each instruction writes its variable alone.
        unsafe { asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &mut sse, in(reg) &mut x87) };
        (sse & !0x3f, x87)
    }

    pub fn set((sse, x87): (u32, u16)) {
        // SAFETY: the mode is the default, or the one that the thread had.
        unsafe { asm!("ldmxcsr [{}]", "fnclex", "fldcw [{}]", in(reg) &sse, in(reg) &x87) };
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::asm;

    pub const DEFAULT: u64 = 0;

    pub fn get() -> u64 {
        let mode;
        // SAFETY: it only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode) };
        mode
    }

    pub fn set(mode: u64) {
        // SAFETY: the mode is the default, or the one that the thread had.
        unsafe { asm!("msr fpcr, {}", in(reg) mode) };
    }
}

/// Compilers have no start-up code that changes the mode of other processors.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    pub const DEFAULT: u8 = 0;

    pub fn get() -> u8 {
        DEFAULT
    }

    pub fn set(_mode: u8) {}
}
