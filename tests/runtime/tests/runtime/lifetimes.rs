//! Queued work keeps its memory, and uses on different streams keep their order.

use runtime_tests::{Relay, RelayArgs};
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

const LEN: usize = 1 << 20;

#[test]
fn a_dropped_buffer_outlives_its_readers() -> Result<()> {
    for readers in 1..=2 {
        let (owner, streams) = (stream(), [stream(), stream()]);
        let ones = filled(&owner, 1, LEN)?;
        let totals: Vec<_> =
            streams[..readers].iter().map(|stream| slow_sum(stream, &ones)).collect();
        drop(ones);
        let sevens = filled(&owner, 7, LEN)?;
        for total in totals {
            assert_eq!(owner.download(&total?)?, [1_048_576]);
        }
        assert_eq!(owner.download(sevens.slice(LEN - 1..)?)?, [7]);
    }
    Ok(())
}

#[test]
fn a_write_waits_for_readers_on_every_stream() -> Result<()> {
    let [first, second, writer] = [(); 3].map(|()| stream());
    let mut x = filled(&first, 1, LEN)?;
    // The writer has read already, and the stream that wrote reads last.
    assert_eq!(writer.download(x.slice(..1)?)?, [1]);
    let totals = [slow_sum(&second, &x)?, slow_sum(&first, &x)?, slow_sum(&first, &x)?];
    Fill::launch(&writer, FillArgs::new(7, &mut x))?;
    for total in &totals {
        assert_eq!(writer.download(total)?, [1_048_576]);
    }
    assert_eq!(first.download(&slow_sum(&second, &x)?)?, [7 * 1_048_576]);
    Ok(())
}

#[test]
fn work_runs_when_its_stream_is_dropped_or_forgotten() -> Result<()> {
    for let_go in [drop, std::mem::forget::<Stream>] {
        let (owner, worker) = (stream(), stream());
        let ones = filled(&owner, 1, LEN)?;
        let total = slow_sum(&worker, &ones)?;
        let_go(worker);
        drop(ones);
        std::mem::forget(filled(&owner, 7, LEN)?);
        assert_eq!(owner.download(&total)?, [1_048_576]);
    }
    Ok(())
}

#[test]
fn halves_of_a_buffer_can_be_written_from_two_threads() -> Result<()> {
    let mut x = filled(&stream(), 0, 2000)?;
    let (front, back) = x.as_slice_mut().split_at(700)?;
    std::thread::scope(|scope| {
        for (mut half, times) in [(front, 100), (back, 150)] {
            scope.spawn(move || {
                let stream = stream();
                (0..times).for_each(|_| increment(&stream, &mut half).unwrap());
            });
        }
    });
    assert_eq!(stream().download(&x)?, [vec![100; 700], vec![150; 1300]].concat());
    Ok(())
}

#[test]
fn a_fresh_thread_can_launch_and_drop() -> Result<()> {
    let stream = stream();
    let mut x = filled(&stream, 1, 100)?;
    let x = std::thread::spawn(move || increment(&stream, &mut x).map(|()| x)).join().unwrap()?;
    assert_eq!(crate::harness::stream().download(&x)?, [2; 100]);
    std::thread::spawn(move || drop(x)).join().unwrap();
    device().synchronize()
}

#[test]
fn device_stream_and_buffer_drop_in_any_order() {
    let body = || {
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let device = Device::best().unwrap();
            let stream = device.stream().unwrap();
            let mut x = filled(&stream, 3, 1000).unwrap();
            assert_eq!(stream.download(&x).unwrap(), [3; 1000]);
            increment(&stream, &mut x).unwrap();
            let mut parts: [Option<Box<dyn Send>>; 3] =
                [Some(Box::new(device)), Some(Box::new(stream)), Some(Box::new(x))];
            order.into_iter().for_each(|part| parts[part] = None);
        }
    };
    in_child_process(|_| (), body);
}

/// Launches overlap on cards that allow it, and each must still see all that the last one wrote.
#[test]
fn a_long_chain_of_dependent_launches_is_exact() -> Result<()> {
    let stream = stream();
    let rounds = if device().info().platform == Platform::Cpu { 10 } else { 10_000 };
    for len in [300, 100_000] {
        let (mut x, mut y) = (stream.scratch(len)?, stream.scratch(len)?);
        Iota::launch(&stream, IotaArgs::new(&mut x))?;
        for _ in 0..rounds {
            Relay::launch(&stream, RelayArgs { from: x.as_slice(), to: y.as_slice_mut() })?;
            Relay::launch(&stream, RelayArgs { from: y.as_slice(), to: x.as_slice_mut() })?;
        }
        assert!(stream.download(&x)?.into_iter().eq(2 * rounds..2 * rounds + len as u32));
    }
    Ok(())
}

#[test]
fn an_event_holds_another_stream_back() -> Result<()> {
    let (first, second) = (stream(), stream());
    let start = first.record()?;
    slow_sum(&first, &filled(&first, 1, LEN)?)?;
    let end = first.record()?;
    second.wait(&end)?;
    second.synchronize()?;
    assert!(end.is_done()?);
    assert!(!end.elapsed_since(&start)?.is_zero());
    assert!(start.elapsed_since(&end)?.is_zero());
    Ok(())
}
