use std::path::PathBuf;
use std::{fmt, io};

/// Why the build failed, in words for the user.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Names the file of a failed operation.
    pub(crate) fn at(path: PathBuf) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self(format!("{}: {cause}", path.display()))
    }
}

impl From<tilekit_compile::Error> for Error {
    fn from(error: tilekit_compile::Error) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
