//! `Attention` against its formula.

mod edges;
mod foreign_graph;
mod rope;
mod sample;
mod serving;

use std::ops::RangeInclusive;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// How an operand lies.
#[derive(Debug, Clone, Copy)]
pub enum Lie {
    /// Row-major, with heads padded to aligned packs.
    Aligned,
    /// The same with the heads of a token side by side, as a projection leaves them.
    ByToken,
    Any,
}

impl Lie {
    pub fn of(self, shape @ [_, heads, len, width]: [usize; 4]) -> Placement {
        let pitch = width.next_multiple_of(8);
        let strides = match self {
            Self::Aligned => [heads * len * pitch, len * pitch, pitch, 1],
            Self::ByToken => [heads * len * pitch, pitch, heads * pitch, 1],
            Self::Any => return strided(shape),
        };
        packed(shape).strides(strides.map(|stride| stride.max(1) as isize)).offset(0)
    }
}

#[derive(Debug, Clone)]
pub struct Drawn {
    pub batch: usize,
    /// Of the keys, and how many of the queries' each serves.
    pub heads: [usize; 2],
    pub queries: usize,
    pub keys: usize,
    /// Of the keys and of the values.
    pub widths: [usize; 2],
    /// Of the queries, the keys and values, and the output.
    pub lies: [Lie; 3],
    pub scale: Option<f64>,
    pub causal: Option<Causal>,
    /// What the keys and values past these hold is not a number.
    pub key_lens: Option<Vec<u32>>,
    /// Its shape, and what it holds beside small numbers.
    pub bias: Option<([usize; 4], f64)>,
    /// A key whose value holds this, and whether the key itself does.
    pub spoiled: Option<(usize, f64, bool)>,
    pub query_range: RangeInclusive<f64>,
    /// In place of the variants, the configurations that are not portable.
    pub forces_configurations: bool,
}

impl Drawn {
    pub fn plain(queries: usize, keys: usize, width: usize) -> Self {
        Self {
            batch: 1,
            heads: [1, 1],
            queries,
            keys,
            widths: [width; 2],
            lies: [Lie::Aligned; 3],
            scale: None,
            causal: None,
            key_lens: None,
            bias: None,
            spoiled: None,
            query_range: -4.0..=4.0,
            forces_configurations: false,
        }
    }

    fn keys_of(&self, entry: usize) -> usize {
        self.key_lens.as_ref().map_or(self.keys, |lens| self.keys.min(lens[entry] as usize))
    }

    fn sees(&self, entry: usize, query: usize, key: usize) -> bool {
        key < self.keys_of(entry)
            && match self.causal {
                None => true,
                Some(Causal::TopLeft) => key <= query,
                Some(_) => key + self.queries <= query + self.keys_of(entry),
            }
    }
}

fn problems() -> impl Strategy<Value = Drawn> {
    use proptest::option::of as maybe;
    use proptest::sample::select;
    let lie = || select(&[Lie::Aligned, Lie::ByToken, Lie::Any][..]);
    let width = || proptest::prop_oneof![lengths(1..=40), lengths(1..=128)];
    let extents = proptest::prop_oneof![
        (Just([1, 1, 1]), [lengths(0..=140), lengths(0..=140)]),
        ([1..=2usize, 1..=2, 1..=2], [lengths(1..=2), lengths(1300..=1400)]),
        (Just([1, 1, 5]), [lengths(30..=64), lengths(1..=40)]),
        ([1..=2usize, 1..=2, 1..=3], [lengths(1..=9), lengths(0..=70)]),
    ];
    let masks = (
        maybe(select(&[Causal::TopLeft, Causal::BottomRight][..])),
        maybe([0..=110usize, 0..=110]),
        maybe([proptest::bool::ANY; 4]),
    );
    let scale = maybe(select(&[0.0, -0.25, 1.5][..]));
    (extents, [width(), width()], [lie(), lie(), lie()], masks, scale).prop_map(
        |(
            ([batch, heads, group], [queries, keys]),
            widths,
            lies,
            (causal, percents, axes),
            scale,
        )| {
            let full = [batch, heads * group, queries, keys];
            let own = |axes: [bool; 4]| std::array::from_fn(|i| if axes[i] { full[i] } else { 1 });
            Drawn {
                batch,
                heads: [heads, group],
                // The reference is slow.
                widths: widths.map(|width| if keys > 1000 { 1 + width % 24 } else { width }),
                lies,
                scale,
                causal,
                key_lens: percents
                    .map(|all| Vec::from_iter((0..batch).map(|i| (keys * all[i] / 100) as u32))),
                bias: axes.map(|axes| (own(axes), f64::NEG_INFINITY)),
                ..Drawn::plain(queries, keys, 0)
            }
        },
    )
}

