//! `Attention` with ragged batches, paged caches, windows, caps, sinks and wide heads.

use std::collections::BTreeSet;

use proptest::option::of as maybe;
use proptest::sample::select;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Cache {
    Padded,
    /// With so many unused rows after each entry.
    Ragged(usize),
    Paged(usize),
}

#[derive(Debug, Clone)]
struct Drawn {
    /// Each entry's queries and keys. Unless it is ragged, all have the first one's queries.
    lens: Vec<[usize; 2]>,
    is_ragged: bool,
    cache: Cache,
    is_fp8: bool,
    /// Of the keys, and how many of the queries' each serves.
    heads: [usize; 2],
    /// Past 256, the values are the keys' first columns.
    widths: [usize; 2],
    causal: Option<Causal>,
    window: Option<usize>,
    cap: Option<f64>,
    has_sinks: bool,
    has_bias: bool,
}

const SCALES: [f32; 2] = [0.5, 3.0];

impl Drawn {
    fn paged(lens: &[[usize; 2]], widths: [usize; 2]) -> Self {
        Self {
            lens: lens.into(),
            is_ragged: true,
            cache: Cache::Paged(7),
            is_fp8: false,
            heads: [1, 2],
            widths,
            causal: Some(Causal::BottomRight),
            window: None,
            cap: None,
            has_sinks: false,
            has_bias: false,
        }
    }

    fn queries(&self, entry: usize) -> usize {
        self.lens[if self.is_ragged { entry } else { 0 }][0]
    }

    fn sees(&self, entry: usize, query: usize, key: usize) -> bool {
        let shift = self.lens[entry][1] as isize - self.queries(entry) as isize;
        let own = query as isize + if self.causal == Some(Causal::BottomRight) { shift } else { 0 };
        let distance = own - key as isize;
        (self.causal.is_none() || distance >= 0)
            && self.window.is_none_or(|it| distance.unsigned_abs() < it)
    }

    /// The cache's first and third lengths, and the page table. Pages go in reverse, and the rest is garbage.
    fn layout(&self) -> ([usize; 2], Array<u32>) {
        let (entries, longest) =
            (self.lens.len(), self.lens.iter().map(|it| it[1]).max().unwrap_or(0));
        let size = if let Cache::Paged(size) = self.cache { size } else { 1 };
        let each = longest.div_ceil(size) + 1;
        let page = |at: &[usize]| match at[1] * size < self.lens[at[0]][1] {
            true => ((each - 1 - at[1]) * entries + at[0]) as u32,
            false => u32::MAX - at[1] as u32,
        };
        let shape = match self.cache {
            Cache::Padded => [entries, longest + 1],
            Cache::Ragged(_) => [1, self.key_offsets()[entries] as usize + 1],
            Cache::Paged(_) => [entries * each, size],
        };
        (shape, Array::from_fn([entries, each], page))
    }

    /// Two rows before the first entry belong to none.
    fn offsets(&self, side: usize) -> Vec<u32> {
        let next = |end: &mut u32, len: usize| {
            *end += len as u32;
            Some(*end)
        };
        [2].into_iter().chain(self.lens.iter().map(|it| it[side])).scan(0, next).collect()
    }

    fn key_offsets(&self) -> Vec<u32> {
        let gap = if let Cache::Ragged(gap) = self.cache { gap as u32 } else { 0 };
        self.offsets(1).into_iter().zip(0..).map(|(offset, entry)| offset + entry * gap).collect()
    }
}

/// With heads padded to aligned packs of any type.
fn aligned(shape @ [_, heads, len, width]: [usize; 4]) -> Placement {
    let pitch = width.next_multiple_of(16);
    packed(shape)
        .strides([heads * len * pitch, pitch, heads * pitch, 1].map(|it| it.max(1) as isize))
        .offset(0)
}

fn serve<T: Float>(case: &mut Case<'_>, drawn: &Drawn) -> Outcome {
    serve_by::<T>(case, drawn, None)
}

