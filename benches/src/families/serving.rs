//! `attention/type/batch x heads x sequence x dim` with the options of serving.

use std::ops::Range;

use anyhow::{Result, ensure};
use custom_op::alibi::Alibi;
use rayon::prelude::*;
use tilekit::ops::{Attention, AttentionArgs, Causal, FusedAttention, FusedAttentionArgs};
use tilekit::prelude::{Buffer, Float, View, ViewMut, bf16, e4m3, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::forced::{Forced, launch_as};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::Bench;
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "attention",
        options: &[
            "causal",
            "decode",
            "kv-heads=",
            "v=",
            "window=",
            "softcap",
            "alibi",
            "page=",
            "ragged",
            "cache=e4m3",
            "portable",
            "hopper",
            "m=",
            "split=",
            "rounds=",
        ],
        plan: typed!(plan, f16 | bf16),
    }],
    cases: &[(
        "serving",
        &[
            "attention/bf16/4x8x4096x256/causal",
            "attention/bf16/4x16x8192x128/causal,window=1024",
            "attention/bf16/4x16x8192x128/causal,softcap",
            "attention/bf16/4x16x8192x128/causal,alibi",
            "attention/bf16/16x32x4096x128/causal,kv-heads=8,page=16,ragged",
            "attention/bf16/64x32x4096x128/decode,kv-heads=8,page=16,ragged",
            "attention/bf16/128x32x4096x128/decode,kv-heads=8,page=16,ragged,cache=e4m3",
            "attention/bf16/128x16x4096x576/decode,kv-heads=1,v=512,page=64",
        ],
    )],
};

/// Gemma 2's.
const CAP: f64 = 50.0;
/// Between `[…, tokens, heads, width]` and `[…, heads, tokens, width]`.
const BY_HEAD: [usize; 4] = [0, 2, 1, 3];

#[derive(Clone)]
struct Problem {
    /// Each entry's keys, and the most that one may have.
    lens: Vec<usize>,
    most: usize,
    /// Of `q` and of `k`; and of `k` and of `v`.
    heads: [usize; 2],
    widths: [usize; 2],
    decodes: bool,
    is_causal: bool,
    is_ragged: bool,
    window: Option<usize>,
    has_cap: bool,
    has_alibi: bool,
    page: Option<usize>,
    is_fp8: bool,
    forced: Forced,
}

impl Problem {
    /// With MLA, the values are the keys' first columns.
    fn is_latent(&self) -> bool {
        self.widths[0] > 256
    }

    fn queries(&self, entry: usize) -> usize {
        if self.decodes { 1 } else { self.lens[entry] }
    }

    fn seen(&self, entry: usize, query: usize) -> Range<usize> {
        let (len, window) = (self.lens[entry], self.window.unwrap_or(self.most));
        let own = query + len - self.queries(entry);
        (own + 1).saturating_sub(window)..len.min(own + if self.is_causal { 1 } else { window })
    }

    fn slope(&self, head: usize) -> f64 {
        if self.has_alibi { (-8.0 * (head + 1) as f64 / self.heads[0] as f64).exp2() } else { 0.0 }
    }

