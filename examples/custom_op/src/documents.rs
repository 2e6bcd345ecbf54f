//! A mask in the attention skeleton: sequences are packed with documents, and a token sees only its own.

use tilekit::ops::ScoreFn;
use tilekit::prelude::*;

#[derive(KernelArgs)]
pub struct DocumentOptions<'a> {
    /// `[batch, queries, 2]`: where each query's document starts and ends. The other documents cost nothing.
    pub bounds: View<'a, i32>,
    /// `[batch, keys]`.
    pub is_padding: View<'a, bool>,
}

/// `FusedAttention::<Documents>::launch(&stream, FusedAttentionArgs::new(options, attention))`, for heads of up to 64.
#[functor(source = "device/documents.hpp")]
pub struct Documents;

// SAFETY: the functor only reads, and `validate` checks the shape of what it reads.
unsafe impl ScoreFn for Documents {
    type Args<'a> = DocumentOptions<'a>;
    type Element = f16;

    fn validate(options: &Self::Args<'_>, [batch, _, queries, keys]: [usize; 4]) -> Result<()> {
        let (bounds, padding) = (options.bounds.shape(), options.is_padding.shape());
        if bounds == [batch, queries, 2] && padding == [batch, keys] {
            return Ok(());
        }
        let problem = format!(
            "is {bounds:?} and `is_padding` {padding:?}, not [{batch}, {queries}, 2] and [{batch}, {keys}]"
        );
        Err(Error::invalid_argument("bounds", problem))
    }
}
