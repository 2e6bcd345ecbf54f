//! `AttentionBackward`.

use std::ops::Range;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::*;
use crate::attention::Lie;
use crate::harness::*;

#[derive(Debug, Clone)]
struct Drawn {
    /// Each entry's queries and keys.
    lens: Vec<[usize; 2]>,
    /// Of the queries and of the keys. A ragged side has 3 rows of no entry at each end, and else `key_lens` masks
    /// the shorter entries' keys and all have the most queries.
    are_ragged: [bool; 2],
    /// Of the keys, and how many of the queries' each serves.
    heads: [usize; 2],
    widths: [usize; 2],
    lie: Lie,
    causal: Option<Causal>,
    window: Option<usize>,
    cap: Option<f64>,
    scale: f64,
}

impl Drawn {
    fn plain(lens: &[[usize; 2]], width: usize) -> Self {
        Self {
            lens: lens.to_vec(),
            are_ragged: [false; 2],
            heads: [1, 1],
            widths: [width; 2],
            lie: Lie::Aligned,
            causal: None,
            window: None,
            cap: None,
            scale: (width as f64).powf(-0.5),
        }
    }

    fn offsets(&self, side: usize) -> Vec<usize> {
        let mut offsets = vec![3];
        self.lens.iter().for_each(|it| offsets.push(offsets[offsets.len() - 1] + it[side]));
        offsets
    }

    /// Of q, k, v, and the output.
    fn shape(&self, operand: usize) -> [usize; 4] {
        let (side, width) = ([0, 1, 1, 0][operand], self.widths[operand / 2]);
        let heads = self.heads[0] * if side == 0 { self.heads[1] } else { 1 };
        match self.are_ragged[side] {
            true => [1, heads, self.offsets(side)[self.lens.len()] + 3, width],
            false => {
                [self.lens.len(), heads, self.lens.iter().map(|it| it[side]).max().unwrap(), width]
            }
        }
    }

    /// An entry's rows of one head, counted through the whole operand.
    fn rows(&self, side: usize, entry: usize, head: usize) -> Range<usize> {
        let [_, heads, len, _] = self.shape(side);
        let first = match self.are_ragged[side] {
            true => head * len + self.offsets(side)[entry],
            false => (entry * heads + head) * len,
        };
        first..first + if side == 0 && !self.are_ragged[0] { len } else { self.lens[entry][side] }
    }

    /// Each query's row with those of the keys that it sees.
    fn pairs(&self) -> Vec<(usize, Vec<usize>)> {
        let mut all = Vec::new();
        for (entry, head) in
            (0..self.lens.len()).flat_map(|it| (0..self.shape(0)[1]).map(move |head| (it, head)))
        {
            let (queries, keys) =
                (self.rows(0, entry, head), self.rows(1, entry, head / self.heads[1]));
            let shift = if self.causal == Some(Causal::BottomRight) {
                keys.len() as i64 - queries.len() as i64
            } else {
                0
            };
            all.extend(queries.clone().map(|query| {
                let sees = |key: &usize| {
                    let ahead = (key - keys.start) as i64 - (query - queries.start) as i64 - shift;
                    (self.causal.is_none() || ahead <= 0)
                        && self.window.is_none_or(|it| ahead.abs() < it as i64)
                };
                (query, keys.clone().filter(sees).collect())
            }));
        }
        all
    }

    /// The output and the log-sum-exp.
    fn forward(&self, [q, k, v]: [&[f64]; 3]) -> [Vec<f64>; 2] {
        let ([width, of_values], rows) = (self.widths, q.len() / self.widths[0]);
        let (mut out, mut logs) = (vec![0.0; rows * of_values], vec![f64::NEG_INFINITY; rows]);
        for (query, keys) in self.pairs() {
            let score = |key: usize| {
                let scaled = self.scale * dot(&q[query * width..][..width], &k[key * width..]);
                self.cap.map_or(scaled, |cap| cap * (scaled / cap).tanh())
            };
            logs[query] = keys.iter().map(|&key| score(key).exp()).sum::<f64>().ln();
            for key in keys {
                let weight = (score(key) - logs[query]).exp();
                (0..of_values).for_each(|col| {
                    out[query * of_values + col] += weight * v[key * of_values + col]
                });
            }
        }
        [out, logs]
    }

