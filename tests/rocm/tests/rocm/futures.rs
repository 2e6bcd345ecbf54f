//! Futures, over the stand-in. Its work runs only when something waits for it.

use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use rocm_tests::{Blend, BlendArgs};
use tilekit::prelude::*;

use crate::failures::UNKNOWN_ERROR;
use crate::stand_in::{ROCM_7, StandIn, on, on_each_release};

/// A pooled thread gives back what a dropped future held, in its own time.
fn wait_until_nothing_is_held(hip: &StandIn) {
    let start = Instant::now();
    while hip.handles() != 0 && start.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_download_gives_the_elements_at_its_point_of_the_stream() {
    on_each_release(|_| {
        let stream = Device::open("rocm").unwrap().stream().unwrap();
        let (x, mut y) = (stream.upload(&[1u32, 2]).unwrap(), stream.zeros::<u32>(2).unwrap());
        let downloads = [(); 3].map(|()| {
            Blend::launch(&stream, BlendArgs::new(&x, &mut y)).unwrap();
            stream.download_async(&y)
        });
        drop((x, y, stream));
        let last_first = downloads.into_iter().rev().map(|download| block_on(download).unwrap());
        assert_eq!(last_first.collect::<Vec<_>>(), [[3, 6], [2, 4], [1, 2]]);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_wait_sleeps_on_an_event_and_a_run_copies_out() {
    on(ROCM_7, |hip| {
        let device = Device::open("rocm").unwrap();
        let stream = device.stream().unwrap();
        let _zeros = stream.zeros::<u32>(4).unwrap();
        assert_ne!(hip.pending_steps(), 0);
        block_on(stream.synchronize_async()).unwrap();
        assert_eq!(hip.pending_steps(), 0);
        assert_eq!(hip.calls("hipStreamSynchronize") + hip.calls("hipEventQuery"), 0);

        let mut y = [10u32, 20, 30];
        block_on(Blend::run_async_on(&device, BlendArgs::new(&[1u32, 2], &mut y))).unwrap();
        assert_eq!(y, [11, 22, 30]);
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_failed_wait_comes_out_of_the_future() {
    on(ROCM_7, |hip| {
        let event = Device::open("rocm").unwrap().stream().unwrap().record().unwrap();
        hip.fail(1, UNKNOWN_ERROR);
        let error = block_on(event.synchronize_async()).unwrap_err().to_string();
        assert!(error.contains("hipEventSynchronize"), "{error}");
        block_on(event.synchronize_async()).unwrap();
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_dropped_futures_leak_nothing_and_leave_the_host_alone() {
    on_each_release(|hip| {
        let device = Device::open("rocm").unwrap();
        let stream = device.stream().unwrap();
        let mut y = vec![0u32; 1000];
        for _ in 0..20 {
            drop(stream.download_async(&stream.zeros::<u32>(1000).unwrap()));
            drop(Blend::run_async_on(&device, BlendArgs::new(&[1u32; 1000], &mut y)));
            y.fill(3);
        }
        drop((stream, device));
        wait_until_nothing_is_held(hip);
        assert_eq!(y, [3; 1000]);
    });
}