/// By each variant, or by the configurations that are wanted.
fn serve_by<T: Float>(
    case: &mut Case<'_>,
    drawn: &Drawn,
    wanted: Option<&mut dyn FnMut(Variant) -> bool>,
) -> Outcome {
    let Drawn { heads: [key_heads, group], widths, is_ragged, cache, .. } = *drawn;
    let (entries, heads, is_latent) = (drawn.lens.len(), key_heads * group, widths[0] > 256);
    let (([outer, len], table), starts, key_starts) =
        (drawn.layout(), drawn.offsets(0), drawn.key_offsets());
    let place = |entry: usize, key: usize| match cache {
        Cache::Padded => [entry, key],
        Cache::Ragged(_) => [0, key_starts[entry] as usize + key],
        Cache::Paged(size) => [table[[entry, key / size]] as usize, key % size],
    };
    let mut is_used = vec![false; outer * len];
    for (entry, key) in (0..entries).flat_map(|it| (0..drawn.lens[it][1]).map(move |key| (it, key)))
    {
        is_used[place(entry, key)[0] * len + place(entry, key)[1]] = true;
    }
    let [batch, rows] =
        if is_ragged { [1, starts[entries] as usize + 1] } else { [entries, drawn.queries(0)] };
    let q =
        case.input::<T>("q", aligned([batch, heads, rows, widths[0]]), Values::within(-2.0..=2.0));
    // Every type holds these, and no unused slot holds a number.
    let [k_all, v_all] = widths.map(|width| {
        let codes = case.array::<i32>([outer, key_heads, len, width], Values::integers(-8..=8));
        let element = |at: &[usize]| {
            if is_used[at[0] * len + at[2]] { f64::from(codes[at]) / 8.0 } else { f64::NAN }
        };
        Array::from_fn(codes.shape(), element)
    });
    let parts = [("k", &k_all), ("v", &v_all)];
    let lie = |all: &Array<f64>| aligned(all.shape().try_into().unwrap());
    let codes = drawn.is_fp8.then(|| {
        let codes =
            |all: &Array<f64>| Vec::from_iter(all.as_slice().iter().map(|&it| e4m3::from_f64(it)));
        parts.map(|(name, all)| case.input(name, lie(all), Values::given(codes(all))))
    });
    let floats = (!drawn.is_fp8).then(|| {
        let floats =
            |all: &Array<f64>| Vec::from_iter(all.as_slice().iter().map(|&it| float::<T>(it)));
        parts.map(|(name, all)| case.input(name, lie(all), Values::given(floats(all))))
    });
    let v_all = if is_latent { &k_all } else { &v_all };
    let sinks = case.input::<f32>("sinks", packed([heads]), Values::within(-2.0..=4.0));
    let most_keys = if let Cache::Paged(size) = cache { size * table.shape()[1] } else { len };
    let bias =
        case.input::<T>("bias", packed([entries, heads, 1, most_keys]), Values::within(-2.0..=2.0));
    let mut numbers =
        |name, all: Vec<u32>| case.input(name, packed([all.len()]), Values::given(all));
    let key_lens = numbers("key_lens", drawn.lens.iter().map(|it| it[1] as u32).collect());
    let (query_offsets, key_offsets) =
        (numbers("starts", starts.clone()), numbers("key_starts", key_starts.clone()));
    let pages = case.input("pages", strided(table.shape()), Values::given(table.as_slice()));

    let [of_keys, of_values] = if drawn.is_fp8 { SCALES.map(f64::from) } else { [1.0; 2] };
    let (q_all, scale) = (q.reals(), of_keys / (widths[0] as f64).sqrt());
    let results = Array::from_fn([batch, heads, rows], |at| {
        let (head, row) = (at[1], at[2]);
        let owner = (0..entries).find(|&it| (starts[it]..starts[it + 1]).contains(&(row as u32)));
        let owner = if is_ragged {
            owner.map(|it| (it, row - starts[it] as usize))
        } else {
            Some((at[0], row))
        };
        let own =
            &q_all.as_slice()[((at[0] * heads + head) * rows + row) * widths[0]..][..widths[0]];
        let seen = owner.into_iter().flat_map(|(entry, query)| {
            (0..drawn.lens[entry][1])
                .filter(move |&key| drawn.sees(entry, query, key))
                .map(move |key| (entry, key))
        });
        let weights = Vec::from_iter(seen.map(|(entry, key)| {
            let line =
                (place(entry, key)[0] * key_heads + head / group) * len + place(entry, key)[1];
            let product: Real =
                own.iter().zip(&k_all.as_slice()[line * widths[0]..]).map(|(&a, &b)| a * b).sum();
            let ulps = if size_of::<T>() == 2 { 256.0 } else { 4.0 };
            let score = drawn.cap.map_or(product * scale, |cap| {
                (product * scale / cap).apply(f64::tanh, ulps) * cap
            });
            (
                line,
                if drawn.has_bias { score + bias.at([entry, head, 0, key]) } else { score }.exp(),
            )
        }));
        let sink = drawn.has_sinks.then(|| sinks.at([head]).exp());
        let total: Real = weights.iter().map(|it| it.1).chain(sink).sum();
        let column = |col: usize| {
            let value = |line: usize| v_all.as_slice()[line * v_all.shape()[3] + col];
            let sum: Real =
                weights.iter().map(|&(line, weight)| weight.narrowed::<T>() * value(line)).sum();
            if weights.is_empty() { sum } else { sum * of_values / total }
        };
        let log = if total.value() > 0.0 {
            total.ln().within(2e-6).into()
        } else {
            Expected::from(f32::NEG_INFINITY)
        };
        (Vec::from_iter((0..widths[1]).map(column)), log)
    });
    let out = case.output::<T>("out", aligned([batch, heads, rows, widths[1]]), |at| {
        results[&at[..3]].0[at[3]]
    });
    let log = case.output::<f32>("log", packed([batch, heads, rows]), |at| results[at].1);
    let args = arguments(|on| {
        fn views<'a, E: Item>(
            on: &Memory<'a>,
            [k, v]: &[Input<E>; 2],
            width: usize,
        ) -> [View<'a, E>; 2] {
            let k = on.view(k);
            [k, if k.shape()[3] > 256 { k.narrow(3, ..width).unwrap() } else { on.view(v) }]
        }
        let (q, out) = (on.view(&q), on.view_mut(&out));
        let mut args = match (&floats, &codes) {
            (Some(parts), _) => AttentionArgs::new(
                q,
                views(on, parts, widths[1])[0],
                views(on, parts, widths[1])[1],
                out,
            ),
            (_, parts) => {
                let [k, v] = views(on, parts.as_ref().unwrap(), widths[1]);
                AttentionArgs::fp8(q, k, v, SCALES, out)
            }
        };
        args = match cache {
            Cache::Padded => args.key_lens(on.slice(&key_lens)),
            Cache::Ragged(0) => args.key_offsets(on.slice(&key_offsets)),
            Cache::Ragged(_) => {
                args.key_offsets(on.slice(&key_offsets)).key_lens(on.slice(&key_lens))
            }
            Cache::Paged(_) => args.key_lens(on.slice(&key_lens)).pages(on.view(&pages)),
        };
        args = if is_ragged { args.query_offsets(on.slice(&query_offsets)) } else { args };
        args = if drawn.has_sinks { args.sinks(on.slice(&sinks)) } else { args };
        args = if drawn.has_bias { args.bias(on.view(&bias)) } else { args };
        args = drawn.causal.into_iter().fold(args, AttentionArgs::causal);
        args = drawn.window.into_iter().fold(args, AttentionArgs::window);
        drawn.cap.into_iter().fold(args, AttentionArgs::soft_cap).log_sum_exp(on.view_mut(&log))
    });
    match wanted {
        Some(wanted) => case.launch_configurations::<Attention<T>>(wanted, args),
        None => case.launch::<Attention<T>>(args),
    }
}