    /// Those of q, k and v, with factors that are rounded to `T`.
    fn gradients<T: Float>(&self, [q, k, v, out, d_out, logs]: [&[Real]; 6]) -> [Vec<Real>; 3] {
        let [width, of_values] = self.widths;
        let product = |a: &[Real], b: &[Real]| a.iter().zip(b).map(|(&a, &b)| a * b).sum::<Real>();
        let mut terms =
            [q.len() / width, k.len() / width, k.len() / width].map(|rows| vec![Vec::new(); rows]);
        for (query, keys) in self.pairs() {
            let outer = &d_out[query * of_values..][..of_values];
            let own = product(outer, &out[query * of_values..]);
            for key in keys {
                let mut score =
                    product(&q[query * width..][..width], &k[key * width..]) * self.scale;
                let mut slope = product(outer, &v[key * of_values..]) - own;
                if let Some(cap) = self.cap {
                    // That of `tanh.approx`.
                    let bent =
                        (score / cap).tanh().within(if size_of::<T>() == 2 { 5e-4 } else { 0.0 });
                    (score, slope) = (bent * cap, slope * (-bent * bent + 1.0));
                }
                // In `f16` the exponent carries 14 more bits.
                let weight = (score + 10.0 - logs[query] - 10.0).exp();
                let factor = (weight * slope).narrowed::<T>();
                // gfx90a, and the device that emulates it, flushes a subnormal factor.
                let is_subnormal = factor.value().abs() < limits::<T>()[1];
                let factor = factor.within(if is_subnormal { factor.value().abs() } else { 0.0 });
                terms[0][query].push((factor * self.scale, key));
                terms[1][key].push((factor * self.scale, query));
                terms[2][key].push((weight.narrowed::<T>(), query));
            }
        }
        [(0, k, width), (1, q, width), (2, d_out, of_values)].map(|(i, other, width)| {
            let row = |terms: &Vec<(Real, usize)>| {
                Vec::from_iter((0..width).map(|col| {
                    terms.iter().map(|&(by, row)| by * other[row * width + col]).sum::<Real>()
                }))
            };
            terms[i].iter().flat_map(row).collect()
        })
    }
}

#[test]
fn the_reference_is_the_gradient() {
    let plain = Drawn { heads: [2, 2], widths: [3, 2], ..Drawn::plain(&[[3, 4], [4, 2]], 3) };
    let masked = Drawn {
        causal: Some(Causal::BottomRight),
        window: Some(3),
        cap: Some(0.5),
        ..plain.clone()
    };
    for drawn in [plain, Drawn { are_ragged: [true; 2], ..masked }] {
        let [q, k, v, d_out] =
            [0, 1, 2, 3].map(|i| scattered(drawn.shape(i).iter().product(), 0.1 * i as f64));
        let [out, logs] = drawn.forward([&q, &k, &v]);
        let all = [&q, &k, &v, &out, &d_out, &logs].map(|it| reals(it));
        let [dq, dk, dv] = drawn.gradients::<f64>(all.each_ref().map(Vec::as_slice));
        let loss = |inputs: [&[f64]; 3]| dot(&drawn.forward(inputs)[0], &d_out);
        assert_is_gradient(&dq, &q, |q| loss([q, &k, &v]));
        assert_is_gradient(&dk, &k, |k| loss([&q, k, &v]));
        assert_is_gradient(&dv, &v, |v| loss([&q, &k, v]));
    }
}

