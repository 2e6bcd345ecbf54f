//! The checks of attention's arguments.

use super::args::{AttentionArgs, Inputs};
use super::widths::{LATENT_WIDTH, MAX_WIDTH, capacity};
use crate::ops::checks::check_one_each;
use crate::prelude::*;

/// The kernels' coordinates have 32 bits and a sign, and go a little past the edges.
pub const MAX_LEN: usize = 1 << 29;

fn refuse(name: &str, problem: String) -> Result<()> {
    Err(Error::invalid_argument(name, problem))
}

impl<T: Float> AttentionArgs<'_, T> {
    pub(super) fn check(&self) -> Result<()> {
        self.inputs.check(self.out.shape(), self.log_sum_exp.as_ref().map(ViewMut::shape))
    }
}

impl<T: Float> Inputs<'_, T> {
    /// With outputs of these shapes.
    pub fn check(&self, given: &[usize], log_sum_exp: Option<&[usize]>) -> Result<()> {
        if size_of::<T>() > 4 {
            return refuse("q", "is of f64; it must be f16, bf16 or f32".into());
        }
        let [k, v] = self.cache_shapes();
        let q @ [batch, heads, queries, width] = four_axes("q", self.q.shape())?;
        let (k, v) = (four_axes("k", k)?, four_axes("v", v)?);
        self.check_widths(q, v)?;
        let keys_are = |problem: &str| refuse("k", format!("is {k:?} and `q` is {q:?}; {problem}"));
        if k[3] != width {
            return keys_are("the head size must match");
        }
        if !heads.is_multiple_of(k[1]) {
            return keys_are("its heads must divide those of `q`");
        }
        if v[..3] != k[..3] {
            return refuse(
                "v",
                format!("is {v:?} and `k` is {k:?}; all but the head size must match"),
            );
        }
        self.check_entries(q, k)?;
        let expect = |name, found: &[usize], due: &[usize], verb: &str| {
            refuse(
                name,
                format!("is {found:?}; with `q` {q:?} and `v` {v:?} it must {verb} {due:?}"),
            )
        };
        let (out, scores) = ([batch, heads, queries, v[3]], self.scores_shape());
        if given != out {
            return expect("out", given, &out, "be");
        }
        if let Some(bias) = self.bias.filter(|bias| bias.broadcast(scores).is_err()) {
            return expect("bias", bias.shape(), &scores, "broadcast to");
        }
        if let Some(log) = log_sum_exp.filter(|&log| log != &q[..3]) {
            return expect("log_sum_exp", log, &q[..3], "be");
        }
        check_one_each("sinks", self.sinks.as_ref().map(Slice::len), heads, "heads")?;
        self.check_numbers()
    }

    fn check_widths(&self, q: [usize; 4], v: [usize; 4]) -> Result<()> {
        let [keys, values] = capacity(LATENT_WIDTH);
        let is_latent = size_of::<T>() == 2 && self.is_latent() && q[3] <= keys && v[3] <= values;
        match [("q", q), ("v", v)].into_iter().find(|(_, shape)| shape[3] > MAX_WIDTH) {
            Some((name, shape)) if !is_latent => refuse(
                name,
                format!(
                    "is {shape:?}; a head has at most {MAX_WIDTH} elements, or in 16 bits {keys} if `v` is \
                     up to {values} of the first columns of `k`"
                ),
            ),
            _ => Ok(()),
        }
    }

    fn check_entries(&self, q: [usize; 4], k: [usize; 4]) -> Result<()> {
        if let Some(offsets) = self.query_offsets {
            if offsets.is_empty() {
                return refuse(
                    "query_offsets",
                    "is empty; it has one more element than the entries".into(),
                );
            }
            if q[0] != 1 {
                return refuse("q", format!("is {q:?}; with `query_offsets` its batch must be 1"));
            }
        }
        if let Some(table) = self.pages.filter(|table| table.rank() != 2) {
            return refuse(
                "pages",
                format!("is {:?}; it must be [batch, pages of an entry]", table.shape()),
            );
        }
        let [entries, heads, _, keys] = self.scores_shape();
        if entries.saturating_mul(heads.max(1)) > MAX_LEN {
            let problem = format!(
                "has {entries} entries of {heads} heads; the limit for their product is 2²⁹"
            );
            return refuse("query_offsets", problem);
        }
        let each = "entries of the batch";
        check_one_each("key_lens", self.key_lens.as_ref().map(Slice::len), entries, each)?;
        match (self.pages, self.key_offsets) {
            (Some(_), Some(_)) => {
                refuse("key_offsets", "does not go with `pages`; use `key_lens`".into())
            }
            (Some(table), _) if table.shape()[0] != entries || keys > MAX_LEN => refuse(
                "pages",
                format!(
                    "is {:?} and `k` is {k:?}; it needs a row for each of the {entries} {each}, with room \
                     for up to 2²⁹ keys",
                    table.shape()
                ),
            ),
            (_, Some(offsets)) if offsets.len() != entries + 1 => refuse(
                "key_offsets",
                format!(
                    "has {} elements; it needs one more than the {entries} {each}",
                    offsets.len()
                ),
            ),
            (_, Some(_)) if k[0] != 1 => {
                refuse("k", format!("is {k:?}; with `key_offsets` its batch must be 1"))
            }
            (None, None) if k[0] != entries => {
                refuse("k", format!("is {k:?} and `q` is {q:?}; it needs a batch of {entries}"))
            }
            _ => Ok(()),
        }
    }

    fn check_numbers(&self) -> Result<()> {
        let scales @ [of_keys, _] = self.code_scales;
        if !scales.iter().all(|scale| (1e-20..=1e6).contains(scale)) {
            return refuse("scales", format!("are {scales:?}; each must be from 1e-20 to 1e6"));
        }
        if !(-1e30..=1e30).contains(&(self.scale * of_keys)) {
            return refuse(
                "scale",
                format!("is {:e}; it must lie within ±1e30", self.scale * of_keys),
            );
        }
        match (self.soft_cap, self.window) {
            (Some(cap), _) if !(1e-6..=1e6).contains(&cap) => {
                refuse("soft_cap", format!("is {cap}; it must be from 1e-6 to 1e6"))
            }
            (_, Some(0)) => refuse("window", "is 0; it counts the query's own key".into()),
            _ => Ok(()),
        }
    }
}

fn four_axes(name: &str, shape: &[usize]) -> Result<[usize; 4]> {
    let need = match *shape {
        [batch, heads, len, _] if batch.saturating_mul(heads).max(len) > MAX_LEN => {
            "the limit for the sequence, and for batch × heads, is 2²⁹"
        }
        [batch, heads, len, width] => return Ok([batch, heads, len, width]),
        _ => "it must be [batch, heads, sequence, head size]",
    };
    Err(Error::invalid_argument(name, format!("is {shape:?}; {need}")))
}
