//! Sums, scans, row ops, products and attention give the same bits at any address and on any number of cores.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// Terms of many sizes, whose sum shows any change of order.
fn ragged<T: Float>(len: usize) -> Vec<T> {
    let term = |i: usize| (i as f64 * 0.7391).sin() * f64::from(1 << (i * i % 7)) / 16.0;
    (0..len).map(|i| float(term(i))).collect()
}

fn bits<T: Float>(values: &[T]) -> Vec<u64> {
    values.iter().map(|&value| wide(value).to_bits()).collect()
}

/// A buffer whose elements from `offset` on are `values`.
fn at_offset<T: Float>(stream: &Stream, values: &[T], offset: usize) -> Result<Buffer<T>> {
    stream.upload(&[&vec![T::nan(); offset], values].concat())
}

/// What each variant gives, the default first. `$results` is evaluated after each launch.
macro_rules! by_variant {
    ($op:ty, $stream:expr, $args:expr, $results:expr) => {{
        let mut all = Vec::new();
        for variant in <$op>::variants($stream.device(), &$args)? {
            <$op>::launch_variant($stream, $args, variant)?;
            all.push((variant.name(), $results));
        }
        Ok(all)
    }};
}

type ByVariant = Vec<(&'static str, Vec<u64>)>;

/// Of the input, the output, and any other operands.
type Offsets = [usize; 3];

/// `run` must give the same variants and bits at all offsets. Its results are `rows` equal parts.
fn assert_repeats(rows: usize, run: impl Fn(&Stream, Offsets) -> Result<ByVariant>) {
    for device in devices() {
        let stream = device.stream().unwrap();
        let aligned = run(&stream, [0; 3]).unwrap();
        for (variant, results) in &aligned {
            let mut each = results.chunks(results.len() / rows);
            let first = each.next().unwrap();
            assert!(each.all(|row| row == first), "{variant} on {device}: equal rows differ");
        }
        for offsets in [[1, 1, 1], [3, 2, 0], [0, 0, 5]] {
            let moved = run(&stream, offsets).unwrap();
            let names = |all: &ByVariant| Vec::from_iter(all.iter().map(|it| it.0));
            assert_eq!(names(&moved), names(&aligned), "on {device} at {offsets:?}");
            for (moved, aligned) in moved.iter().zip(&aligned) {
                assert!(moved == aligned, "{} on {device} differs at {offsets:?}", moved.0);
            }
        }
    }
}

fn sums<T: Float>(
    stream: &Stream,
    values: &[T],
    (shape, axis): ([usize; 2], usize),
    [from, to, _]: Offsets,
) -> Result<ByVariant> {
    let x = at_offset(stream, values, from)?;
    let mut y = stream.zeros::<T::Wide>(to + shape[1 - axis])?;
    let x = x.slice(from..)?.view(shape)?;
    by_variant!(
        Reduce<T, T::Wide>,
        stream,
        ReduceArgs::new(Reduction::Sum, x, y.slice_mut(to..)?).axis(axis),
        bits(&stream.download(y.slice(to..)?)?)
    )
}

#[test]
fn sixteen_ones_after_2_to_the_24_sum_alike_at_any_offset() {
    let values = [&[16_777_216f32][..], &[1.0; 16]].concat();
    assert_repeats(1, |stream, offsets| sums(stream, &values, ([1, 17], 1), offsets));
}

for_types!(sums_repeat: f32 f64 bf16);
fn sums_repeat<T: Float>() {
    for [rows, cols] in [[4, 1001], [2, 20_001]] {
        let values = ragged::<T>(cols).repeat(rows);
        assert_repeats(rows, |stream, offsets| sums(stream, &values, ([rows, cols], 1), offsets));
    }
    let columns = ragged::<T>(700 * 16);
    assert_repeats(1, |stream, offsets| sums(stream, &columns, ([700, 16], 0), offsets));
}

#[test]
fn a_product_of_one_row_repeats() -> Result<()> {
    let (n, k) = (5, 6152);
    let values = ragged::<bf16>(n * k);
    for device in hopper_devices() {
        let stream = device.stream()?;
        let product = |offset| -> Result<_> {
            let (b, mut c) = (at_offset(&stream, &values, offset)?, stream.zeros::<f32>(n)?);
            let b = b.slice(offset..)?.view([n, k])?;
            let args = GemmArgs::new(b.narrow(0, ..1)?, b.t(), c.view_mut([1, n])?);
            let mut all = Gemm::configurations(&device, &args)?.into_iter();
            let gemv = all.find(|it| it.setting("m") == Some(1) && it.name() == "few").unwrap();
            Gemm::launch_variant(&stream, args, gemv)?;
            Ok(bits(&stream.download(&c)?))
        };
        assert_eq!(product(0)?, product(3)?, "on {device}");
    }
    Ok(())
}

/// In place if the offsets are equal.
fn scans<T: Float>(
    stream: &Stream,
    shape: [usize; 2],
    [from, to, _]: Offsets,
) -> Result<ByVariant> {
    let values = ragged::<T>(shape[1]).repeat(shape[0]);
    let (x, mut y) = (at_offset(stream, &values, from)?, at_offset(stream, &values, to)?);
    let x = x.slice(from..)?.view(shape)?;
    by_variant!(
        Scan<T>,
        stream,
        {
            stream.copy(y.slice_mut(to..)?.view_mut(shape)?, x)?;
            let y = y.slice_mut(to..)?.view_mut(shape)?;
            if from == to { ScanArgs::in_place(y) } else { ScanArgs::new(x, y) }
        },
        bits(&stream.download(y.slice(to..)?)?)
    )
}

for_types!(sanitized_scans_repeat: f32 f64 bf16);
fn sanitized_scans_repeat<T: Float>() {
    // The second has a whole tile and a part of one.
    for shape in [[4, 1001], [3, 64], [2, 48_000 / size_of::<T>() + 1]] {
        assert_repeats(shape[0], |stream, offsets| scans::<T>(stream, shape, offsets));
    }
}

/// Each row of the results has its statistics first, as they show what 16 bits would hide.
fn with_statistics<T: Float>(y: &[T], statistics: &[T::Wide]) -> Vec<u64> {
    let rows = y.chunks(y.len() / statistics.len()).zip(bits(statistics));
    rows.flat_map(|(row, statistic)| [vec![statistic], bits(row)].concat()).collect()
}

/// With every operand that a row op can have.
fn layer_norms<T: Float>(
    stream: &Stream,
    shape @ [rows, cols]: [usize; 2],
    [from, to, other]: Offsets,
) -> Result<ByVariant> {
    let (row, values) = (ragged::<T>(cols + 1), ragged::<T>(cols).repeat(rows));
    let (x, weight) = (at_offset(stream, &values, from)?, at_offset(stream, &row[1..], other)?);
    let (mut y, mut sum) = (at_offset(stream, &values, to)?, at_offset(stream, &values, other)?);
    let mut scales = stream.zeros::<T::Wide>(rows)?;
    let (x, weight) = (x.slice(from..)?.view(shape)?, weight.slice(other..)?);
    by_variant!(
        LayerNorm<T>,
        stream,
        LayerNormArgs::new(x, y.slice_mut(to..)?.view_mut(shape)?)
            .residual(x)
            .sum(sum.slice_mut(other..)?.view_mut(shape)?)
            .weight(weight)
            .bias(weight)
            .inverse_deviation(&mut scales),
        with_statistics(&stream.download(y.slice(to..)?)?, &stream.download(&scales)?)
    )
}

fn softmaxes<T: Float>(
    stream: &Stream,
    shape @ [rows, cols]: [usize; 2],
    [from, to, _]: Offsets,
) -> Result<ByVariant> {
    let values = ragged::<T>(cols).repeat(rows);
    let (x, mut y) = (at_offset(stream, &values, from)?, at_offset(stream, &values, to)?);
    let mut logs = stream.zeros::<T::Wide>(rows)?;
    let x = x.slice(from..)?.view(shape)?;
    by_variant!(
        Softmax<T>,
        stream,
        SoftmaxArgs::new(x, y.slice_mut(to..)?.view_mut(shape)?).log_sum_exp(&mut logs),
        with_statistics(&stream.download(y.slice(to..)?)?, &stream.download(&logs)?)
    )
}

for_types!(sanitized_rows_repeat: f32 f64 bf16);
fn sanitized_rows_repeat<T: Float>() {
    let long = 36_000 / size_of::<T>();
    for shape in [[5, 37], [5, 64], [4, 1001], [2, 1024], [2, long], [2, long + 1]] {
        assert_repeats(shape[0], |stream, offsets| layer_norms::<T>(stream, shape, offsets));
    }
    assert_repeats(4, |stream, offsets| softmaxes::<T>(stream, [4, 1001], offsets));
}

/// A digest of what the plain CPU device gives for ops that it splits.
fn digest_on_the_cpu() -> Result<u64> {
    let (stream, mut hasher) = (Device::open("cpu")?.stream()?, DefaultHasher::new());
    let values = ragged::<f32>(1 << 18);
    sums(&stream, &values[..10_000], ([1, 10_000], 1), [0; 3])?.hash(&mut hasher);
    sums(&stream, &values, ([1 << 13, 32], 0), [0; 3])?.hash(&mut hasher);
    scans::<f32>(&stream, [1, 30_000], [0; 3])?.hash(&mut hasher);
    layer_norms::<f32>(&stream, [1, 30_000], [0; 3])?.hash(&mut hasher);
    softmaxes::<f32>(&stream, [1, 30_000], [0; 3])?.hash(&mut hasher);
    let (keys, mut out) = (stream.upload(&values)?, stream.zeros::<f32>(8)?);
    let (query, keys) = (keys.slice(..8)?.view([1, 1, 1, 8])?, keys.view([1, 1, 1 << 15, 8])?);
    Attention::launch(&stream, AttentionArgs::new(query, keys, keys, out.view_mut([1, 1, 1, 8])?))?;
    bits(&stream.download(&out)?).hash(&mut hasher);
    Ok(hasher.finish())
}

#[test]
fn one_core_gives_the_bits_of_all() -> Result<()> {
    const EXPECTED: &str = "TILEKIT_TEST_DIGEST";
    let (digest, cores) = (digest_on_the_cpu()?, Device::open("cpu")?.info().multiprocessors);
    if let Ok(expected) = std::env::var(EXPECTED) {
        assert_eq!((cores, digest.to_string()), (1, expected));
        return Ok(());
    }
    assert!(cores > 1, "this test needs two cores");
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, allowed) = status.split_once("Cpus_allowed_list:").unwrap();
    let core = allowed.trim_start().split(|it: char| !it.is_ascii_digit()).next().unwrap();
    let mut child = Command::new("taskset");
    child.args(["--cpu-list", core]).arg(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]);
    let output = child.env(EXPECTED, digest.to_string()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    Ok(())
}
