//! Indices and offsets past 2³².

use tilekit::ops::*;
use tilekit::prelude::*;

fn gpu_stream() -> Result<Stream> {
    let device = Device::best()?;
    assert_ne!(device.info().platform, Platform::Cpu, "this test needs a GPU");
    device.stream()
}

/// `y[i]` must be `period[i % period.len()]`.
fn assert_repeats(stream: &Stream, y: &Buffer<u8>, period: &[u8]) -> Result<()> {
    let expected = period.repeat((64 << 20) / period.len());
    for start in (0..y.len()).step_by(expected.len()) {
        let found = stream.download(y.slice(start..y.len().min(start + expected.len()))?)?;
        assert!(found == expected[..found.len()], "an element from {start} on is wrong");
    }
    Ok(())
}

/// 251 does not divide 2³², so an index that wraps reads another value.
const PERIOD: usize = 251;
const LEN: usize = (1 << 32) + 3;

#[test]
#[ignore = "needs a GPU with 13 GiB"]
fn gpu_alone_an_add_of_over_2_to_the_32_bytes_is_exact() -> Result<()> {
    let stream = gpu_stream()?;
    let period: Vec<u8> = (0..PERIOD as u8).collect();
    let rows = LEN.div_ceil(PERIOD);
    let mut a = stream.zeros::<u8>(rows * PERIOD)?;
    // A reversed row is copied a byte a thread, so the copy has over 2³² words too.
    let reversed = stream.upload(&period.iter().rev().copied().collect::<Vec<_>>())?;
    stream.copy(&mut a, reversed.view([PERIOD])?.flip(0)?.broadcast([rows, PERIOD])?)?;
    assert_repeats(&stream, &a, &period)?;

    let (mut b, mut c) = (stream.zeros(LEN)?, stream.zeros(LEN)?);
    Fill::launch(&stream, FillArgs::new(1, &mut b))?;
    VectorAdd::launch(&stream, VectorAddArgs::new(a.slice(..LEN)?, &b, &mut c))?;
    assert_repeats(&stream, &c, &period.iter().map(|a| a + 1).collect::<Vec<_>>())?;
    drop((a, b, c));
    stream.device().trim()
}

#[test]
#[ignore = "needs a GPU with 9 GiB"]
fn gpu_alone_rows_a_gibibyte_apart_are_copied_exactly() -> Result<()> {
    const STRIDE: usize = 1 << 30;
    let (stream, strides) = (gpu_stream()?, [STRIDE as isize, 1]);
    let (mut x, mut y) = (stream.zeros::<u8>(4 * STRIDE + 16)?, stream.zeros(4 * STRIDE + 16)?);
    let row = |row: usize| row * STRIDE..row * STRIDE + 16;
    for i in 0..5 {
        stream.write(x.slice_mut(row(i))?, &[i as u8 + 1; 16])?;
    }
    let rows = x.as_slice().view_strided([5, 16], strides)?;
    assert_eq!(stream.download(rows)?, [1, 2, 3, 4, 5].map(|value| [value; 16]).concat());
    stream.copy(y.as_slice_mut().view_strided_mut([5, 16], strides)?, rows.flip(0)?)?;
    for i in 0..5 {
        assert_eq!(stream.download(y.slice(row(i))?)?, [5 - i as u8; 16]);
    }
    drop((x, y));
    stream.device().trim()
}

#[test]
#[ignore = "needs a GPU with 17 GiB"]
fn gpu_alone_iota_counts_past_2_to_the_32() -> Result<()> {
    let stream = gpu_stream()?;
    let mut y = stream.zeros::<f32>(LEN)?;
    Iota::launch(&stream, IotaArgs::new(&mut y).start(-4_294_967_296.0))?;
    assert_eq!(stream.download(y.slice(LEN - 5..)?)?, [-2.0, -1.0, 0.0, 1.0, 2.0]);
    drop(y);
    stream.device().trim()
}

#[test]
#[ignore = "needs a GPU with 9 GiB"]
fn gpu_alone_each_family_reaches_rows_past_2_to_the_32() -> Result<()> {
    const STRIDE: usize = 1 << 30;
    let (stream, shape, strides) = (gpu_stream()?, [5, 16], [STRIDE as isize, 1]);
    let mut x = stream.zeros::<bf16>(4 * STRIDE + 16)?;
    let small = stream.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0])?;
    macro_rules! rows {
        () => {
            x.as_slice_mut().view_strided_mut(shape, strides)?
        };
    }
    Cast::launch(&stream, CastArgs::new(small.view([5, 1])?, rows!()))?;
    Scan::launch(&stream, ScanArgs::in_place(rows!()).axis(1))?;
    let mut sums = stream.zeros::<f32>(5)?;
    Reduce::launch(&stream, ReduceArgs::new(Reduction::Sum, rows!().as_view(), &mut sums).axis(1))?;
    assert_eq!(stream.download(&sums)?, [136.0, 272.0, 408.0, 544.0, 680.0]);

    let (ones, mut products) = (stream.upload(&[bf16::ONE; 16])?, stream.zeros::<f32>(5)?);
    let (ones, column) = (ones.view([16, 1])?, products.view_mut([5, 1])?);
    Gemm::launch(&stream, GemmArgs::new(rows!().as_view(), ones, column))?;
    assert_eq!(stream.download(&products)?, stream.download(&sums)?);

    RmsNorm::launch(&stream, RmsNormArgs::in_place(rows!()))?;
    // The mean square of 1 to 16 is 93.5.
    let last = bf16::from_f32(16.0 / 93.5f32.sqrt());
    assert_eq!(stream.download(rows!().as_view().narrow(1, 15..)?)?, [last; 5]);
    drop(x);
    stream.device().trim()
}