/// Tells the compiler that the closure is for any lifetime.
fn arguments<T: Float, F: for<'a> Fn(&Memory<'a>) -> AttentionArgs<'a, T>>(make: F) -> F {
    make
}

fn problems() -> impl Strategy<Value = Drawn> {
    let entry = proptest::prop_oneof![[0..=2usize, 0..=300], [0..=70usize, 0..=70]];
    let cache = select(
        &[Cache::Padded, Cache::Ragged(0), Cache::Paged(1), Cache::Paged(5), Cache::Paged(16)][..],
    );
    let causal = maybe(select(&[Causal::TopLeft, Causal::BottomRight][..]));
    let masks = (causal, maybe(1..=80usize), maybe(select(&[0.5, 30.0][..])));
    let sizes = ([1..=2usize, 1..=3], [select(&[5, 16, 40][..]), select(&[3, 16][..])]);
    (proptest::collection::vec(entry, 1..=3), cache, masks, sizes, [proptest::bool::ANY; 4])
        .prop_map(
            |(
                lens,
                cache,
                (causal, window, cap),
                (heads, widths),
                [is_ragged, is_fp8, has_sinks, has_bias],
            )| Drawn {
                lens,
                is_ragged,
                cache,
                is_fp8,
                heads,
                widths,
                causal,
                window,
                cap,
                has_sinks,
                has_bias,
            },
        )
}

