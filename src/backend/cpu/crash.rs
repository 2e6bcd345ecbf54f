//! Turns a kernel's crash into the end of its fiber. Any other signal goes where it went before.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::io;
use std::sync::OnceLock;

use super::abi::{Reason, Wait};
use super::stacks::GUARD_BYTES;
use super::{fiber, pages};

const SIGNALS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGABRT];
const SIGNAL_STACK_BYTES: usize = 256 << 10;

static EARLIER_ACTIONS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

thread_local! {
    /// The slot of the stack that a fiber is running on, or 0.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
    static REPORT: Cell<Wait> = const { Cell::new(Wait::nameless(Reason::Crash, 0, 0)) };
    static SIGNAL_STACK: OnceCell<SignalStack> = const { OnceCell::new() };
}

/// Tells the handler which fiber this system thread is running.
#[derive(Clone, Copy)]
pub struct Watch(*mut usize);

impl Watch {
    pub fn on_this_thread() -> io::Result<Self> {
        static INSTALLED: OnceLock<()> = OnceLock::new();
        INSTALLED.get_or_init(install);
        let prepare = |stack: &OnceCell<_>| match stack.get() {
            Some(_) => Ok(()),
            None => SignalStack::install().map(|made| drop(stack.set(made))),
        };
        // A thread that is ending has lost its signal stack, but can still run a kernel.
        SIGNAL_STACK.try_with(prepare).unwrap_or(Ok(()))?;
        Ok(Self(RUNNING.with(Cell::as_ptr)))
    }

    #[inline(always)]
    pub fn set(self, slot: usize) {
        // SAFETY: a raw pointer keeps this on the thread whose variable it is.
        unsafe { *self.0 = slot };
    }
}

/// A full stack has no room for a handler. This is 0 where the thread had one already, as Rust's do.
struct SignalStack(usize);

impl SignalStack {
    fn install() -> io::Result<Self> {
        let mut stack = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
        // SAFETY: this only reads the thread's setting.
        unsafe { libc::sigaltstack(std::ptr::null(), &mut stack) };
        if stack.ss_flags & libc::SS_DISABLE == 0 {
            return Ok(Self(0));
        }
        let start = pages::map_stacks(SIGNAL_STACK_BYTES)?;
        stack = libc::stack_t { ss_sp: start as _, ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
        // SAFETY: the mapping lasts until the drop has taken it out of use.
        unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) };
        Ok(Self(start))
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: 0 as _, ss_flags: libc::SS_DISABLE, ss_size: 0 };
        if self.0 != 0 {
            // SAFETY: the mapping is ours, and no handler can start on it once it is disabled.
            unsafe {
                libc::sigaltstack(&none, std::ptr::null_mut());
                pages::unmap(self.0, SIGNAL_STACK_BYTES);
            }
        }
    }
}

fn install() {
    // SAFETY: zeros are a valid action, and the handler is installed once it can pass signals on.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        EARLIER_ACTIONS.get_or_init(|| {
            SIGNALS.map(|signal| {
                let mut earlier = action;
                libc::sigaction(signal, std::ptr::null(), &mut earlier);
                earlier
            })
        });
        action.sa_sigaction = handle as *const () as usize;
        // The handler may never return, so it must not block the signal.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        for signal in SIGNALS {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid record, which has an address if an instruction caused it.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as usize) };
    // SAFETY: as above; one that a thread sent has its process.
    let is_own = || code == libc::SI_TKILL && unsafe { (*info).si_pid() == libc::getpid() };
    // The C and C++ libraries abort by themselves, as for an exception.
    let is_fault = if signal == libc::SIGABRT { is_own() } else { code > 0 };
    let slot = RUNNING.get();
    if slot == 0 || !is_fault {
        // SAFETY: these are the handler's own arguments.
        return without_our_abort(|| unsafe { pass_on(signal, info, context) });
    }
    let is_overflow = signal == libc::SIGSEGV && (slot..slot + GUARD_BYTES).contains(&address);
    let reason = if is_overflow { Reason::Overflow } else { Reason::Crash };
    REPORT.set(Wait::nameless(reason, signal as u64, address));
    // SAFETY: a fiber is running, and the scheduler never resumes one that has crashed.
    unsafe { fiber::abandon(REPORT.with(Cell::as_ptr)) };
}

/// An earlier handler may abort, as Rust's does, on a signal stack that has no room for a second signal.
fn without_our_abort(work: impl FnOnce()) {
    let Some([.., earlier]) = EARLIER_ACTIONS.get() else { return work() };
    // SAFETY: zeros are a valid action, and those that are set came from the system.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGABRT, std::ptr::null(), &mut current);
        if current.sa_sigaction != handle as *const () as usize {
            return work();
        }
        libc::sigaction(libc::SIGABRT, earlier, std::ptr::null_mut());
        work();
        libc::sigaction(libc::SIGABRT, &current, std::ptr::null_mut());
    }
}

/// # Safety
/// The arguments are a handler's.
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = unsafe extern "C" fn(c_int);
    type Informed = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let mut actions = SIGNALS.iter().zip(EARLIER_ACTIONS.get().into_iter().flatten());
    let Some((_, earlier)) = actions.find(|(known, _)| **known == signal) else { return };
    // SAFETY: the action is what the system gave, and its flags say which type its handler has.
    unsafe {
        match earlier.sa_sigaction {
            libc::SIG_IGN if (*info).si_code <= 0 => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Informed>(handler)(signal, info, context);
            }
            handler => std::mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}