    /// The peer that has these options, if PyTorch has one. It has the same lengths, unpaged and in 16 bits.
    fn program<T: Number>(&self) -> Option<Program> {
        let (&Self { heads: [heads, key_heads], widths: [width, values], most, .. }, batch) =
            (self, self.lens.len());
        let (causal, changes) =
            (u8::from(self.is_causal), self.window.is_some() || self.has_cap || self.has_alibi);
        if self.decodes || width != values || (changes && self.is_ragged) {
            return None;
        }
        if changes {
            let (window, cap) = (self.window.unwrap_or(0), if self.has_cap { CAP } else { 0.0 });
            let program = Program::new("flex(q, k, v)", &[Mode::Flex])
                .input::<T>("q", [batch, heads, most, width]);
            let program = ["k", "v"]
                .iter()
                .fold(program, |it, name| it.input::<T>(name, [batch, key_heads, most, width]));
            let alibi = u8::from(self.has_alibi);
            return Some(program.derived(
                "flex",
                format!("Flex({heads}, {most}, {causal}, {window}, {cap}, {alibi})"),
            ));
        }
        let (tokens, ends) = (self.lens.iter().sum(), offsets(self.lens.iter().copied()));
        let program =
            Program::new(format!("varlen(q, k, v, ends, {most}, bool({causal}))"), &[Mode::Flash]);
        let inputs = [("q", heads), ("k", key_heads), ("v", key_heads)];
        let program = inputs
            .iter()
            .fold(program, |it, &(name, heads)| it.input::<T>(name, [tokens, heads, width]));
        Some(
            program.derived(
                "ends",
                format!("torch.tensor({ends:?}, dtype=torch.int32, device='cuda')"),
            ),
        )
    }
}

fn offsets(lens: impl Iterator<Item = usize>) -> Vec<u32> {
    let next = |end: &mut u32, len: usize| {
        *end += len as u32;
        Some(*end)
    };
    [0].into_iter().chain(lens).scan(0, next).collect()
}

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let [batch, heads, most, width] = case.extents()?;
    let value = |name| anyhow::Ok(case.values(name)?.map(|[value]| value));
    let (key_heads, page) = (value("kv-heads")?.unwrap_or(heads), value("page")?);
    ensure!(heads.is_multiple_of(key_heads), "`kv-heads` must divide the {heads} heads");
    ensure!(
        page != Some(0) && batch * most < 1 << 29,
        "a page has a token, and a batch under 2^29"
    );
    ensure!(
        !case.has("alibi") || case.element == "bf16",
        "the functor of `alibi` is built for bf16"
    );
    let (mut source, is_ragged) =
        (fastrand::Rng::with_seed(case.elements() as u64), case.has("ragged"));
    let problem = Problem {
        lens: (0..batch).map(|_| if is_ragged { source.usize(1..=most) } else { most }).collect(),
        most,
        heads: [heads, key_heads],
        widths: [width, value("v")?.unwrap_or(width)],
        decodes: case.has("decode"),
        is_causal: case.has("causal") || case.has("decode"),
        is_ragged,
        window: value("window")?,
        has_cap: case.has("softcap"),
        has_alibi: case.has("alibi"),
        page,
        is_fp8: case.choice("cache")?.is_some(),
        forced: Forced::of(case)?,
    };
    let (both, own) = (width + problem.widths[1], &problem);
    let queries = (0..batch)
        .flat_map(|entry| (0..own.queries(entry)).map(move |query| own.seen(entry, query).len()));
    let (rows, scores) = queries.fold((0, 0), |(rows, scores), seen| (rows + 1, scores + seen));
    let keys = if problem.decodes { scores } else { rows }
        * key_heads
        * if problem.is_latent() { width } else { both };
    let bytes = rows * heads * both * size_of::<T>()
        + keys * if problem.is_fp8 { 1 } else { size_of::<T>() };
    let (program, decodes) = (problem.program::<T>(), problem.decodes);
    let plan = program
        .into_iter()
        .fold(Plan::new(bytes, move |bench| race::<T>(bench, &problem)), Plan::torch);
    Ok(if decodes { plan } else { plan.flops(2 * scores * heads * both) })
}

/// On the host. The queries lie by token, and the cache as `[pages, heads, page size, width]`.
struct Data<T> {
    starts: Vec<u32>,
    page: usize,
    table: Vec<u32>,
    q: Vec<T>,
    cache: [Vec<T>; 2],
    codes: [Vec<e4m3>; 2],
}

