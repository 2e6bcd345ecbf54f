/// Why device code could not be compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A compiler is missing or a setting is wrong. The text names the fix.
    #[error("{0}")]
    Setup(String),
    /// A compiler that nobody asked for has failed. The build warns, and goes on without
    /// the image.
    #[error("{0}")]
    LeftOut(String),
    /// The compiler refused the source.
    #[error("{compiler} failed:\n{messages}")]
    Rejected {
        /// The program that was run.
        compiler: String,
        /// All that it printed.
        messages: String,
    },
    /// A file or process operation failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The result of compiling.
pub type Result<T> = std::result::Result<T, Error>;
