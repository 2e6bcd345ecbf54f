//! What a caller gives to attention, and its checks.

use crate::ops::checks::{check_one_each, nearest};
use crate::prelude::*;

/// The widest head.
pub const MAX_WIDTH: usize = 128;
/// The kernels' coordinates have 32 bits and a sign, and go a little past the edges.
const MAX_LEN: usize = 1 << 29;

/// Where the diagonal of a causal mask lies. The two agree if there are as many queries as keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, OpArgs)]
#[non_exhaustive]
pub enum Causal {
    /// The first query sees the first key alone, as with PyTorch's `is_causal`.
    TopLeft,
    /// The last query sees all of its entry's keys, as when a cache holds the earlier ones.
    BottomRight,
}

/// The arguments of [`Attention`](super::Attention).
#[derive(Debug, OpArgs)]
pub struct AttentionArgs<'a, T: Float> {
    pub(super) q: View<'a, T>,
    pub(super) k: View<'a, T>,
    pub(super) v: View<'a, T>,
    pub(super) out: ViewMut<'a, T>,
    pub(super) scale: f32,
    pub(super) causal: Option<Causal>,
    pub(super) key_lens: Option<Slice<'a, u32>>,
    pub(super) bias: Option<View<'a, T>>,
    pub(super) log_sum_exp: Option<ViewMut<'a, f32>>,
}

impl<'a, T: Float> AttentionArgs<'a, T> {
    /// Each view is `[batch, heads, sequence, head size]`, at any strides.
    ///
    /// `k` and `v` may have fewer heads, each of which then serves a run of those of `q`. `out` is
    /// like `q`, with the head size of `v`. A head has at most 128 elements.
    pub fn new(
        q: impl Into<View<'a, T>>,
        k: impl Into<View<'a, T>>,
        v: impl Into<View<'a, T>>,
        out: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        let (q, k, v, out) = (q.into(), k.into(), v.into(), out.into());
        let width = q.shape().last().map_or(1, |&width| width.max(1));
        let scale = nearest((width as f64).sqrt().recip());
        Self { q, k, v, out, scale, causal: None, key_lens: None, bias: None, log_sum_exp: None }
    }

    /// Multiplies each product of a query and a key. The default is `1 / √(head size)`.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: nearest(scale), ..self }
    }

    /// Masks the keys that come after a query.
    pub fn causal(self, causal: Causal) -> Self {
        Self { causal: Some(causal), ..self }
    }

    /// In entry `i` of the batch, masks the keys from `lens[i]` on, and never uses them. A length
    /// past the last key masks none.
    pub fn key_lens(self, lens: impl Into<Slice<'a, u32>>) -> Self {
        Self { key_lens: Some(lens.into()), ..self }
    }

    /// Adds this to the scaled products. It is broadcast to `[batch, heads, queries, keys]`, and
    /// masks the keys where it is `-inf`.
    pub fn bias(self, bias: impl Into<View<'a, T>>) -> Self {
        let bias = bias.into();
        // One that does not broadcast is refused at the launch.
        let spread = self.scores_shape().and_then(|shape| bias.broadcast(shape).ok());
        Self { bias: Some(spread.unwrap_or(bias)), ..self }
    }

    /// Also writes `ln Σ exp(score)` of each query, as `[batch, heads, queries]`.
    pub fn log_sum_exp(self, values: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { log_sum_exp: Some(values.into()), ..self }
    }

    fn scores_shape(&self) -> Option<[usize; 4]> {
        match (self.q.shape(), self.k.shape()) {
            (&[batch, heads, queries, _], &[_, _, keys, _]) => Some([batch, heads, queries, keys]),
            _ => None,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let q @ [batch, heads, queries, width] = four_axes("q", self.q.shape())?;
        let k @ [_, key_heads, keys, _] = four_axes("k", self.k.shape())?;
        let v @ [.., value_width] = four_axes("v", self.v.shape())?;
        let refuse = |name, problem: String| Err(Error::invalid_argument(name, problem));
        if [k[0], k[3]] != [batch, width] {
            return refuse(
                "k",
                format!("is {k:?} and `q` is {q:?}; the batch and the head size must match"),
            );
        }
        if !heads.is_multiple_of(key_heads) {
            return refuse(
                "k",
                format!("is {k:?} and `q` is {q:?}; its heads must divide those of `q`"),
            );
        }
        if v[..3] != k[..3] {
            return refuse(
                "v",
                format!("is {v:?} and `k` is {k:?}; all but the head size must match"),
            );
        }
        let expect = |name, found: Option<&[usize]>, due: &[usize], verb: &str| match found {
            Some(found) if found != due => refuse(
                name,
                format!("is {found:?}; with `q` {q:?} and `v` {v:?} it must {verb} {due:?}"),
            ),
            _ => Ok(()),
        };
        expect("out", Some(self.out.shape()), &[batch, heads, queries, value_width], "be")?;
        expect(
            "bias",
            self.bias.as_ref().map(View::shape),
            &[batch, heads, queries, keys],
            "broadcast to",
        )?;
        expect("log_sum_exp", self.log_sum_exp.as_ref().map(ViewMut::shape), &q[..3], "be")?;
        check_one_each(
            "key_lens",
            self.key_lens.as_ref().map(Slice::len),
            batch,
            "entries of the batch",
        )?;
        if !(-1e30..=1e30).contains(&self.scale) {
            return refuse("scale", format!("is {:e}; it must lie within ±1e30", self.scale));
        }
        Ok(())
    }
}

fn four_axes(name: &str, shape: &[usize]) -> Result<[usize; 4]> {
    let need = match *shape {
        [.., width] if shape.len() == 4 && width > MAX_WIDTH => "a head has at most 128 elements",
        [batch, heads, len, _] if batch.saturating_mul(heads).max(len) > MAX_LEN => {
            "the limit for the sequence, and for batch × heads, is 2²⁹"
        }
        [batch, heads, len, width] => return Ok([batch, heads, len, width]),
        _ => "it must be [batch, heads, sequence, head size]",
    };
    Err(Error::invalid_argument(name, format!("is {shape:?}; {need}")))
}