/// The same on the device.
struct Inputs<'a, T> {
    q: View<'a, T>,
    cache: Option<[View<'a, T>; 2]>,
    codes: Option<[View<'a, e4m3>; 2]>,
    numbers: &'a [Buffer<u32>; 3],
}

fn race<T: Number + Float>(bench: &Bench, problem: &Problem) -> Result<Measured> {
    let (&Problem { heads: [heads, key_heads], widths, is_fp8, .. }, stream) =
        (problem, &bench.stream);
    let (batch, page) = (problem.lens.len(), problem.page.unwrap_or(problem.most));
    let (starts, pages) =
        (offsets((0..batch).map(|it| problem.queries(it))), batch * problem.most.div_ceil(page));
    let (tokens, mut table) = (starts[batch] as usize, Vec::from_iter(0..pages as u32));
    if problem.page.is_some() {
        fastrand::shuffle(&mut table);
    }
    let lens = [widths[0], if problem.is_latent() { 0 } else { widths[1] }]
        .map(|it| pages * key_heads * page * it);
    let [floats, codes] =
        [!is_fp8, is_fp8].map(|is_used| lens.map(|len| len * usize::from(is_used)));
    let (cache, codes) = (
        [data::random(floats[0])?, data::random(floats[1])?],
        [data::narrow(codes[0])?, data::narrow(codes[1])?],
    );
    let host = Data {
        starts,
        page,
        table,
        q: data::random::<T>(tokens * heads * widths[0])?,
        cache,
        codes,
    };

    fn parts<'a, E: tilekit::Storage>(
        problem: &Problem,
        [k, v]: &'a [Buffer<E>; 2],
        [pages, page]: [usize; 2],
    ) -> Option<[View<'a, E>; 2]> {
        let shape = |width| [pages, problem.heads[1], page, width];
        let k = k.view(shape(problem.widths[0])).ok()?;
        Some([
            k,
            if problem.is_latent() {
                k.narrow(3, ..problem.widths[1])
            } else {
                v.view(shape(problem.widths[1]))
            }
            .ok()?,
        ])
    }
    let cache = [stream.upload(&host.cache[0])?, stream.upload(&host.cache[1])?];
    let codes = [stream.upload(&host.codes[0])?, stream.upload(&host.codes[1])?];
    let key_lens = stream.upload(&Vec::from_iter(problem.lens.iter().map(|&it| it as u32)))?;
    let (q, numbers) = (
        stream.upload(&host.q)?,
        [stream.upload(&host.starts)?, key_lens, stream.upload(&host.table)?],
    );
    let slopes =
        stream.upload(&Vec::from_iter((0..heads).map(|head| problem.slope(head) as f32)))?;
    let outer = if problem.is_ragged && !problem.decodes { 1 } else { batch };
    let shape = |width| [outer, tokens / outer, heads, width];
    let (cache, codes) =
        (parts(problem, &cache, [pages, page]), parts(problem, &codes, [pages, page]));
    let inputs =
        Inputs { q: q.view(shape(widths[0]))?.permute(BY_HEAD)?, cache, codes, numbers: &numbers };

    let len = tokens * heads * widths[1];
    let [mut asked, mut swept] =
        [stream.scratch(len)?, stream.scratch(if bench.sweeps { len } else { 0 })?];
    let asked = arguments(problem, &inputs, asked.view_mut(shape(widths[1]))?)?;
    let forced = problem.forced.choose::<Attention<T>>(stream.device(), &asked)?;
    let launch = |out: &mut Buffer<T>, forced| {
        let out = out.view_mut(shape(widths[1]))?;
        if !problem.has_alibi {
            return launch_as::<Attention<T>>(stream, arguments(problem, &inputs, out)?, forced);
        }
        let cache = cache
            .map(|[k, v]| tilekit::Result::Ok([k.reinterpret()?, v.reinterpret()?]))
            .transpose()?;
        let inputs = Inputs { q: inputs.q.reinterpret()?, cache, codes, numbers: &numbers };
        // SAFETY: `plan` has checked that it is the same type.
        let args = arguments(problem, &inputs, unsafe { out.reinterpret() }?)?;
        launch_as::<FusedAttention<Alibi>>(
            stream,
            FusedAttentionArgs::new(slopes.as_slice(), args),
            forced,
        )
    };
    let check = |out: &[T]| check(problem, &host, out);
    let race = bench.race_op(len, |out| launch(out, forced), &check)?.torch();
    let measured = if problem.decodes { race.copy() } else { race }.run()?;
    let sweep = bench.sweep::<Attention<T>>(&asked, |variant| launch(&mut swept, Some(variant)))?;
    Ok(Measured { sweep, ..measured })
}

