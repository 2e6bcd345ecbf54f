//! Shapes as users bring them: sizes log-uniform up to a gigabyte, with round, odd and tiny axes.

use std::collections::HashSet;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// Makes a case's name, or nothing if what it drew is too large.
type Generator = fn(&mut Rng) -> Option<String>;

/// Each family's title. A family that is added goes last, and changes no other's cases.
pub const FAMILIES: &[(&str, Generator)] = &[
    ("16-bit GEMM", |rng| gemm(rng, [BF16, F16], 1 << 41)),
    ("f32 and f64 GEMM", |rng| gemm(rng, [F32, F64], 1 << 37)),
    ("Attention", attention),
    ("Rows", rows),
    ("Reductions and scans", reduction),
    ("Data movement", movement),
    ("Sorting and selection", selection),
    ("Random fills", fill),
    ("Functions and statistics", function),
    ("Narrow types and experts", narrow),
    ("Attention's backward pass", attention_backward),
    ("Other gradients and AdamW", gradient),
    ("Convolution and pooling", windows),
];

/// The most cases of one draw.
pub const MAX_COUNT: usize = 10_000;
/// Of all of a case's operands.
const MAX_BYTES: usize = 1 << 30;
/// Below this, every side only measures its launch.
const MIN_BYTES: usize = 1 << 14;

/// An element type's name and bytes.
type Type = (&'static str, usize);
const F16: Type = ("f16", 2);
const BF16: Type = ("bf16", 2);
const F32: Type = ("f32", 4);
const F64: Type = ("f64", 8);
const FLOATS: [Type; 6] = [BF16, BF16, F16, F32, F32, F64];

/// What `--random` is given.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    /// Fixes the cases.
    pub seed: u64,
    /// In all families, which take turns.
    pub count: usize,
}

impl Draw {
    /// Each case's family and name. A larger count gives these first.
    pub fn cases(self) -> Vec<(&'static str, String)> {
        let (mut root, mut seen) = (Rng::with_seed(self.seed), HashSet::new());
        let mut sources = Vec::from_iter(FAMILIES.iter().map(|_| root.fork()));
        let draw = |index: usize| loop {
            let family = index % FAMILIES.len();
            let (title, generate) = FAMILIES[family];
            let name = generate(&mut sources[family]);
            if let Some(name) = name.filter(|name| seen.insert(name.clone())) {
                break (title, name);
            }
        };
        (0..self.count.min(MAX_COUNT)).map(draw).collect()
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.u32(..N as u32) as usize]
}

fn log_uniform(rng: &mut Rng, least: usize, most: usize) -> usize {
    let ratio = (most + 1) as f64 / least as f64;
    ((least as f64 * ratio.powf(rng.f64())) as usize).clamp(least, most)
}

/// A length near `len`: half are round, as a model's are, and the rest anything or just off round.
fn near(rng: &mut Rng, len: usize) -> usize {
    let unit = ((1 << len.ilog2()) / pick(rng, [1, 2, 4, 8])).max(1);
    let round = len / unit * unit;
    pick(rng, [round, round, round, len, len, round + 1])
}

/// One in eight is tiny, as channels and a batch of one are.
fn axis(rng: &mut Rng, most: usize) -> usize {
    if rng.u32(..8) == 0 {
        return pick(rng, [1, 1, 2, 3, 4, 5, 8]);
    }
    let len = log_uniform(rng, 8, most.max(8));
    near(rng, len)
}

/// Of `rank` axes and log-uniform bytes, of which each element has `bytes` over all operands.
fn shape(rng: &mut Rng, rank: usize, bytes: usize) -> Option<Vec<usize>> {
    let mut left = log_uniform(rng, MIN_BYTES, MAX_BYTES) / bytes;
    let mut shape = Vec::new();
    for _ in 1..rank {
        let len = axis(rng, left / 2);
        left = (left / len).max(1);
        shape.push(len);
    }
    shape.push(near(rng, left));
    rng.shuffle(&mut shape);
    (shape.iter().product::<usize>() * bytes <= MAX_BYTES).then_some(shape)
}

fn joined(numbers: &[usize], between: &str) -> String {
    Vec::from_iter(numbers.iter().map(usize::to_string)).join(between)
}

fn name(op: &str, (element, _): Type, shape: &[usize], options: &[&str]) -> String {
    let options = Vec::from_iter(options.iter().copied().filter(|it| !it.is_empty())).join(",");
    format!("{op}/{element}/{}/{options}", joined(shape, "x")).trim_end_matches('/').into()
}

