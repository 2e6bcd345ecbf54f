//! Rotary position embeddings, fused with a norm and with the append to a cache.

use std::marker::PhantomData;

use super::rope_kernels::RotateArgs;
use crate::Checked;
use crate::ops::checks::{check_epsilon, check_one_each, check_same_shape, nearest_epsilon};
use crate::prelude::*;

/// Of a token's heads, their elements, and a cache's slots.
const MAX_LEN: usize = 1 << 29;

/// Which columns of a head turn together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, KernelArgs)]
#[non_exhaustive]
pub enum Pairing {
    /// `2i` and `2i + 1`, as in GPT-J.
    Interleaved,
    /// `i` and `i + pairs`, as in Llama and GPT-NeoX.
    Halves,
}

/// How far each token turns.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct Rotation<'a> {
    pairing: Pairing,
    /// Of the angles.
    sign: f32,
    positions: Slice<'a, u32>,
    pub(super) table: View<'a, f32>,
}

impl<'a> Rotation<'a> {
    /// `table` is `[positions, pairs, 2]`, such as a [`rope_table`](super::rope_table): a cosine and a sine for each
    /// pair of a head's first `2 · pairs` columns. A token whose position it lacks gets NaN in those.
    pub fn new(
        pairing: Pairing,
        table: impl Into<View<'a, f32>>,
        positions: impl Into<Slice<'a, u32>>,
    ) -> Self {
        Self { pairing, sign: 1.0, positions: positions.into(), table: table.into() }
    }

    /// Turns the other way, as the backward pass does with a gradient.
    pub fn reversed(self) -> Self {
        Self { sign: -self.sign, ..self }
    }
}

/// Turns the queries, and any keys, by their positions. In the same launch it can first normalize each head, and
/// append the keys and values to a paged cache. It is built for `f16`, `bf16` and `f32`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (table, mut q) = (rope_table(0..2, &[std::f64::consts::FRAC_PI_2]), [1.0f32, 2.0, 3.0]);
/// let rotation = Rotation::new(Pairing::Interleaved, table.view([2, 1, 2])?, &[1]);
/// Rope::run(RopeArgs::in_place(rotation, q.view_mut([1, 1, 3])?))?;
/// assert_eq!(q, [-2.0, 1.0, 3.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Rope<T>(PhantomData<fn() -> T>);

/// The arguments of [`Rope`].
#[derive(Debug, OpArgs)]
pub struct RopeArgs<'a, T: Float>(RotateArgs<'a, T>);

impl<'a, T: Float> RopeArgs<'a, T> {
    /// `q` and `out` are `[tokens, heads, head size]`, at any strides.
    pub fn new(
        rotation: Rotation<'a>,
        q: impl Into<View<'a, T>>,
        out: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self(RotateArgs { q: Some(q.into()), ..Self::in_place(rotation, out).0 })
    }

    /// The results replace `q`.
    pub fn in_place(rotation: Rotation<'a>, q: impl Into<ViewMut<'a, T>>) -> Self {
        Self(RotateArgs {
            tokens: [0; 2],
            page_size: [0; 3],
            threads_each: [0; 3],
            epsilon: 0.0,
            code_scales: [1.0; 2],
            slots: None,
            rotation,
            weights: None,
            q: None,
            out: q.into(),
            k: None,
            v: None,
            cache: None,
            k_out: None,
            codes: None,
        })
    }

    /// Also turns `k`, which may have other heads, into `out`.
    pub fn keys(self, k: impl Into<View<'a, T>>, out: impl Into<ViewMut<'a, T>>) -> Self {
        let nowhere = RotateArgs { v: None, slots: None, cache: None, codes: None, ..self.0 };
        Self(RotateArgs { k: Some(k.into()), k_out: Some(out.into()), ..nowhere })
    }

