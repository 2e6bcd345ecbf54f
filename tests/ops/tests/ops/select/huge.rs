//! Past 2³¹ elements.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

const LEN: usize = (1 << 31) + 1003;

/// `LEN - 1` down to 0.
fn falling(stream: &Stream) -> Result<Buffer<u32>> {
    let mut x = stream.scratch(LEN)?;
    Iota::launch(stream, IotaArgs::new(&mut x).start(LEN as u32 - 1).step(u32::MAX))?;
    Ok(x)
}

fn are_equal(stream: &Stream, a: View<'_, u32>, b: View<'_, u32>) -> Result<bool> {
    let (mut equal, mut all) = (stream.scratch(a.len())?, stream.scratch(1)?);
    Compare::launch(stream, CompareArgs::new(Comparison::Eq, a, b, &mut equal))?;
    Reduce::launch(stream, ReduceArgs::<bool>::new(Reduction::All, &equal, &mut all))?;
    Ok(stream.download(&all)?[0])
}

#[test]
#[ignore = "needs a GPU with 28 GiB"]
fn gpu_alone_sort_select_and_top_k_are_right_past_2_to_the_31() -> Result<()> {
    let stream = gpu().stream()?;
    let (x, mut y) = (falling(&stream)?, stream.zeros(LEN)?);
    Sort::launch(&stream, SortArgs::new(&x, &mut y))?;
    assert!(are_equal(&stream, y.view([LEN])?, x.view([LEN])?.flip(0)?)?);

    let (mut top, mut indices) = (stream.zeros(100)?, stream.zeros(100)?);
    TopK::launch(&stream, TopKArgs::new(&y, &mut top).indices(&mut indices))?;
    assert!(stream.download(&indices)?.into_iter().eq((0..LEN as i64).rev().take(100)));
    assert!(are_equal(&stream, top.view([100])?, x.slice(..100)?.into())?);

    let (mut mask, mut count) = (stream.scratch(LEN)?, stream.zeros(1)?);
    Compare::launch(&stream, CompareArgs::new(Comparison::Lt, &x, LEN as u32 - 3, &mut mask))?;
    Select::launch(&stream, SelectArgs::new(&x, &mask, &mut y, &mut count))?;
    assert_eq!(stream.download(&count)?, [LEN as i64 - 3]);
    assert!(are_equal(&stream, y.slice(..LEN - 3)?.into(), x.slice(3..)?.into())?);
    Ok(())
}

/// They take more launches for each pass than wide keys do.
#[test]
#[ignore = "needs a GPU with 5 GiB"]
fn gpu_alone_bytes_are_sorted_past_2_to_the_31() -> Result<()> {
    let (stream, each) = (gpu().stream()?, (1 << 23) + 3);
    let (mut x, mut y) = (stream.scratch::<u8>(256 * each)?, stream.scratch(256 * each)?);
    Iota::launch(&stream, IotaArgs::new(&mut x))?;
    Sort::launch(&stream, SortArgs::new(&x, &mut y))?;
    let sorted = stream.download(&y)?;
    assert!(sorted.chunks(each).zip(0..=255).all(|(run, key)| run == vec![key; each]));
    Ok(())
}