fn gemm(rng: &mut Rng, types: [Type; 2], max_flops: usize) -> Option<String> {
    let element = pick(rng, types);
    let [m, n, k] = [1 << 20, 1 << 17, 1 << 15].map(|most| axis(rng, most));
    let bytes = (m * k + n * k + m * n) * element.1;
    let order = pick(rng, ["", "", "", "", "nn", "nn", "tn", "tt"]);
    ((MIN_BYTES..=MAX_BYTES).contains(&bytes) && 2 * m * n * k <= max_flops)
        .then(|| name("gemm", element, &[m, n, k], &[order]))
}

fn attention(rng: &mut Rng) -> Option<String> {
    let element = pick(rng, [BF16, BF16, BF16, BF16, F16, F16, F16, F32]);
    let (batch, heads) = (log_uniform(rng, 1, 256), pick(rng, [1, 4, 6, 8, 12, 16, 20, 32, 64]));
    let keys = log_uniform(rng, 16, 32_768);
    let (keys, width) = (near(rng, keys), pick(rng, [32, 40, 64, 64, 64, 80, 96, 128, 128, 128]));
    let group = Some(pick(rng, [1, 1, 4, 8])).filter(|it| heads % it == 0).unwrap_or(1);
    let kind = pick(rng, ["", "causal", "decode"]);
    let queries = if kind == "decode" { 1 } else { keys };
    let bytes = 2 * batch * (heads * queries + heads / group * keys) * width * element.1;
    let scores = batch * heads * queries * keys;
    // In f32 the peer may store the scores.
    let fits = bytes <= MAX_BYTES && scores <= if element == F32 { 1 << 28 } else { 1 << 33 };
    let shared = if group > 1 { format!("kv-heads={}", heads / group) } else { String::new() };
    fits.then(|| name("attention", element, &[batch, heads, keys, width], &[kind, &shared]))
}

fn rows(rng: &mut Rng) -> Option<String> {
    let (element, op) = (pick(rng, FLOATS), pick(rng, ["softmax", "layernorm", "rmsnorm"]));
    let has_residual = op == "rmsnorm" && rng.bool();
    let shape = shape(rng, 2, element.1 * if has_residual { 4 } else { 2 })?;
    // Nobody normalizes one number.
    (shape[1] > 1).then(|| name(op, element, &shape, &[if has_residual { "residual" } else { "" }]))
}

fn reduction(rng: &mut Rng) -> Option<String> {
    let (op, rank) = (pick(rng, ["sum", "sum", "argmax", "scan"]), pick(rng, [1, 2, 2, 2, 3, 3]));
    // No peer scans a 16-bit type rightly.
    let element = if op == "scan" { pick(rng, [F32, F32, F64]) } else { pick(rng, FLOATS) };
    let shape = shape(rng, rank, element.1 * if op == "scan" { 2 } else { 1 })?;
    let axis = rng.u32(..rank as u32) as usize;
    (shape[axis] > 1).then(|| name(op, element, &shape, &[&format!("axis={axis}")]))
}

fn movement(rng: &mut Rng) -> Option<String> {
    let op = pick(rng, ["add", "transpose", "permute"]);
    if op == "add" {
        let (element, kind) = (pick(rng, FLOATS), pick(rng, ["", "transposed", "broadcast"]));
        let shape = shape(rng, if kind.is_empty() { 1 } else { 2 }, 3 * element.1)?;
        return Some(name(op, element, &shape, &[kind]));
    }
    let element = pick(rng, [BF16, F16, F32, F32, F64, ("u8", 1)]);
    let rank = if op == "transpose" { 2 } else { pick(rng, [3, 4, 4, 5]) };
    let (shape, mut order) = (shape(rng, rank, 2 * element.1)?, Vec::from_iter(0..rank));
    if op == "transpose" {
        return Some(name(op, element, &shape, &[]));
    }
    rng.shuffle(&mut order);
    (!order.is_sorted())
        .then(|| name(op, element, &shape, &[&format!("order={}", joined(&order, ","))]))
}

