//! Buffers that are made during a capture. Those that are dropped there share their memory.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

#[test]
fn zeros_are_zeros_before_any_replay() -> Result<()> {
    for fails in [false, true] {
        let (stream, mut kept) = (stream(), None);
        drop(stream.upload(&[7u32; 4])?);
        let graph = stream.capture(|on| {
            kept = Some(on.zeros::<u32>(4)?);
            if fails { on.synchronize() } else { Ok(()) }
        });
        assert_eq!(graph.is_err(), fails);
        assert_eq!(stream.download(&kept.unwrap())?, [0; 4]);
    }
    Ok(())
}

#[test]
fn a_buffer_that_outlives_the_capture_keeps_what_is_written_between_replays() -> Result<()> {
    let (stream, mut totals) = (stream(), Vec::new());
    let graph = stream.capture(|on| {
        for len in [8, 6, 8] {
            drop(filled(on, 99, 8)?);
            let mut total = on.scratch(len)?;
            increment(on, total.slice_mut(1..)?)?;
            totals.push(total);
        }
        Ok(())
    })?;
    for (start, total) in (10..).zip(&mut totals) {
        Fill::launch(&stream, FillArgs::new(start, total))?;
    }
    (0..3).try_for_each(|_| stream.replay(&graph))?;
    drop(graph);
    for (start, total) in (10..).zip(&totals) {
        let expected = [vec![start], vec![start + 3; total.len() - 1]].concat();
        assert_eq!(stream.download(total)?, expected);
    }
    Ok(())
}

#[test]
fn memory_that_an_inner_graph_keeps_is_not_taken_again() -> Result<()> {
    let stream = stream();
    let mut y = stream.zeros::<u32>(4)?;
    let graph = stream.capture(|outer| {
        let fives = filled(outer, 5, 4)?;
        let inner = outer.capture(|inner| inner.copy(&mut y, &fives))?;
        drop(fives);
        drop(filled(outer, 99, 4)?);
        outer.replay(&inner)
    })?;
    stream.replay(&graph)?;
    assert_eq!(stream.download(&y)?, [5; 4]);
    Ok(())
}

#[test]
fn buffers_of_any_sizes_and_lifetimes_keep_their_own_contents() -> Result<()> {
    for seed in 0..20 {
        let (stream, mut random) = (stream(), fastrand::Rng::with_seed(seed));
        let (mut live, mut outputs) = (Vec::<(Buffer<u32>, u32)>::new(), Vec::new());
        let graph = stream.capture(|on| {
            for value in 0..30 {
                live.push((filled(on, value, random.usize(1..40))?, value));
                while !live.is_empty() && random.bool() {
                    let (dying, value) = live.swap_remove(random.usize(..live.len()));
                    let mut output = on.scratch(dying.len())?;
                    on.copy(&mut output, &dying)?;
                    outputs.push((output, value));
                }
            }
            Ok(())
        })?;
        (0..2).try_for_each(|_| stream.replay(&graph))?;
        for (buffer, value) in live.iter().chain(&outputs) {
            assert_eq!(stream.download(buffer)?, vec![*value; buffer.len()], "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn the_checker_knows_reused_memory_as_unwritten() -> Result<()> {
    let stream = Device::open("cpu-checked")?.stream()?;
    let graph = stream.capture(|on| {
        drop(filled(on, 1, 4)?);
        increment(on, &mut on.scratch(4)?)
    })?;
    assert_says(stream.replay(&graph), &["Increment", "nothing"]);
    Ok(())
}