pub fn attention<T: Float>(case: &mut Case<'_>, drawn: &Drawn) -> Outcome {
    let Drawn { batch, heads: [key_heads, group], queries, keys, widths, lies, .. } = *drawn;
    let (heads, scale) = (key_heads * group, drawn.scale.unwrap_or((widths[0] as f64).powf(-0.5)));
    let q_values = Values::within(drawn.query_range.clone());
    let q = case.input::<T>("q", lies[0].of([batch, heads, queries, widths[0]]), q_values);
    let [k, v] = [("k", widths[0]), ("v", widths[1])].map(|(name, width)| {
        let shape = [batch, key_heads, keys, width];
        let clean = case.array::<T>(shape, Values::within(-1.0..=1.0));
        let elements = Array::from_fn(shape, |at| match drawn.spoiled {
            _ if at[2] >= drawn.keys_of(at[0]) => T::nan(),
            Some((key, value, both)) if key == at[2] && (both || name == "v") => float(value),
            _ => clean[at],
        });
        case.input::<T>(name, lies[1].of(shape), Values::given(elements.as_slice()))
    });
    let lens =
        drawn.key_lens.clone().map(|lens| case.input("lens", packed([batch]), Values::given(lens)));
    let bias = drawn.bias.map(|(shape, special)| {
        let values = match drawn.spoiled {
            // The spoiled key is then masked for every other query.
            Some((key, ..)) => {
                let term = |at: &[usize]| {
                    float(if at[3] == key && at[2].is_multiple_of(2) { special } else { 0.5 })
                };
                Values::given(Array::from_fn(shape, term).as_slice())
            }
            None => Values::within(-3.0..=3.0).with([float::<T>(special)]),
        };
        (shape, case.input::<T>("bias", lies[0].of(shape), values))
    });

    let [q_all, k_all, v_all] = [&q, &k, &v].map(|input| input.reals());
    let rows = Array::from_fn([batch, heads, queries], |at| {
        let [entry, head, query] = *at else { unreachable!() };
        let own = &q_all.as_slice()[((entry * heads + head) * queries + query) * widths[0]..];
        let first_key = (entry * key_heads + head / group) * keys;
        let score = |key: usize| {
            let term = bias.as_ref().map_or(0.0.into(), |(shape, bias)| {
                bias.at(Vec::from_iter(
                    [entry, head, query, key].iter().zip(shape).map(|(i, len)| i % len),
                ))
            });
            let other = &k_all.as_slice()[(first_key + key) * widths[0]..][..widths[0]];
            let product: Real = other.iter().zip(own).map(|(&a, &b)| a * b).sum();
            (term.value() != f64::NEG_INFINITY).then(|| (first_key + key, product * scale + term))
        };
        let seen = Vec::from_iter(
            (0..keys).filter(|&key| drawn.sees(entry, query, key)).filter_map(score),
        );
        let top = seen.iter().map(|(_, score)| score.value()).fold(f64::NEG_INFINITY, f64::max);
        let weights = Vec::from_iter(seen.iter().map(|&(key, score)| (key, (score - top).exp())));
        let total: Real = weights.iter().map(|(_, weight)| weight).sum();
        let column = |col: usize| {
            let terms = weights.iter().map(|&(key, weight)| {
                weight.narrowed::<T>() * v_all.as_slice()[key * widths[1] + col]
            });
            if seen.is_empty() {
                Expected::from(T::zero())
            } else {
                (terms.sum::<Real>() / total).into()
            }
        };
        let log = if seen.is_empty() {
            f32::NEG_INFINITY.into()
        } else {
            Expected::from(total.ln() + top)
        };
        (Vec::from_iter((0..widths[1]).map(column)), log)
    });
    let shape = [batch, heads, queries, widths[1]];
    let out = case.output::<T>("out", lies[2].of(shape), |at| rows[&at[..3]].0[at[3]]);
    let placement = if let Lie::Any = lies[2] { strided(&shape[..3]) } else { packed(&shape[..3]) };
    let wants_log = drawn.lies.iter().any(|lie| !matches!(lie, Lie::ByToken));
    let log = wants_log.then(|| case.output::<f32>("log", placement, |at| rows[at].1));
    launch::<T>(case, drawn.forces_configurations, |on| {
        let mut args = AttentionArgs::new(on.view(&q), on.view(&k), on.view(&v), on.view_mut(&out));
        args = drawn.scale.into_iter().fold(args, AttentionArgs::scale);
        args = drawn.causal.into_iter().fold(args, AttentionArgs::causal);
        args = lens.iter().fold(args, |args, lens| args.key_lens(on.slice(lens)));
        args = bias.iter().fold(args, |args, (_, bias)| args.bias(on.view(bias)));
        log.iter().fold(args, |args, log| args.log_sum_exp(on.view_mut(log)))
    })
}

fn launch<T: Float>(
    case: &Case<'_>,
    forces_configurations: bool,
    arguments: impl for<'m> Fn(&Memory<'m>) -> AttentionArgs<'m, T>,
) -> Outcome {
    // The variants reach the short portable tiles at any size.
    let is_rare = |it: Variant| !it.is_portable() || it.setting("m") == Some(128);
    match forces_configurations {
        true => case.launch_configurations::<Attention<T>>(is_rare, arguments),
        false => case.launch::<Attention<T>>(arguments),
    }
}

pub fn is_due<T>(variant: Variant, device: &DeviceInfo) -> bool {
    match variant.name() {
        "host" => device.is_plain_cpu() || device.id == "cpu-checked-sm90",
        _ => variant.is_portable() || runs_hopper::<T>(device),
    }
}

fn it_matches_its_reference<T: Float>() {
    Property::new()
        .variants_due(is_due::<T>)
        .cases(24)
        .check(problems(), |case, drawn| attention::<T>(case, &drawn));
}
for_types!(it_matches_its_reference: f32 f16 bf16);

fn sanitized_every_variant_takes_every_option<T: Float>() {
    let cases = [
        Drawn { causal: Some(Causal::TopLeft), ..Drawn::plain(70, 135, 32) },
        Drawn {
            batch: 2,
            heads: [1, 2],
            lies: [Lie::ByToken; 3],
            causal: Some(Causal::BottomRight),
            key_lens: Some(vec![131, 3]),
            bias: Some(([1, 2, 5, 140], f64::NEG_INFINITY)),
            ..Drawn::plain(5, 140, 64)
        },
        Drawn { heads: [1, 4], key_lens: Some(vec![1030]), ..Drawn::plain(1, 1300, 128) },
    ];
    in_turn(Property::new().variants_due(is_due::<T>), &cases, attention::<T>);
}
for_types!(sanitized_every_variant_takes_every_option: f32 f16 bf16);
