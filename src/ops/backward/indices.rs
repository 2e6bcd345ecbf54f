//! The check of indices that comes before an op has written anything.

use crate::prelude::*;

/// Waits for the device. The error for the first that is not good ends in `extent`.
pub fn refuse_bad<I: Element>(
    stream: &Stream,
    (name, indices): (&str, Slice<'_, I>),
    is_good: impl Fn(I) -> bool,
    extent: impl FnOnce() -> String,
) -> Result<()> {
    if stream.is_capturing() {
        let problem = format!("it waits to check its {name}; to capture it, give it a `bad_count`");
        return Err(Error::unsupported(problem));
    }
    let values = stream.download(indices)?;
    values.iter().position(|&index| !is_good(index)).map_or(Ok(()), |at| {
        let problem = format!("is {}, but {}", values[at], extent());
        Err(Error::invalid_argument(format!("{name}[{at}]"), problem))
    })
}