fn selection(rng: &mut Rng) -> Option<String> {
    let op = pick(
        rng,
        ["sort", "sort", "sort", "topk", "topk", "select", "histogram", "where", "scatter-add"],
    );
    let element = match op {
        "histogram" => pick(rng, [("u8", 1), F32]),
        "scatter-add" => pick(rng, [F32, F32, F64]),
        _ => pick(rng, FLOATS),
    };
    let (rank, bytes) = match op {
        "sort" => (pick(rng, [1, 2, 2]), 2 * element.1 + 8),
        "topk" | "scatter-add" => (2, element.1),
        _ => (1, 4 * element.1),
    };
    let shape = shape(rng, rank, bytes)?;
    let options = match op {
        "sort" => [
            format!("axis={}", pick(rng, [0, rank - 1, rank - 1])),
            pick(rng, ["", "indices"]).into(),
        ],
        "topk" => [format!("k={}", log_uniform(rng, 1, shape[1].min(1024))), String::new()],
        _ => Default::default(),
    };
    // The table of a scatter has 100 rows.
    let fits = op != "scatter-add" || 100 * shape[1] * element.1 <= MAX_BYTES;
    (fits && !shape.contains(&1)).then(|| name(op, element, &shape, &[&options[0], &options[1]]))
}

fn fill(rng: &mut Rng) -> Option<String> {
    let (op, element) = (pick(rng, ["uniform", "normal"]), pick(rng, FLOATS));
    Some(name(op, element, &shape(rng, 1, element.1)?, &[]))
}

fn function(rng: &mut Rng) -> Option<String> {
    let element = pick(rng, FLOATS);
    if rng.bool() {
        let op = pick(rng, ["sin", "softplus", "floor", "clamp", "pow"]);
        let (rank, kind) = pick(rng, [(1, ""), (1, ""), (2, "transposed")]);
        return Some(name(op, element, &shape(rng, rank, 2 * element.1)?, &[kind]));
    }
    let (op, rank) =
        (pick(rng, ["l2", "variance", "logsumexp", "cummax"]), pick(rng, [1, 2, 2, 3]));
    let shape = shape(rng, rank, element.1 * if op == "cummax" { 2 } else { 1 })?;
    let axis = rng.u32(..rank as u32) as usize;
    let way = if op == "cummax" { pick(rng, ["", "reverse"]) } else { "" };
    (shape[axis] > 1).then(|| name(op, element, &shape, &[&format!("axis={axis}"), way]))
}

/// Lengths of weights are whole packs, as PyTorch's products need.
fn narrow(rng: &mut Rng) -> Option<String> {
    let op = pick(rng, ["e4m3", "e4m3", "i8", "weights", "weights", "rows", "grouped", "moe"]);
    let scale = pick(rng, ["scale=tensor", "scale=row", "scale=block"]);
    let units = if op == "e4m3" && scale == "scale=block" { [4, 128, 512] } else { [1, 16, 16] };
    let mut sizes = [axis(rng, 1 << 16), axis(rng, 1 << 16), axis(rng, 1 << 15)];
    sizes.iter_mut().zip(units).for_each(|(len, unit)| *len = len.next_multiple_of(unit));
    let ([m, n, k], experts) = (sizes, pick(rng, [4, 8, 16, 32, 64, 128, 256]));
    let fits = |bytes, products: usize| {
        (MIN_BYTES..=MAX_BYTES).contains(&bytes) && 2 * products * m * n * k <= 1 << 41
    };
    let bytes = |matrices: usize| 2 * (m * k + matrices * n * k + m * n);
    match op {
        "e4m3" => fits(bytes(1), 1).then(|| name("gemm", (op, 1), &sizes, &[scale])),
        "i8" => (m > 16 && fits(bytes(1), 1)).then(|| name("gemm", (op, 1), &sizes, &[])),
        "weights" => {
            let (element, bits) = (pick(rng, [BF16, F16]), pick(rng, [4, 4, 8]));
            fits(bytes(1), 1).then(|| name("gemm", element, &sizes, &[&format!("weights=i{bits}")]))
        }
        "grouped" => {
            fits(bytes(experts), 1).then(|| name(op, BF16, &sizes, &[&format!("groups={experts}")]))
        }
        "moe" => {
            let top = pick(rng, [1, 2, 4, 8]).min(experts);
            let options = format!("experts={experts},top={top}");
            fits(2 * (3 * experts * n * k + top * m * (n + k)), 3 * top)
                .then(|| name(op, BF16, &sizes, &[&options]))
        }
        _ => {
            let (element, shape) = (pick(rng, [BF16, BF16, F16, F32]), shape(rng, 2, 8)?);
            let is_whole = scale != "scale=block" || shape[1].is_multiple_of(128);
            let (op, options) =
                pick(rng, [("quantize", ["to=e4m3", scale]), ("rmsnorm", ["residual", "to=e4m3"])]);
            (is_whole && shape[1] > 1 && (op == "quantize" || element != F32))
                .then(|| name(op, element, &shape, &options))
        }
    }
}