fn any_options_go_together<T: Float>() {
    with_any_variants().cases(8).check(problems(), |case, drawn| serve::<T>(case, &drawn));
}
for_types!(any_options_go_together: f32 f16 bf16);

fn sanitized_each_width_prefills_and_decodes<T: Float>() {
    let mixed = [[1, 150], [0, 9], [35, 36]];
    let decoding = |widths| Drawn { is_ragged: false, ..Drawn::paged(&[[1, 270], [1, 3]], widths) };
    let mut cases = vec![
        Drawn {
            window: Some(20),
            cap: Some(2.0),
            has_sinks: true,
            ..Drawn::paged(&mixed, [128; 2])
        },
        Drawn { is_fp8: true, heads: [1, 1], ..Drawn::paged(&[[2, 70], [66, 140]], [64, 16]) },
        Drawn { cache: Cache::Ragged(0), ..Drawn::paged(&mixed[1..], [192, 128]) },
        Drawn { cache: Cache::Ragged(3), ..Drawn::paged(&[[1, 40], [35, 36]], [16; 2]) },
        Drawn::paged(&mixed, [256; 2]),
        Drawn { is_fp8: true, ..decoding([128; 2]) },
        Drawn { cache: Cache::Paged(64), is_ragged: false, ..Drawn::paged(&[[1, 1300]], [40; 2]) },
    ];
    if size_of::<T>() == 2 {
        cases.extend([
            decoding([576, 512]),
            Drawn { is_fp8: true, heads: [1, 17], ..Drawn::paged(&[[1, 9]], [320, 256]) },
        ]);
    }
    in_turn(Property::new().variants_due(super::is_due::<T>), &cases, serve::<T>);
}
for_types!(sanitized_each_width_prefills_and_decodes: f32 bf16);

/// Its blocks take whole entries, parts of one, and the ends of two; and an entry may have no keys.
fn sanitized_the_tuned_decoder_takes_pages_and_any_lengths<T: Float>() {
    let decoding = |cache, keys: &[usize], widths| Drawn {
        cache,
        is_ragged: false,
        ..Drawn::paged(&Vec::from_iter(keys.iter().map(|&keys| [1, keys])), widths)
    };
    let paged = |size| if size_of::<T>() == 2 { Cache::Paged(size) } else { Cache::Padded };
    let many = Vec::from_iter((0..70).map(|i| if i == 40 { 150 } else { i % 5 * 9 }));
    let cases = [
        decoding(paged(16), &[3, 420, 0, 64, 17], [128; 2]),
        Drawn { heads: [2, 2], has_bias: true, ..decoding(paged(48), &[500, 1, 200], [64, 40]) },
        Drawn { heads: [1, 1], ..decoding(paged(16), &many, [8; 2]) },
        Drawn {
            heads: [1, 1],
            lens: vec![[3, 290], [3, 2]],
            ..decoding(Cache::Padded, &[], [72; 2])
        },
    ];
    in_turn(with_any_variants().on(hopper_devices()), &cases, |case, drawn| {
        let mut reached = BTreeSet::new();
        let mut is_new = |it: Variant| {
            let [warps, units, split] = ["warps", "units", "split"].map(|label| it.setting(label));
            let kind = (units.is_some(), split > Some(1));
            (warps == Some(4) || warps == Some(1) && kind.0) && reached.insert((warps, kind))
        };
        serve_by::<T>(case, drawn, Some(&mut is_new))?;
        assert!(reached.iter().any(|(_, (by_lengths, _))| *by_lengths), "{reached:?}");
        Ok(())
    });
}
for_types!(sanitized_the_tuned_decoder_takes_pages_and_any_lengths: f32 bf16);