fn backward<T: Float>(case: &mut Case<'_>, drawn: &Drawn) -> Outcome {
    // What belongs to no entry, or is past its length, is not a number.
    let [q, k, v, d_out] = [0, 1, 2, 3].map(|operand| {
        let (shape, side) = (drawn.shape(operand), [0, 1, 1, 0][operand]);
        let clean = case.array::<T>(shape, Values::within(-1.5..=1.5));
        let mut values = vec![f64::NAN; clean.as_slice().len()];
        for (entry, head) in
            (0..drawn.lens.len()).flat_map(|it| (0..shape[1]).map(move |head| (it, head)))
        {
            let rows = drawn.rows(side, entry, head);
            (rows.start * shape[3]..rows.end * shape[3])
                .for_each(|i| values[i] = wide(clean.as_slice()[i]));
        }
        values
    });
    let [out, logs] = drawn.forward([&q, &k, &v]);
    let inputs = [("q", q, 0), ("k", k, 1), ("v", v, 2), ("out", out, 3), ("d_out", d_out, 3)].map(
        |(name, values, like)| {
            let values = Vec::from_iter(values.into_iter().map(float::<T>));
            case.input(name, drawn.lie.of(drawn.shape(like)), Values::given(values))
        },
    );
    let logs = Values::given(Vec::from_iter(logs.into_iter().map(|it| it as f32)));
    let logs = case.input("log_sum_exp", strided(&drawn.shape(0)[..3]), logs);
    let ([q, k, v, out, d_out], of_logs) = (inputs.each_ref().map(|it| it.reals()), logs.reals());
    let expected = drawn.gradients::<T>([&q, &k, &v, &out, &d_out, &of_logs].map(Array::as_slice));
    let gradients = [("dq", 0), ("dk", 1), ("dv", 2)].map(|(name, i)| {
        let shape = drawn.shape(i);
        let index =
            |at: &[usize]| at.iter().zip(shape).fold(0, |index, (at, len)| index * len + at);
        case.output::<T>(name, drawn.lie.of(shape), |at| expected[i][index(at)])
    });
    let mut numbers = |name, all: Vec<usize>| {
        case.input(
            name,
            packed([all.len()]),
            Values::given(Vec::from_iter(all.iter().map(|&it| it as u32))),
        )
    };
    let offsets = [0, 1].map(|side| numbers("offsets", drawn.offsets(side)));
    let lens = numbers("key_lens", drawn.lens.iter().map(|it| it[1]).collect());
    case.launch::<AttentionBackward<T>>(|on| {
        let [q, k, v, out, d_out] = inputs.each_ref().map(|it| on.view(it));
        let gradients = gradients.each_ref().map(|it| on.view_mut(it));
        let mut args = AttentionBackwardArgs::new([q, k, v], out, on.view(&logs), d_out, gradients);
        if drawn.are_ragged[0] {
            args = args.query_offsets(on.slice(&offsets[0]));
        }
        if drawn.are_ragged[1] {
            args = args.key_offsets(on.slice(&offsets[1]));
        } else if drawn.lens.len() > 1 {
            args = args.key_lens(on.slice(&lens));
        }
        args = drawn.causal.into_iter().fold(args, AttentionBackwardArgs::causal);
        args = drawn.window.into_iter().fold(args, AttentionBackwardArgs::window);
        drawn.cap.into_iter().fold(args, AttentionBackwardArgs::soft_cap).scale(drawn.scale)
    })
}

for_types!(it_matches_its_reference: f32 f16 bf16);
fn it_matches_its_reference<T: Float>() {
    use proptest::option::of as maybe;
    use proptest::sample::select;
    let lens = proptest::prop_oneof![
        (Just([1, 1]), proptest::collection::vec([lengths(0..=150), lengths(0..=150)], 1)),
        ([1..=2usize, 1..=2], proptest::collection::vec([lengths(0..=40), lengths(0..=40)], 1..=2)),
    ];
    let masks =
        (maybe(select(&[Causal::TopLeft, Causal::BottomRight][..])), maybe(lengths(1..=70)));
    let scores = (maybe(Just(0.75)), select(&[0.25, -0.125][..]));
    let layout = (
        [proptest::bool::ANY; 2],
        [lengths(1..=24), lengths(1..=24)],
        select(&[Lie::ByToken, Lie::Any][..]),
    );
    with_any_variants().cases(8).check((lens, masks, scores, layout), |case, drawn| {
        let ((heads, lens), (causal, window), (cap, scale), (are_ragged, widths, lie)) = drawn;
        backward::<T>(
            case,
            &Drawn { lens, are_ragged, heads, widths, lie, causal, window, cap, scale },
        )
    });
}

