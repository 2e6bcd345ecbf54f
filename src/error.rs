//! The one error type.

/// The result of a tilekit call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message names the op, the argument, the value found and the limit or fix.
///
/// Only [`Fault`](Self::Fault) and [`Poisoned`](Self::Poisoned) leave a device unusable.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is of the wrong size, shape or value, or lives in the wrong place.
    #[error("{}`{argument}` {problem}", prefix(op))]
    #[non_exhaustive]
    InvalidArgument {
        /// The op or method that refused it.
        op: String,
        /// The argument's name.
        argument: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The device or the kernel does not allow a grid, block, cluster or shared-memory size.
    #[error("{}{problem}", prefix(op))]
    #[non_exhaustive]
    InvalidGeometry {
        /// The kernel that was to be launched.
        op: String,
        /// The value asked for and the limit.
        problem: String,
    },
    /// A device cannot be opened: its name is unknown, or its driver or card is missing.
    #[error("cannot open device `{device}`: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The name that was asked for.
        device: String,
        /// The cause and the fix.
        reason: String,
    },
    /// The program holds no usable code for this kernel on this device.
    #[error("{}{reason}", prefix(op))]
    #[non_exhaustive]
    NoImage {
        /// The kernel.
        op: String,
        /// What the build holds, and how to rebuild.
        reason: String,
    },
    /// Source text did not compile at run time, or its compiler is missing.
    #[error("cannot compile {name}: {messages}")]
    #[non_exhaustive]
    Compile {
        /// The source's name.
        name: String,
        /// What the compiler said.
        messages: String,
    },
    /// An allocation does not fit.
    #[error("cannot allocate {requested} bytes on {device}: {reason}")]
    #[non_exhaustive]
    OutOfMemory {
        /// The device's name.
        device: String,
        /// The size asked for, in bytes.
        requested: u128,
        /// The limit that it met.
        reason: String,
    },
    /// The call cannot be made in this state, such as a download while a graph is captured.
    #[error("{}{reason}", prefix(op))]
    #[non_exhaustive]
    Unsupported {
        /// The op or method.
        op: String,
        /// Why not, and what to do instead.
        reason: String,
    },
    /// A kernel on a CPU device trapped, deadlocked or broke a rule of the checker.
    #[error("{report}")]
    #[non_exhaustive]
    Kernel {
        /// What it did, and where.
        report: String,
    },
    /// A driver call failed.
    #[error("{call} failed: {description} (code {code})")]
    #[non_exhaustive]
    Driver {
        /// The driver function.
        call: &'static str,
        /// The vendor's status code.
        code: i32,
        /// The vendor's name and text for that code.
        description: String,
    },
    /// A kernel crashed on a GPU. The driver refuses all further work on that device.
    #[error("the device faulted: {cause}{}", suspects(kernels))]
    #[non_exhaustive]
    Fault {
        /// The driver's account.
        cause: String,
        /// The kernels launched since the last wait that succeeded.
        kernels: Vec<String>,
    },
    /// The device faulted earlier.
    #[error("the device is poisoned and the process must restart to use it; {first}")]
    #[non_exhaustive]
    Poisoned {
        /// The fault that poisoned it.
        first: Box<Error>,
    },
    /// A file could not be read or written.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What went wrong.
        problem: String,
    },
}

impl Error {
    /// Refuses an argument. `problem` continues a sentence that starts with the argument's name;
    /// the launch adds the op's.
    pub fn invalid_argument(argument: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::InvalidArgument {
            op: String::new(),
            argument: argument.into(),
            problem: problem.into(),
        }
    }

    /// Refuses the first of two named lengths unless they are equal.
    #[inline]
    pub fn check_same_len(argument: (&str, usize), other: (&str, usize)) -> Result<()> {
        let ((name, len), (other, expected)) = (argument, other);
        if len == expected {
            return Ok(());
        }
        let problem = format!("has {len} elements and `{other}` has {expected}; they must match");
        Err(Self::invalid_argument(name, problem))
    }

    /// Refuses a grid or block; the launch adds the kernel's name.
    pub fn invalid_geometry(problem: impl Into<String>) -> Self {
        Self::InvalidGeometry { op: String::new(), problem: problem.into() }
    }

    pub(crate) fn unavailable(device: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Unavailable { device: device.into(), reason: reason.into() }
    }

    pub(crate) fn host_is_full(requested: u128, reason: impl ToString) -> Self {
        Self::OutOfMemory { device: "the host".into(), requested, reason: reason.to_string() }
    }

    pub(crate) fn no_image(reason: impl Into<String>) -> Self {
        Self::NoImage { op: String::new(), reason: reason.into() }
    }

    /// An [`Unsupported`](Self::Unsupported) error. The launch adds the op's name.
    pub fn unsupported(reason: impl Into<String>) -> Self {
        Self::Unsupported { op: String::new(), reason: reason.into() }
    }

    /// Names the op. The outermost name wins, as that is the one that the caller wrote.
    #[cold]
    pub(crate) fn in_op(mut self, name: impl Into<String>) -> Self {
        if let Self::InvalidArgument { op, .. }
        | Self::InvalidGeometry { op, .. }
        | Self::NoImage { op, .. }
        | Self::Unsupported { op, .. } = &mut self
        {
            *op = name.into();
        }
        self
    }
}

/// The result, with the op's name in any error.
#[inline]
pub(crate) fn in_op<T>(result: Result<T>, name: fn() -> String) -> Result<T> {
    result.map_err(|error| error.in_op(name()))
}

fn prefix(op: &str) -> String {
    if op.is_empty() { String::new() } else { format!("{op}: ") }
}

fn suspects(kernels: &[String]) -> String {
    if kernels.is_empty() {
        return String::new();
    }
    format!("; launched since the last good wait: {}", kernels.join(", "))
}