#[test]
#[ignore = "needs a GPU"]
fn gpu_long_entries_of_each_width() {
    let lens = [[1, 3000], [300, 700], [3, 1000], [130, 130]];
    let options = [(Cache::Paged(16), false), (Cache::Paged(16), true), (Cache::Ragged(0), false)];
    // The references take minutes, so each width has a thread.
    std::thread::scope(|scope| {
        for widths in [[64; 2], [128; 2], [192, 128], [256; 2]] {
            let cases = options.map(|(cache, is_fp8)| {
                let (heads, window) = ([1, 1], is_fp8.then_some(300));
                let cap = window.map(|_| 1.0);
                Drawn { cache, is_fp8, heads, window, cap, ..Drawn::paged(&lens, widths) }
            });
            scope.spawn(move || in_turn(with_any_variants().on([gpu()]), &cases, serve::<f16>));
        }
    });
}

/// Runs each variant on zero queries, with one head of `width`, and gives each row's first result and log-sum-exp.
fn of_zero_queries(
    [batch, rows, width]: [usize; 3],
    v: View<'_, f32>,
    options: impl for<'a> Fn(AttentionArgs<'a, f16>, Slice<'a, u32>) -> AttentionArgs<'a, f16>,
    numbers: &[u32],
    check: impl Fn(&[f32], &[f32]),
) -> Result<()> {
    for device in devices() {
        let (stream, shape) = (device.stream()?, [batch, 1, rows, width]);
        let mut values = vec![f16::ZERO; v.len()];
        Cast::run(CastArgs::new(v, values.view_mut(v.shape())?))?;
        let (q, cache, numbers) =
            (stream.zeros(batch * rows * width)?, stream.upload(&values)?, stream.upload(numbers)?);
        let (q, cache) = (q.view(shape)?, cache.view(v.shape())?);
        let (mut out, mut log) = (stream.scratch(q.len())?, stream.scratch(batch * rows)?);
        let args =
            options(AttentionArgs::new(q, cache, cache, out.view_mut(shape)?), numbers.as_slice());
        for variant in Attention::variants(device, &args)? {
            Fill::launch(&stream, FillArgs::new(f16::NAN, &mut out))?;
            let args = AttentionArgs::new(q, cache, cache, out.view_mut(shape)?)
                .log_sum_exp(log.view_mut(&shape[..3])?);
            Attention::launch_variant(&stream, options(args, numbers.as_slice()), variant)?;
            let firsts =
                Vec::from_iter(stream.download(&out)?.into_iter().step_by(width).map(f32::from));
            check(&firsts, &stream.download(&log)?);
        }
    }
    Ok(())
}

#[test]
fn unused_slots_are_selected_away_and_a_window_counts_its_own_key() -> Result<()> {
    let cache =
        Vec::from_iter((0..48).map(|slot| if (16..33).contains(&slot) { 3.0 } else { f32::NAN }));
    of_zero_queries(
        [2, 1, 1],
        cache.view([3, 1, 16, 1])?,
        |args, all| {
            args.key_lens(all.slice(..2).unwrap())
                .pages(all.slice(2..).unwrap().view([2, 2]).unwrap())
        },
        &[0, 17, 0, 0, 1, 2],
        |out, log| {
            assert!(
                out == [0.0, 3.0]
                    && log[0] == f32::NEG_INFINITY
                    && (log[1] - 2.833213).abs() < 1e-6
            )
        },
    )?;
    of_zero_queries(
        [1, 1, 1],
        [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].view([1, 1, 6, 1])?,
        |args, _| args.causal(Causal::BottomRight).window(3),
        &[],
        |out, _| assert_eq!(out, [5.0]),
    )
}

