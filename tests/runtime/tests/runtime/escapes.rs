//! Work that would slip past a capture is refused, and other work goes on.

use std::thread;

use futures_lite::future::block_on;
use runtime_tests::{Increment, IncrementArgs};
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

/// What a capture's closure could reach. `graph` increments `x`.
struct Scene {
    x: Buffer<u32>,
    ones: Buffer<u32>,
    pinned: PinnedBuffer<u32>,
    graph: Graph,
}

impl Scene {
    fn new(stream: &Stream) -> Result<Self> {
        let (mut x, ones) = (filled(stream, 10, 4)?, filled(stream, 1, 4)?);
        let graph = stream.capture(|on| increment(on, &mut x))?;
        Ok(Self { x, ones, pinned: device().pinned(4)?, graph })
    }

    /// Tries every kind of work on `x`.
    #[track_caller]
    fn assert_refused_on(&mut self, stream: &Stream) {
        let Self { x, ones, pinned, graph } = self;
        let attempts = [
            ("launch", increment(stream, &mut *x)),
            ("fill", Fill::launch(stream, FillArgs::new(3, &mut *x))),
            ("copy", stream.copy(&mut *x, &*ones)),
            ("strided copy", stream.copy(&mut *x, ones.view([4]).unwrap().flip(0).unwrap())),
            ("replay", stream.replay(graph)),
            ("write", stream.write(&mut *x, &[5; 4])),
            ("download", stream.download(&*x).map(drop)),
            ("download_async", block_on(stream.download_async(&*x)).map(drop)),
            ("write_pinned", stream.write_pinned(&mut *x, pinned, ..)),
            ("read_pinned", stream.read_pinned(pinned, .., &*x)),
            ("loan", stream.scope(|scope| scope.lend_raw_mut(&mut *x).map(drop))),
        ];
        for (work, outcome) in attempts {
            let refusal = outcome.expect_err(work).to_string();
            assert!(refusal.contains("captured"), "{work}: {refusal}");
        }
    }
}

fn on_another_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn the_closures_thread_can_use_no_other_stream() -> Result<()> {
    let (outer, second) = (stream(), stream());
    let (mut scene, elsewhere) = (Scene::new(&outer)?, other_device().stream()?);
    let graph = outer.capture(|inner| {
        for escape in [&outer, &second, &stream()] {
            scene.assert_refused_on(escape);
            assert_says(escape.zeros::<u32>(1), &["captured"]);
        }
        assert_says(elsewhere.zeros::<u32>(1), &["captured"]);
        increment(inner, &mut scene.x)
    })?;
    assert_eq!(second.download(&scene.x)?, [10; 4]);
    outer.replay(&graph)?;
    assert_eq!(outer.download(&scene.x)?, [11; 4]);
    Ok(())
}

#[test]
fn run_and_a_scope_from_before_are_refused() -> Result<()> {
    let (outer, mut host) = (stream(), [10]);
    let mut x = filled(&outer, 10, 1)?;
    let refused = ["cannot be captured"];
    assert_says(outer.capture(|_| Increment::run(IncrementArgs { x: (&mut x).into() })), &refused);
    assert_says(outer.capture(|_| Fill::run(FillArgs::new(1, &mut host))), &refused);
    let future = |_: &Stream| block_on(Fill::run_async(FillArgs::new(1, &mut host)));
    assert_says(outer.capture(future), &refused);
    let lent = &mut x;
    let loan = outer.scope(|scope| outer.capture(|_| scope.lend_raw_mut(lent).map(drop)));
    assert_says(loan, &refused);
    assert_eq!((outer.download(&x)?, host), (vec![10], [10]));
    Ok(())
}

#[test]
fn another_thread_is_kept_off_the_stream_and_the_graphs_memory() -> Result<()> {
    let outer = stream();
    let mut scene = Scene::new(&outer)?;
    let graph = outer.capture(|inner| {
        on_another_thread(|| {
            scene.assert_refused_on(&outer);
            increment(inner, &mut scene.x)?;
            scene.assert_refused_on(&stream());
            let mut made_inside = inner.scratch(1)?;
            assert_says(stream().write(&mut made_inside, &[1]), &["captured"]);
            Ok(())
        })
    })?;
    assert_eq!(outer.download(&scene.x)?, [10; 4]);
    outer.replay(&graph)?;
    assert_eq!(outer.download(&scene.x)?, [11; 4]);
    Ok(())
}

#[test]
fn other_threads_go_on_with_other_streams_and_other_bytes() -> Result<()> {
    let (outer, second) = (stream(), stream());
    let (ones, mut both) = (filled(&outer, 1, 2)?, filled(&outer, 10, 4)?);
    let (front, mut back) = both.as_slice_mut().split_at(2)?;
    let graph = outer.capture(|inner| {
        inner.copy(front, &ones)?;
        on_another_thread(|| {
            VectorAdd::launch(&second, VectorAddArgs::new(&ones, &ones, &mut back))?;
            second.replay(&second.capture(|on| increment(on, &mut back))?)?;
            let mut host = [0];
            Fill::run(FillArgs::new(7, &mut host))?;
            assert_eq!((second.download(&back)?, host), (vec![3; 2], [7]));
            Ok(())
        })
    })?;
    assert_eq!(outer.download(&both)?, [10, 10, 3, 3]);
    outer.replay(&graph)?;
    assert_eq!(outer.download(&both)?, [1, 1, 3, 3]);
    Ok(())
}

#[test]
fn a_nested_capture_suspends_the_one_around_it() -> Result<()> {
    let stream = stream();
    let mut x = filled(&stream, 10, 1)?;
    let graph = stream.capture(|outer| {
        let twice = outer.capture(|inner| {
            assert_says(increment(outer, &mut x), &["captured"]);
            assert_says(on_another_thread(|| increment(outer, &mut x)), &["captured"]);
            (0..2).try_for_each(|_| increment(inner, &mut x))
        })?;
        assert_says(stream.replay(&twice), &["captured"]);
        outer.replay(&twice)?;
        increment(outer, &mut x)
    })?;
    stream.replay(&graph)?;
    assert_eq!(stream.download(&x)?, [13]);
    Ok(())
}

/// Fills its output by a `run` of its own.
struct RunsInside;

impl Launch for RunsInside {
    type Arguments<'a> = SliceMut<'a, u32>;

    fn enqueue(stream: &Stream, y: SliceMut<'_, u32>, _variant: Variant) -> Result<()> {
        Fill::run_on(stream.device(), FillArgs::new(7, y))
    }
}

#[test]
fn a_run_inside_a_run_is_not_undone_by_the_outer_copy() -> Result<()> {
    let mut host = [0];
    RunsInside::run_on(&Device::open("cpu")?, (&mut host).into())?;
    assert_eq!(host, [7]);
    let with_copies = RunsInside::run_on(&Device::open("cpu-checked")?, (&mut [0]).into());
    assert_says(with_copies, &["RunsInside", "only on the stream that `enqueue` is given"]);
    Ok(())
}
