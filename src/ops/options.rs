//! What the options of several ops share.

use crate::prelude::*;

/// Refuses an optional slice that lacks an element for each row or column.
pub fn check_one_each(name: &str, len: Option<usize>, count: usize, of: &str) -> Result<()> {
    match len {
        Some(len) if len != count => {
            let problem = format!("has {len} elements; it needs one for each of the {count} {of}");
            Err(Error::invalid_argument(name, problem))
        }
        _ => Ok(()),
    }
}

pub fn nearest<S: Float>(value: f64) -> S {
    S::from(value).unwrap_or(S::nan())
}