fn arguments<'a, T: Float>(
    problem: &Problem,
    inputs: &Inputs<'a, T>,
    out: ViewMut<'a, T>,
) -> tilekit::Result<AttentionArgs<'a, T>> {
    let ([starts, lens, table], out) = (inputs.numbers, out.permute(BY_HEAD)?);
    let mut args = match (inputs.cache, inputs.codes) {
        (Some([k, v]), _) => AttentionArgs::new(inputs.q, k, v, out),
        (_, Some([k, v])) => AttentionArgs::fp8(inputs.q, k, v, [1.0; 2], out),
        _ => return Err(tilekit::Error::invalid_argument("v", "is wider than the latent cache")),
    };
    if problem.page.is_some() {
        args = args.pages(table.view([lens.len(), table.len() / lens.len()])?);
    }
    args = if problem.is_ragged || problem.page.is_some() { args.key_lens(lens) } else { args };
    args = if problem.is_ragged && !problem.decodes { args.query_offsets(starts) } else { args };
    args = if problem.is_causal { args.causal(Causal::BottomRight) } else { args };
    args = if problem.has_cap { args.soft_cap(CAP) } else { args };
    Ok(problem.window.into_iter().fold(args, AttentionArgs::window))
}

/// Every element must be written, and a sample of rows that has each head must be right.
fn check<T: Number + Float>(problem: &Problem, host: &Data<T>, out: &[T]) -> Result<()> {
    let (&Problem { heads: [heads, key_heads], widths, .. }, batch) = (problem, problem.lens.len());
    ensure!(out.par_iter().all(|element| element.is_finite()), "an element is not finite");
    (0..(batch * key_heads).max(128)).into_par_iter().try_for_each(|sample| {
        let (entry, head) =
            (sample % batch, (sample / batch * (heads / key_heads) + sample % 3) % heads);
        let query = fastrand::usize(..problem.queries(entry));
        let row = (host.starts[entry] as usize + query) * heads + head;
        let cached = |part: usize, key: usize| {
            let page = host.table[entry * (host.table.len() / batch) + key / host.page] as usize;
            let part = if problem.is_latent() { 0 } else { part };
            let first = ((page * key_heads + head / (heads / key_heads)) * host.page
                + key % host.page)
                * widths[part];
            (first..).map(move |at| {
                if problem.is_fp8 {
                    host.codes[part][at].into()
                } else {
                    host.cache[part][at].widen()
                }
            })
        };
        let (mut total, mut sums) = (0.0, vec![(0.0, 0.0); widths[1]]);
        for key in problem.seen(entry, query) {
            let own = host.q[row * widths[0]..][..widths[0]].iter();
            let score = own.zip(cached(0, key)).map(|(a, b)| a.widen() * b).sum::<f64>()
                / (widths[0] as f64).sqrt();
            let score = if problem.has_cap { CAP * (score / CAP).tanh() } else { score };
            let distance =
                (query + problem.lens[entry] - problem.queries(entry)) as f64 - key as f64;
            let weight = (score - problem.slope(head) * distance).exp();
            total += weight;
            for ((sum, squares), x) in sums.iter_mut().zip(cached(1, key)) {
                (*sum, *squares) = (*sum + weight * x, *squares + (weight * x).powi(2));
            }
        }
        super::attention::check_row(&out[row * widths[1]..], total, &sums)
    })
}