    /// Also turns `k`, and writes it and `v` to the two parts of a cache, each `[pages, heads, page size, head size]`.
    ///
    /// A token's slot is its page times the page size, plus its place there. One that the cache lacks, such as -1, is
    /// skipped. Of tokens with the same slot, the last wins.
    pub fn append(
        self,
        [k, v]: [View<'a, T>; 2],
        slots: impl Into<Slice<'a, i32>>,
        cache: [ViewMut<'a, T>; 2],
    ) -> Self {
        let inputs =
            RotateArgs { k: Some(k), v: Some(v), slots: Some(slots.into()), k_out: None, ..self.0 };
        Self(RotateArgs { cache: Some(cache), codes: None, ..inputs })
    }

    /// The same for a cache in fp8. The keys and the values are each divided by their one of `scales`, and saturate.
    pub fn append_fp8(
        self,
        [k, v]: [View<'a, T>; 2],
        slots: impl Into<Slice<'a, i32>>,
        cache: [ViewMut<'a, e4m3>; 2],
        scales: [f32; 2],
    ) -> Self {
        let inputs =
            RotateArgs { k: Some(k), v: Some(v), slots: Some(slots.into()), k_out: None, ..self.0 };
        Self(RotateArgs { cache: None, codes: Some(cache), code_scales: scales, ..inputs })
    }

    /// First takes the RMS norm of each head of `q` and of `k`, with these weights.
    pub fn norm(
        self,
        of_q: impl Into<Slice<'a, T>>,
        of_k: impl Into<Slice<'a, T>>,
        epsilon: f64,
    ) -> Self {
        Self(RotateArgs {
            weights: Some([of_q.into(), of_k.into()]),
            epsilon: nearest_epsilon(epsilon),
            ..self.0
        })
    }
}

impl<T: Float> Launch for Rope<T> {
    type Arguments<'a> = RopeArgs<'a, T>;

    fn check_arguments(RopeArgs(args): &Self::Arguments<'_>) -> Result<()> {
        let q @ [tokens, _, width] =
            three_axes(if args.q.is_some() { "out" } else { "q" }, args.out.shape())?;
        args.q.map_or(Ok(()), |given| check_same_shape(("out", &q), ("q", given.shape())))?;
        let (Rotation { positions, table, .. }, refuse) = (args.rotation, Error::invalid_argument);
        check_one_each("positions", Some(positions.len()), tokens, "tokens")?;
        if !matches!(*table.shape(), [_, pairs, 2] if pairs <= width / 2) {
            let shape = table.shape();
            let problem = format!(
                "is {shape:?} and `q` is {q:?}; it must be [positions, up to {} pairs, 2]",
                width / 2
            );
            return Err(refuse("table", problem));
        }
        for weight in args.weights.iter().flatten() {
            check_one_each("norm", Some(weight.len()), width, "elements of a head")?;
        }
        check_epsilon(args.epsilon)?;
        let Some(k) = args.k.map(|k| three_axes("k", k.shape())).transpose()? else {
            return Ok(());
        };
        if [k[0], k[2]] != [tokens, width] {
            return Err(refuse(
                "k",
                format!("is {k:?} and `q` is {q:?}; the tokens and the head size must match"),
            ));
        }
        args.k_out
            .as_ref()
            .map_or(Ok(()), |out| check_same_shape(("out", out.shape()), ("k", &k)))?;
        let Some((v, [of_keys, of_values])) = args.v.zip(args.cache_shapes()) else {
            return Ok(());
        };
        let v = three_axes("v", v.shape())?;
        if v[..2] != k[..2] {
            return Err(refuse(
                "v",
                format!("is {v:?} and `k` is {k:?}; all but the head size must match"),
            ));
        }
        check_one_each("slots", args.slots.as_ref().map(Slice::len), tokens, "tokens")?;
        let fits = match *of_keys {
            [pages, _, size, _] => {
                pages.saturating_mul(size) < 1 << 31
                    && [of_keys, of_values]
                        == [[pages, k[1], size, width], [pages, k[1], size, v[2]]]
            }
            _ => false,
        };
        if !fits {
            let problem = format!(
                "is {of_keys:?} and {of_values:?}; for `k` {k:?} and `v` {v:?}, each must be [pages, heads, page size, \
                 head size], with under 2³¹ slots"
            );
            return Err(refuse("cache", problem));
        }
        if !args.code_scales.iter().all(|scale| (1e-20..=1e6).contains(scale)) {
            return Err(refuse(
                "scales",
                format!("are {:?}; each must be from 1e-20 to 1e6", args.code_scales),
            ));
        }
        Ok(())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        checked.into_parts().0.0.enqueue(stream)
    }
}

fn three_axes(name: &str, shape: &[usize]) -> Result<[usize; 3]> {
    match *shape {
        [tokens, heads, width] if heads.max(width) <= MAX_LEN => Ok([tokens, heads, width]),
        _ => {
            let problem = format!(
                "is {shape:?}; it must be [tokens, heads, head size], the last two up to 2²⁹"
            );
            Err(Error::invalid_argument(name, problem))
        }
    }
}
