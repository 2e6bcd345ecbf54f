//! Capturing and replaying.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

#[test]
fn capture_runs_nothing_and_each_replay_runs_once() -> Result<()> {
    let stream = stream();
    let mut x = stream.zeros(5)?;
    let graph = stream.capture(|stream| increment(stream, &mut x))?;
    assert_eq!(stream.download(&x)?, [0; 5]);
    (0..3).try_for_each(|_| stream.replay(&graph))?;
    assert_eq!(stream.download(&x)?, [3; 5]);
    Ok(())
}

#[test]
fn sanitized_replays_see_new_inputs_from_any_stream() -> Result<()> {
    let (first, second) = (stream(), stream());
    let (mut x, mut y) = (first.zeros::<u32>(4)?, first.zeros(4)?);
    // initcheck looks at the source of a graph's copy before the kernel that fills it has run.
    let mut sum = first.zeros(4)?;
    // y = the reverse of x² + 1, through scratch memory that is dropped during the capture.
    let graph = first.capture(|stream| {
        let (mut ones, mut squares) = (stream.zeros(4)?, stream.scratch(4)?);
        increment(stream, &mut ones)?;
        VectorMul::launch(stream, VectorMulArgs::new(&x, &x, &mut squares))?;
        VectorAdd::launch(stream, VectorAddArgs::new(&squares, &ones, &mut sum))?;
        stream.copy(&mut squares, &sum)?;
        stream.copy(&mut y, squares.view([4])?.flip(0)?)
    })?;
    for (writer, player, reader) in
        [(&first, &first, &first), (&first, &second, &first), (&second, &first, &second)]
    {
        for input in [[1, 2, 3, 4], [5, 0, 9, 2], [7, 7, 1, 30]] {
            writer.write(&mut x, &input)?;
            let bystander = filled(player, 99, 4)?;
            player.replay(&graph)?;
            assert!(reader.download(&y)?.into_iter().eq(input.iter().rev().map(|x| x * x + 1)));
            assert_eq!(reader.download(&bystander)?, [99; 4]);
        }
    }
    Ok(())
}

#[test]
fn graphs_and_buffers_drop_in_any_order() -> Result<()> {
    let stream = stream();
    let (ones, mut x) = (filled(&stream, 1, 1000)?, stream.zeros(1)?);
    let sum = stream.capture(|stream| stream.copy(&mut x, &slow_sum(stream, &ones)?))?;
    let add = stream.capture(|stream| increment(stream, &mut x))?;
    drop(ones);
    let _sevens = filled(&stream, 7, 1000)?;
    stream.replay(&sum)?;
    drop(sum);
    stream.replay(&add)?;
    assert_eq!(stream.download(&x)?, [1001]);
    drop(x);
    stream.replay(&add)?;
    stream.synchronize()
}

#[test]
fn a_replay_can_be_captured() -> Result<()> {
    let stream = stream();
    let mut x = stream.zeros(2)?;
    let once = stream.capture(|stream| increment(stream, &mut x))?;
    let nothing = stream.capture(|_| Ok(()))?;
    let twice = stream.capture(|stream| {
        [&once, &nothing, &once].into_iter().try_for_each(|it| stream.replay(it))
    })?;
    drop(once);
    stream.replay(&twice)?;
    stream.replay(&nothing)?;
    assert_eq!(stream.download(&x)?, [2; 2]);
    Ok(())
}

#[test]
fn threads_can_replay_one_graph() -> Result<()> {
    let mut x = stream().zeros(1000)?;
    let graph = stream().capture(|stream| increment(stream, &mut x))?;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let stream = stream();
                (0..25).for_each(|_| stream.replay(&graph).unwrap());
            });
        }
    });
    assert_eq!(stream().download(&x)?, [100; 1000]);
    Ok(())
}

#[test]
fn a_failed_capture_leaves_the_stream_usable() -> Result<()> {
    let stream = stream();
    let mut x = stream.zeros::<u32>(2)?;
    let refused = "cannot be captured";
    assert_says(stream.capture(|stream| stream.download(&x).map(drop)), &["download", refused]);
    assert_says(stream.capture(|stream| stream.write(&mut x, &[1, 2])), &["write", refused]);
    assert_says(stream.capture(Stream::synchronize), &["synchronize", refused]);
    assert_says(stream.capture(|stream| stream.record().map(drop)), &["record", refused]);
    assert_says(stream.capture(|stream| increment(stream, &mut [0])), &["is host data"]);
    let panicking = |stream: &Stream| increment(stream, &mut x).map(|()| panic!("on purpose"));
    assert!(catch_unwind(AssertUnwindSafe(|| stream.capture(panicking))).is_err());
    increment(&stream, &mut x)?;
    assert_eq!(stream.download(&x)?, [1; 2]);
    Ok(())
}

#[test]
fn pinned_copies_are_captured_and_then_nothing_is_lent() -> Result<()> {
    let (stream, other) = (stream(), stream());
    let (mut x, mut source, mut result) =
        (stream.zeros(3)?, device().pinned(4)?, device().pinned(3)?);
    let inner = stream.capture(|on| {
        on.write_pinned(&mut x, &source, 1..)?;
        increment(on, &mut x)?;
        on.read_pinned(&mut result, .., &x)
    })?;
    let graph = stream.capture(|on| on.replay(&inner))?;
    drop(inner);
    for (first, on) in [(10, &stream), (20, &other)] {
        source.write(1, &[first, first + 1, first + 2])?;
        on.replay(&graph)?;
        assert_eq!(result.read(..)?, [first + 1, first + 2, first + 3]);
    }
    assert_eq!(source.as_slice()?, [0, 20, 21, 22]);
    assert_says(source.as_mut_slice(), &["a graph copies this buffer", "`write`"]);
    assert_says(result.as_slice(), &["a graph copies this buffer", "`read`"]);
    assert!(source.write(3, &[1, 2]).is_err() && result.read(..4).is_err());
    drop(source);
    stream.replay(&graph)?;
    drop(graph);
    assert_eq!(result.as_mut_slice()?, [21, 22, 23]);
    Ok(())
}
