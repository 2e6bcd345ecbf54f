//! Waiting as a future.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_lite::future::{block_on, poll_fn, poll_once};
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

#[test]
fn a_wait_is_woken_and_not_polled_in_a_loop() -> Result<()> {
    let stream = stream();
    let ones = filled(&stream, 1, 1000)?;
    for wait in
        [Stream::synchronize_async, |stream: &Stream| stream.record().unwrap().synchronize_async()]
    {
        let total = slow_sum(&stream, &ones)?;
        let summed = stream.record()?;
        let (polls, mut future) = (AtomicUsize::new(0), pin!(wait(&stream)));
        block_on(poll_fn(|cx| {
            polls.fetch_add(1, Ordering::Relaxed);
            future.as_mut().poll(cx)
        }))?;
        assert!(summed.is_done()? && polls.into_inner() <= 2);
        assert_eq!(stream.download(&total)?, [1000]);
    }
    Ok(())
}

#[test]
fn a_download_gives_the_elements_at_its_point_of_the_stream() -> Result<()> {
    let stream = stream();
    let mut total = slow_sum(&stream, &filled(&stream, 1, 1000)?)?;
    let before = stream.download_async(&total);
    increment(&stream, &mut total)?;
    let after = stream.download_async(&total);
    drop((total, stream));
    assert_eq!(block_on(after)?, [1001]);
    assert_eq!(std::thread::spawn(|| block_on(before)).join().unwrap()?, [1000]);
    Ok(())
}

#[test]
fn a_run_can_be_awaited_in_a_task_that_moves_between_threads() -> Result<()> {
    let task = async {
        let (a, mut c) = (vec![1.5f32; 1000], vec![0.0; 1000]);
        VectorAdd::run_async(VectorAddArgs::new(&a, &a, &mut c)).await?;
        Ok::<_, Error>(c)
    };
    assert_eq!(std::thread::spawn(|| block_on(task)).join().unwrap()?, [3.0; 1000]);
    Ok(())
}

#[test]
fn errors_come_out_of_the_future() {
    let run = block_on(VectorAdd::run_async(VectorAddArgs::new(&[1], &[1, 2], &mut [0])));
    assert_says(run, &["`b` has 2 elements"]);
    assert_says(block_on(stream().download_async(&[1, 2])), &["download_async", "host data"]);
}

#[test]
fn dropped_and_forgotten_futures_touch_nothing_afterwards() -> Result<()> {
    let stream = stream();
    for forget in [false, true] {
        let total = slow_sum(&stream, &filled(&stream, 1, 1000)?)?;
        let mut host = vec![0u32; 100_000];
        let mut download = stream.download_async(&total);
        block_on(poll_once(&mut download));
        let futures = (download, Fill::run_async_on(device(), FillArgs::new(7, &mut host)));
        if forget {
            std::mem::forget(futures)
        } else {
            drop(futures)
        }
        host.fill(3);
        device().synchronize()?;
        assert!(host.iter().all(|&value| value == 3));
        assert_eq!(stream.download(&total)?, [1000]);
    }
    Ok(())
}

/// A CPU device needs no thread, so only a card may give the error.
#[track_caller]
fn assert_gives<T: PartialEq + std::fmt::Debug>(outcome: Result<T>, expected: T, cause: &str) {
    match outcome {
        Err(_) if device().info().platform != Platform::Cpu => assert_says(outcome, &[cause]),
        _ => assert_eq!(outcome, Ok(expected)),
    }
}

#[test]
fn futures_and_large_copies_end_when_no_thread_can_start() {
    let no_threads = |child: &mut std::process::Command| {
        child.arg("--test-threads=1").env("RUST_MIN_STACK", (1u64 << 60).to_string());
    };
    in_child_process(no_threads, || {
        assert!(std::thread::Builder::new().spawn(|| ()).is_err());
        // SAFETY: it only sets a timer, which ends the process if a future hangs.
        unsafe { libc::alarm(120) };
        let (stream, large) = (stream(), vec![3u8; 16 << 20]);
        assert!(stream.download(&stream.upload(&large).unwrap()).unwrap() == large);
        let (x, mut host) = (stream.upload(&[1, 2]).unwrap(), [0]);
        assert_gives(block_on(stream.synchronize_async()), (), "no thread can start");
        assert_gives(block_on(stream.download_async(&x)), vec![1, 2], "no thread can start");
        let run = block_on(Fill::run_async(FillArgs::new(7, &mut host)));
        assert_gives(run.map(|()| host), [7], "no thread can start");
    });
}

#[test]
fn futures_end_after_fork() {
    let body = || {
        let stream = stream();
        let total = slow_sum(&stream, &filled(&stream, 1, 10).unwrap()).unwrap();
        block_on(stream.synchronize_async()).unwrap();
        let _busy = slow_sum(&stream, &total).unwrap();
        let (event, from_before) = (stream.record().unwrap(), stream.synchronize_async());
        // SAFETY: this process runs no other test, and the child ends without returning.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(120);
                assert_gives(block_on(from_before), (), "`fork`");
                assert_gives(block_on(event.synchronize_async()), (), "`fork`");
                assert_gives(block_on(stream.download_async(&total)), vec![10], "");
                libc::_exit(0);
            }
            let mut status = -1;
            assert_eq!((libc::waitpid(child, &raw mut status, 0), status), (child, 0));
        }
    };
    in_child_process(|_| (), body);
}
