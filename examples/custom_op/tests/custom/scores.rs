use custom_op::alibi::Alibi;
use custom_op::documents::{DocumentOptions, Documents};
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

/// Two entries of two heads that share their keys. `score` has the entry, the head, the query and the key.
fn problem<T: Float>(
    case: &mut Case<'_>,
    [queries, keys, width]: [usize; 3],
    score: impl Fn(Real, [usize; 4]) -> Option<Real>,
) -> ([Input<T>; 3], Output<T>) {
    let mut input = |name, heads, len| {
        case.input::<T>(name, packed([2, heads, len, width]).offset(0), Values::within(-1.0..=1.0))
    };
    let [q, k, v] = [input("q", 2, queries), input("k", 1, keys), input("v", 1, keys)];
    let weights = Array::from_fn([2, 2, queries], |at| {
        let weight = |key| {
            let product: Real =
                (0..width).map(|i| q.at([at[0], at[1], at[2], i]) * k.at([at[0], 0, key, i])).sum();
            Some((key, score(product, [at[0], at[1], at[2], key])?.exp()))
        };
        Vec::from_iter((0..keys).filter_map(weight))
    });
    let out = case.output::<T>("out", rows([2, 2, queries, width]), |at| {
        let weights = &weights[&at[..3]];
        let terms = weights
            .iter()
            .map(|&(key, weight)| weight.narrowed::<T>() * v.at([at[0], 0, key, at[3]]));
        let total: Real = weights.iter().map(|(_, weight)| weight).sum();
        if weights.is_empty() { total } else { terms.sum::<Real>() / total }
    });
    ([q, k, v], out)
}

fn attention<'a, T: Float>(
    on: &Memory<'a>,
    [q, k, v]: &[Input<T>; 3],
    out: &Output<T>,
) -> AttentionArgs<'a, T> {
    AttentionArgs::new(on.view(q), on.view(k), on.view(v), on.view_mut(out)).scale(1.0)
}

fn property() -> Property {
    Property::new().variants_due(|variant, _| variant.name() == "portable")
}

#[test]
fn sanitized_alibi_matches_its_reference() {
    for sizes @ [queries, keys, _] in [[1, 290, 8], [70, 140, 8]] {
        property().example(|case| {
            let slopes = case.input::<f32>("slopes", packed([2]), Values::given([0.25, 0.03125]));
            let (inputs, out) = problem::<bf16>(case, sizes, |product, [_, head, query, key]| {
                let distance = (query + keys - queries).checked_sub(key)?;
                Some(product - slopes.at([head]) * distance as f64)
            });
            case.launch::<FusedAttention<Alibi>>(|on| {
                FusedAttentionArgs::new(
                    on.slice(&slopes),
                    attention(on, &inputs, &out).causal(Causal::BottomRight),
                )
            })
        });
    }
}

#[test]
fn sanitized_a_token_sees_its_own_document() {
    for sizes @ [queries, keys, _] in [[7, 200, 8], [140, 300, 8]] {
        property().example(|case| {
            // The last are empty, and the second entry's lie past both ends.
            let bound = |at: &[usize]| match at[1] + 2 < queries {
                true => {
                    (at[1] * keys / queries / 45 + at[2]) as i32 * [45, 90][at[0]]
                        - 50 * at[0] as i32
                }
                false => 0,
            };
            let all = Array::from_fn([2, queries, 2], bound);
            let bounds = case.input("bounds", packed(all.shape()), Values::given(all.as_slice()));
            let padding = Vec::from_iter((0..2 * keys).map(|i| i % 7 == 0));
            let is_padding = case.input("is_padding", packed([2, keys]), Values::given(padding));
            let (inputs, out) = problem::<f16>(case, sizes, |product, [entry, _, query, key]| {
                let own = all[[entry, query, 0]]..all[[entry, query, 1]];
                (own.contains(&(key as i32)) && !is_padding[[entry, key]]).then_some(product)
            });
            case.launch::<FusedAttention<Documents>>(|on| {
                let options =
                    DocumentOptions { bounds: on.view(&bounds), is_padding: on.view(&is_padding) };
                FusedAttentionArgs::new(options, attention(on, &inputs, &out))
            })
        });
    }
}

#[test]
fn a_head_that_is_too_wide_for_the_functor_is_refused() -> Result<()> {
    let (x, mut out) = ([bf16::ONE; 129], [bf16::ZERO; 129]);
    let x = x.view([1, 1, 1, 129])?;
    let args = AttentionArgs::new(x, x, x, out.view_mut([1, 1, 1, 129])?);
    let error =
        FusedAttention::<Alibi>::run(FusedAttentionArgs::new((&[1.0]).into(), args)).unwrap_err();
    assert!(
        error.to_string().contains("heads of [129, 129]; Alibi is built for up to 128"),
        "{error}"
    );
    Ok(())
}