for_types!(sanitized_every_kernel_matches_it: f32 f16 bf16);
fn sanitized_every_kernel_matches_it<T: Float>() {
    let causal = Some(Causal::BottomRight);
    let cases = [
        Drawn { causal, widths: [64, 8], ..Drawn::plain(&[[260, 260]], 64) },
        Drawn { widths: [8, 128], heads: [1, 2], cap: Some(2.0), ..Drawn::plain(&[[66, 130]], 8) },
        Drawn {
            causal,
            are_ragged: [true; 2],
            widths: [72, 16],
            ..Drawn::plain(&[[9, 20], [0, 3], [131, 70]], 72)
        },
    ];
    let is_due = |variant: Variant, device: &DeviceInfo| {
        variant.name() == "portable" || runs_hopper::<T>(device)
    };
    in_turn(Property::new().variants_due(is_due), &cases, backward::<T>);
}

/// Enough steps to go round the stages, and enough tiles that a block takes several.
#[test]
#[ignore = "needs a GPU"]
fn gpu_long_sequences_match_it() {
    std::thread::scope(|scope| {
        for (width, causal) in [(64, None), (128, Some(Causal::TopLeft))] {
            let long = Drawn { causal, ..Drawn::plain(&[[700, 700]], width) };
            let many = Drawn {
                causal,
                heads: [140, 2],
                widths: [width, 8],
                ..Drawn::plain(&[[20, 30]], width)
            };
            for drawn in [long, many] {
                scope.spawn(move || {
                    in_turn(with_any_variants().on([gpu()]), &[drawn], backward::<bf16>)
                });
            }
        }
    });
}

/// Of heads of 1, through the forward pass, with the queries of one entry.
fn by_hand(
    device: &Device,
    heads: [usize; 2],
    inputs: [&[f32]; 4],
    queries: u32,
) -> Result<[Vec<f32>; 3]> {
    let shapes = [0, 1, 2, 3].map(|i| {
        let heads = heads[[0, 1, 1, 0][i]];
        [1, heads, inputs[i].len() / heads, 1]
    });
    let [q, k, v, d_out] = [0, 1, 2, 3].map(|i| inputs[i].view(shapes[i]).unwrap());
    let (mut out, mut logs, offsets) = (inputs[0].to_vec(), inputs[0].to_vec(), [0, queries]);
    let args = AttentionArgs::new(q, k, v, out.view_mut(shapes[0])?).query_offsets(&offsets);
    Attention::run_on(device, args.log_sum_exp(logs.view_mut(&shapes[0][..3])?))?;
    let mut gradients = [0, 1, 2].map(|i| vec![9.0; inputs[i].len()]);
    let [dq, dk, dv] = &mut gradients;
    let views = [dq.view_mut(shapes[0])?, dk.view_mut(shapes[1])?, dv.view_mut(shapes[2])?];
    let args = AttentionBackwardArgs::new(
        [q, k, v],
        out.view(shapes[0])?,
        logs.view(&shapes[0][..3])?,
        d_out,
        views,
    );
    AttentionBackward::run_on(device, args.query_offsets(&offsets))?;
    Ok(gradients)
}

