//! A score function in the attention skeleton: ALiBi, which lowers a score by the key's distance.

use tilekit::ops::ScoreFn;
use tilekit::prelude::*;

/// `FusedAttention::<Alibi>::launch(&stream, FusedAttentionArgs::new(slopes, attention))`, for heads of up to 128.
#[functor(source = "device/alibi.hpp")]
pub struct Alibi;

// SAFETY: the functor only reads, and `validate` checks that each head has a slope.
unsafe impl ScoreFn for Alibi {
    type Args<'a> = Slice<'a, f32>;
    type Element = bf16;

    fn validate(slopes: &Self::Args<'_>, [_, heads, ..]: [usize; 4]) -> Result<()> {
        Error::check_same_len(("slopes", slopes.len()), ("the heads", heads))
    }
}