fn attention_backward(rng: &mut Rng) -> Option<String> {
    let (batch, heads) = (log_uniform(rng, 1, 256), pick(rng, [1, 4, 6, 8, 12, 16, 20, 32, 64]));
    let len = log_uniform(rng, 16, 16_384);
    let (len, width) = (near(rng, len), pick(rng, [32, 40, 64, 64, 64, 80, 96, 128, 128, 128]));
    let group = Some(pick(rng, [1, 1, 4, 8])).filter(|it| heads % it == 0).unwrap_or(1);
    let bytes = 4 * batch * (heads + heads / group) * len * width * BF16.1;
    let shared = if group > 1 { format!("kv-heads={}", heads / group) } else { String::new() };
    let options = [pick(rng, ["", "causal", "causal"]), &shared];
    (bytes <= MAX_BYTES && batch * heads * len * len <= 1 << 31)
        .then(|| name("attention-backward", BF16, &[batch, heads, len, width], &options))
}

fn gradient(rng: &mut Rng) -> Option<String> {
    let op = pick(
        rng,
        ["softmax-backward", "layernorm-backward", "rmsnorm-backward", "cross-entropy", "adamw"],
    );
    if op == "adamw" {
        return Some(name(op, F32, &shape(rng, 1, 28)?, &[]));
    }
    let element = pick(rng, [BF16, BF16, F16, F32]);
    let shape = shape(rng, 2, 3 * element.1)?;
    // Of fewer, a norm's gradient is all cancellation.
    (3..=1 << 24).contains(&shape[1]).then(|| name(op, element, &shape, &[]))
}

fn windows(rng: &mut Rng) -> Option<String> {
    let (element, images, side) = (
        pick(rng, [BF16, BF16, F16, F16, F32]),
        log_uniform(rng, 1, 256),
        log_uniform(rng, 7, 512),
    );
    let [channels, filters] =
        [(); 2].map(|()| pick(rng, [16, 24, 32, 64, 96, 128, 160, 256, 320, 512, 1024]));
    let (kernel, stride) = (pick(rng, [1, 3, 3, 3, 5, 7]), pick(rng, [1, 1, 2]));
    let (op, channels, filters, own) = match rng.u32(..8) {
        0 => ("maxpool", channels, channels, String::new()),
        1 => ("conv", channels, channels, format!("groups={channels}")),
        2 => ("conv", 3, filters, format!("to={filters}")),
        _ => ("conv", channels, filters, format!("to={filters}")),
    };
    let (shape, pixels) = ([images, side, near(rng, side), channels], images * side * side);
    let (bytes, terms) =
        (pixels * (channels + filters) * element.1, pixels * channels * filters * kernel * kernel);
    ((MIN_BYTES..=MAX_BYTES / 2).contains(&bytes) && terms * element.1 <= 1 << 39).then(|| {
        name(op, element, &shape, &[&own, &format!("kernel={kernel}"), &format!("stride={stride}")])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::families::plan_all;

    fn names(seed: u64, count: usize) -> Vec<String> {
        Draw { seed, count }.cases().into_iter().map(|(_, name)| name).collect()
    }

    #[test]
    fn every_case_is_distinct_can_be_planned_and_fits() {
        for seed in [0, 1, u64::MAX] {
            let plans = plan_all(&names(seed, 900)).unwrap();
            assert_eq!(plans.len(), 900);
            // A top-k has an index of 8 bytes for as little as one input of 2.
            assert!(plans.iter().all(|(_, plan)| plan.bytes <= 6 * MAX_BYTES));
            let within = |range: std::ops::Range<usize>| {
                plans.iter().filter(|(_, plan)| range.contains(&plan.bytes)).count()
            };
            assert!(within(0..1 << 20) > 150 && within(256 << 20..usize::MAX) > 50);
        }
    }

    #[test]
    fn a_seed_fixes_the_cases_and_a_larger_count_adds_to_them() {
        assert_eq!(names(7, 60), names(7, 90)[..60]);
        assert!(names(8, 60).iter().filter(|name| names(7, 60).contains(name)).count() < 3);
    }
}
