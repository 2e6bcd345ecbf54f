//! The runtime's ordering and staging, on a device that runs work as late as it may.

use std::sync::Mutex;

use rocm_tests::{Blend, BlendArgs};
use tilekit::prelude::*;

use crate::stand_in::{ROCM_7, on, on_each_release};

fn streams<const N: usize>() -> [Stream; N] {
    let device = Device::open("rocm").unwrap();
    [(); N].map(|()| device.stream().unwrap())
}

fn add(stream: &Stream, x: &Buffer<u32>, y: &mut Buffer<u32>) {
    Blend::launch(stream, BlendArgs::new(x, y)).unwrap();
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_one_stream_needs_no_event_and_no_wait() {
    on(ROCM_7, |hip| {
        let [stream] = streams();
        let x = stream.upload(&[1u32; 8]).unwrap();
        let mut y = stream.zeros::<u32>(8).unwrap();
        (0..100).for_each(|_| add(&stream, &x, &mut y));
        assert!(hip.pending_steps() >= 100);
        assert_eq!(stream.download(&y).unwrap(), [100; 8]);
        assert_eq!(hip.calls("hipEventRecord") + hip.calls("hipStreamWaitEvent"), 0);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_write_or_a_drop_waits_for_the_readers_on_other_streams() {
    on_each_release(|_| {
        for dropped in [false, true] {
            let [writer, first, second] = streams();
            let (ones, mut x) = (writer.upload(&[1u32; 8]).unwrap(), writer.zeros(8).unwrap());
            add(&writer, &ones, &mut x);
            let mut sums = [&first, &second].map(|reader| reader.zeros::<u32>(8).unwrap());
            add(&first, &x, &mut sums[0]);
            add(&second, &x, &mut sums[1]);
            drop((first, second));
            if dropped {
                drop(x);
            } else {
                writer.write(&mut x, &[7u32; 8]).unwrap();
            }
            writer.synchronize().unwrap();
            assert_eq!(sums.map(|sum| writer.download(&sum).unwrap()), [[1; 8]; 2]);
        }
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_pinned_memory_is_neither_changed_nor_freed_under_a_copy() {
    on(ROCM_7, |hip| {
        let [up, down] = streams();
        let [mut source, mut target] = [(); 2].map(|()| up.device().pinned::<u32>(4).unwrap());
        let mut buffer = up.zeros::<u32>(8).unwrap();
        source.as_mut_slice().unwrap().fill(1);
        up.write_pinned(buffer.slice_mut(..4).unwrap(), &source, ..).unwrap();
        assert_ne!(hip.pending_steps(), 0);
        source.as_mut_slice().unwrap().fill(2);
        up.write_pinned(buffer.slice_mut(4..).unwrap(), &source, ..).unwrap();
        drop(source);
        down.read_pinned(&mut target, .., buffer.slice(2..6).unwrap()).unwrap();
        drop(buffer);
        assert_eq!(target.as_slice().unwrap(), [1, 1, 2, 2]);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_run_copies_in_and_out_and_keeps_what_the_kernel_skips() {
    on(ROCM_7, |hip| {
        let device = Device::open("rocm").unwrap();
        // The second is large enough to go through pinned memory, and ends inside a chunk.
        for (len, staged) in [(1000, false), ((5 << 20) + 77, true)] {
            let x: Vec<u32> = (0..len).collect();
            let mut y: Vec<u32> = (0..len + 3).map(|i| 2 * i).collect();
            Blend::run_on(&device, BlendArgs::new(&x, &mut y)).unwrap();
            assert!(y.into_iter().eq((0..len + 3).map(|i| if i < len { 3 * i } else { 2 * i })));
            assert_eq!(hip.calls("hipHostMalloc") != 0, staged);
        }
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_threads_share_drop_and_replace_buffers_across_streams() {
    on_each_release(|_| {
        let streams = streams::<4>();
        let shared =
            [1u32, 2, 3, 4, 5].map(|n| Mutex::new((streams[0].upload(&[n; 16]).unwrap(), n)));
        let work = |stream: &Stream, mut seed: u32| {
            for _ in 0..500 {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                let (low, high) = ((seed >> 8) as usize % 2, 2 + (seed >> 12) as usize % 3);
                let mut pair = [low, high].map(|index| shared[index].lock().unwrap());
                pair.rotate_left((seed >> 20) as usize % 2);
                let [source, target] = &mut pair;
                let ((x, x_value), (y, y_value)) = (&**source, &mut **target);
                match seed >> 29 {
                    0 => (*y, *y_value) = (stream.zeros(16).unwrap(), 0),
                    1 => assert_eq!(stream.download(x).unwrap(), [*x_value; 16]),
                    2 => *y_value = stream.copy(y, x).map(|()| *x_value).unwrap(),
                    _ => {
                        Blend::launch(stream, BlendArgs { offset: 1, ..BlendArgs::new(x, y) })
                            .unwrap();
                        *y_value = y_value.wrapping_add(*x_value).wrapping_add(1);
                    }
                }
            }
        };
        std::thread::scope(|scope| {
            for (stream, seed) in streams.iter().zip(1..) {
                scope.spawn(move || work(stream, seed));
            }
        });
    });
}