#[test]
fn sanitized_tables_and_offsets_may_hold_anything() -> Result<()> {
    let (ones, mut state) = ([1.0f32; 40 * 16 * 40], 1u32);
    for most in [120, 700, u32::MAX] {
        let mut draw = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            state.rotate_left(13) % most
        };
        let garbage = Vec::from_iter((0..90).map(|_| draw()));
        // Every row is written, with a mean of ones and of the zeros of pages that do not exist.
        let check = |out: &[f32], _: &[f32]| {
            assert!(out.iter().all(|it| (0.0..=1.001).contains(it)), "{out:?}")
        };
        fn part<'a>(all: Slice<'a, u32>, range: std::ops::Range<usize>) -> Slice<'a, u32> {
            all.slice(range).unwrap()
        }
        of_zero_queries(
            [1, 110, 40],
            ones.view([40, 1, 16, 40])?,
            |args, all| {
                let table = part(all, 10..90).view([4, 20]).unwrap();
                args.query_offsets(part(all, 0..5))
                    .key_lens(part(all, 5..9))
                    .pages(table)
                    .causal(Causal::BottomRight)
            },
            &garbage,
            check,
        )?;
        of_zero_queries(
            [4, 1, 40],
            ones.view([40, 1, 16, 40])?,
            |args, all| {
                args.key_lens(part(all, 5..9)).pages(part(all, 10..90).view([4, 20]).unwrap())
            },
            &garbage,
            check,
        )?;
        of_zero_queries(
            [1, 110, 40],
            ones.view([1, 1, 640, 40])?,
            |args, all| {
                args.query_offsets(part(all, 20..25)).key_offsets(part(all, 30..35)).window(99)
            },
            &garbage,
            check,
        )?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_page_may_start_past_2_to_the_31() -> Result<()> {
    let (stream, pages, page) = (gpu().stream()?, 131_073, 16 * 8 * 128);
    let mut cache = stream.zeros::<bf16>(pages * page)?;
    let (table, angles) = (stream.upload(&[131_072u32])?, stream.upload(&[1.0f32, 0.0])?);
    let (ones, slots, zero) =
        (stream.upload(&[bf16::ONE; 8 * 128])?, stream.upload(&[131_072 * 16])?, stream.zeros(1)?);
    let (mut keys, mut out) =
        (stream.zeros::<bf16>(pages * page)?, stream.zeros::<bf16>(99 * 8 * 128)?);
    let (shape, token) = ([pages, 8, 16, 128], ones.view([1, 8, 128])?);
    let rotation = Rotation::new(Pairing::Halves, angles.view([1, 1, 2])?, &zero);
    let args = RopeArgs::new(rotation, token, out.slice_mut(..8 * 128)?.view_mut([1, 8, 128])?);
    Rope::launch(
        &stream,
        args.append([token; 2], &slots, [keys.view_mut(shape)?, cache.view_mut(shape)?]),
    )?;
    for queries in [1, 99] {
        let (q, own) = (stream.zeros(queries * 8 * 128)?, [1, 8, queries, 128]);
        let results = out.slice_mut(..q.len())?.view_mut(own)?;
        let args = AttentionArgs::new(q.view(own)?, keys.view(shape)?, cache.view(shape)?, results);
        Attention::launch(&stream, args.pages(table.view([1, 1])?))?;
        assert!(stream.download(out.slice(..q.len())?)?.iter().all(|it| it.to_f32() == 1.0 / 16.0));
    }
    Ok(())
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let (zeros, numbers) = ([0.0f32; 600], [0u32; 6]);
    let run = |batch: usize, width: usize, option: &str| {
        let (mut out, x) = ([0.0f32; 600], zeros[..batch * width].view([batch, 1, 1, width])?);
        let args = AttentionArgs::new(x, x, x, out[..x.len()].view_mut(x.shape())?);
        Attention::run(match option {
            "window" => args.window(0),
            "cap" => args.soft_cap(0.0),
            "sinks" => args.sinks(&zeros[..2]),
            "queries" => args.query_offsets(&numbers[..3]),
            "keys" => args.key_offsets(&numbers[..3]),
            "pages" => args.pages(numbers.view([3, 2])?),
            _ => args,
        })
    };
    assert_says(run(1, 8, "window"), &["`window` is 0"]);
    assert_says(run(1, 8, "cap"), &["`soft_cap` is 0"]);
    assert_says(run(1, 8, "sinks"), &["`sinks` has 2 elements", "1 heads"]);
    assert_says(run(2, 8, "queries"), &["`q` is [2, 1, 1, 8]", "batch must be 1"]);
    assert_says(run(1, 8, "queries"), &["`k` is [1, 1, 1, 8]", "a batch of 2"]);
    assert_says(run(1, 8, "keys"), &["`key_offsets` has 3 elements"]);
    assert_says(run(1, 8, "pages"), &["`pages` is [3, 2]", "each of the 1 entries"]);
    assert_says(run(1, 576, ""), &["`q` is [1, 1, 1, 576]", "in 16 bits 576"]);
}