#[test]
fn a_masked_query_adds_nothing_and_heads_find_their_keys() -> Result<()> {
    for device in devices() {
        let [dq, dk, dv] =
            by_hand(device, [1, 1], [&[1.0; 2], &[-100.0; 2], &[1.0, 3.0], &[1.0; 2]], 1)?;
        // The log-sum-exp is near -100, and has the digits of that.
        let coarse =
            Vec::from_iter([dq, dk, dv].concat().iter().map(|it| (it * 200.0).round() / 200.0));
        assert_eq!(coarse, [0.0, 0.0, -0.5, 0.5, 0.5, 0.5], "on {device}");
        let [.., dv] = by_hand(
            device,
            [6, 2],
            [&[0.0; 6], &[0.0; 2], &[0.0; 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]],
            1,
        )?;
        assert_eq!(dv, [6.0, 15.0], "on {device}");
    }
    Ok(())
}

#[test]
fn sanitized_heads_of_no_width_weigh_all_keys_alike() -> Result<()> {
    let (none, shape) = ([1, 1, 4, 0], [1, 1, 4, 1]);
    for device in devices() {
        let (ones, logs, mut dv) = ([1.0f32; 4], [4f32.ln(); 4], [0.0; 4]);
        let (q, v, [dq, dk]) = (ones[..0].view(none)?, ones.view(shape)?, &mut [[0.0; 0]; 2]);
        let views = [dq.view_mut(none)?, dk.view_mut(none)?, dv.view_mut(shape)?];
        let args = AttentionBackwardArgs::new([q, q, v], v, logs.view(&shape[..3])?, v, views);
        AttentionBackward::run_on(device, args)?;
        assert_near(&dv, &ones);
    }
    Ok(())
}

#[test]
fn sanitized_offsets_and_lengths_may_hold_anything() -> Result<()> {
    let shape = [1, 1, 40, 8];
    // The third entry's keys start among the first one's.
    for device in devices() {
        let stream = device.stream()?;
        let (x, logs) = (stream.upload(&[bf16::ONE; 320])?, stream.upload(&[12.0f32; 40])?);
        let (offsets, lens) =
            (stream.upload(&[7, 30, 2, 35, u32::MAX, 0])?, stream.upload(&[u32::MAX, 9, 0, 3, 1])?);
        let (x, logs) = (x.view(shape)?, logs.view(&shape[..3])?);
        for &variant in AttentionBackward::<bf16>::VARIANTS {
            let mut gradients = [(); 3].map(|()| stream.upload(&[bf16::NAN; 320]).unwrap());
            let views = gradients.each_mut().map(|it| it.view_mut(shape).unwrap());
            let args = AttentionBackwardArgs::new([x; 3], x, logs, x, views);
            let args = args.query_offsets(&offsets).key_offsets(&offsets).key_lens(&lens);
            if AttentionBackward::applies(variant, &args, device) {
                AttentionBackward::launch_variant(&stream, args, variant)?;
                let dv = stream.download(&gradients[2])?;
                let dq = stream.download(&gradients[0])?;
                assert!(
                    (0..40).filter(|row| dq[8 * row].is_nan()).eq(30..35),
                    "{variant} on {device}"
                );
                let seen = Vec::from_iter((0..40).filter(|row| dv[8 * row] != bf16::ZERO));
                assert_eq!(seen, Vec::from_iter((7..30).chain(35..38)), "{variant} on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn mismatches_and_wide_heads_are_refused() {
    let run = |width: usize, of_dk: usize| {
        let (zeros, [dq, dk, dv]) = ([0.0f32; 200], &mut [[0.0f32; 200]; 3]);
        let x = zeros[..width].view([1, 1, 1, width])?;
        let views = [(dq, width), (dk, of_dk), (dv, width)]
            .map(|(it, len)| it[..len].view_mut([1, 1, 1, len]).unwrap());
        AttentionBackward::run(AttentionBackwardArgs::new(
            [x; 3],
            x,
            zeros[..1].view([1, 1, 1])?,
            x,
            views,
        ))
    };
    assert_says(run(129, 129), &["`q` is [1, 1, 1, 129]", "128"]);
    assert_says(run(8, 9), &["`dk` is [1, 1, 1, 9]", "`k` is [1, 1, 1, 8]"]);
}
