//! A caller's own HIP streams and memory, on a device that runs work as late as it may.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use rocm_tests::{Blend, BlendArgs};
use tilekit::interop::dlpack::{self, Abi, Managed, Tensor};
use tilekit::prelude::*;

use crate::stand_in::{ROCM_7, StandIn, call, on, on_each_release};

const LEN: usize = 8;
const BYTES: usize = 4 * LEN;

pub fn create_stream(hip: &StandIn) -> *mut c_void {
    let mut handle = ptr::null_mut();
    assert_eq!(call!(hip, hipStreamCreateWithFlags(&raw mut handle, 1u32) -> i32), 0);
    handle
}

pub fn adopt(device: &Device, handle: *mut c_void) -> Stream {
    // SAFETY: each test destroys its handles after it has dropped what it made of them.
    unsafe { Stream::from_raw(device, handle) }.unwrap()
}

pub fn destroy(hip: &StandIn, handle: *mut c_void) {
    assert_eq!(call!(hip, hipStreamDestroy(handle) -> i32), 0);
}

fn memset(hip: &StandIn, memory: *mut u32, byte: i32, handle: *mut c_void) {
    assert_eq!(call!(hip, hipMemsetAsync(memory, byte, BYTES, handle) -> i32), 0);
}

fn add<'a>(stream: &Stream, x: impl Into<Slice<'a, u32>>, y: impl Into<SliceMut<'a, u32>>) {
    Blend::launch(stream, BlendArgs::new(x, y)).unwrap();
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_an_op_runs_on_the_callers_stream_and_memory_with_no_copy_event_or_wait() {
    on(ROCM_7, |hip| {
        let (device, handle) = (Device::open("rocm").unwrap(), create_stream(hip));
        let [x, y] = [1, 2].map(|byte| {
            let mut memory = ptr::null_mut::<u32>();
            call!(hip, hipMalloc(&raw mut memory, BYTES) -> i32);
            memset(hip, memory, byte, handle);
            memory
        });
        let stream = adopt(&device, handle);
        assert_eq!(stream.as_raw(), Ok(handle));
        let launched = stream.scope(|scope| {
            // SAFETY: both were written on this stream, and are freed after it has run.
            let (x, y) = unsafe { (scope.borrow_raw(x, LEN)?, scope.borrow_raw_mut(y, LEN)?) };
            Blend::launch(&stream, BlendArgs::new(x, y))
        });
        launched.unwrap();
        for function in ["hipMemcpyAsync", "hipEventRecord", "hipStreamSynchronize"] {
            assert_eq!(hip.calls(function), 0, "{function}");
        }
        call!(hip, hipStreamSynchronize(handle) -> i32);
        // SAFETY: the stand-in's device memory is the host's.
        assert_eq!(unsafe { y.cast::<[u32; LEN]>().read() }, [0x0303_0303; LEN]);
        drop(stream);
        destroy(hip, handle);
        assert_eq!([x, y].map(|memory| call!(hip, hipFree(memory) -> i32)), [0; 2]);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_buffers_graphs_and_kernels_outlive_a_stream_that_the_caller_destroys() {
    on_each_release(|hip| {
        let device = Device::open("rocm").unwrap();
        let own = device.stream().unwrap();
        let (ones, mut sum) = (own.upload(&[1u32; LEN]).unwrap(), own.zeros(LEN).unwrap());
        let graph = own.capture(|on| Blend::launch(on, BlendArgs::new(&ones, &mut sum))).unwrap();
        let (mut made_there, mut handles) = (Vec::new(), Vec::new());
        for _ in 0..20 {
            let handle = create_stream(hip);
            let adopted = adopt(&device, handle);
            adopted.replay(&graph).unwrap();
            let mut buffer = adopted.zeros::<u32>(LEN).unwrap();
            add(&adopted, &sum, &mut buffer);
            made_there.push(buffer);
            let waits = hip.calls("hipStreamSynchronize");
            drop(adopted);
            assert_eq!(hip.calls("hipStreamSynchronize"), waits);
            destroy(hip, handle);
            handles.push(hip.handles());
        }
        assert_eq!(handles[2], handles[19]);
        let last = made_there.pop().unwrap();
        drop((made_there, graph, ones, sum));
        assert_eq!(own.download(&last).unwrap(), [20; LEN]);
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_events_futures_and_pinned_memory_outlive_a_stream_that_the_caller_destroys() {
    on_each_release(|hip| {
        let (device, handle) = (Device::open("rocm").unwrap(), create_stream(hip));
        let (own, adopted) = (device.stream().unwrap(), adopt(&device, handle));
        let start = adopted.record().unwrap();
        // It is large enough to go through the staging area, which keeps its events.
        let large = vec![7u8; 9 << 20];
        let (x, staged) = (adopted.upload(&[3u32; LEN]).unwrap(), adopted.upload(&large).unwrap());
        let mut pinned = device.pinned::<u32>(LEN).unwrap();
        adopted.read_pinned(&mut pinned, .., &x).unwrap();
        let (download, end) = (adopted.download_async(&x), adopted.record().unwrap());
        drop(adopted);
        destroy(hip, handle);

        own.wait(&end).unwrap();
        end.is_done().unwrap();
        end.elapsed_since(&start).unwrap();
        assert_eq!(pinned.as_slice().unwrap(), [3; LEN]);
        assert_eq!(futures_lite::future::block_on(download).unwrap(), [3; LEN]);
        assert!(own.download(&staged).unwrap() == large);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_the_end_of_a_scope_follows_other_streams_even_in_a_panic() {
    on(ROCM_7, |hip| {
        let (device, handle) = (Device::open("rocm").unwrap(), create_stream(hip));
        let (adopted, other) = (adopt(&device, handle), device.stream().unwrap());
        let (mut sum, mut memory) = (other.zeros::<u32>(LEN).unwrap(), ptr::null_mut::<u32>());
        call!(hip, hipMalloc(&raw mut memory, BYTES) -> i32);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            adopted.scope(|scope| -> Result<()> {
                for byte in [1, 2] {
                    // The borrow before this one is over once the stream follows its reader.
                    adopted.wait(&other.record()?)?;
                    memset(hip, memory, byte, handle);
                    // SAFETY: it is written and freed in this stream's order.
                    add(&other, unsafe { scope.borrow_raw(memory, LEN) }?, &mut sum);
                }
                std::panic::resume_unwind(Box::new("on purpose"))
            })
        }));
        assert!(outcome.is_err());
        memset(hip, memory, 9, handle);
        assert_eq!(other.download(&sum).unwrap(), [0x0303_0303; LEN]);
        drop(adopted);
        destroy(hip, handle);
        call!(hip, hipFree(memory) -> i32);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_lent_buffer_is_ordered_before_and_after_the_callers_work() {
    on_each_release(|hip| {
        let device = Device::open("rocm").unwrap();
        let [lender, other] = [(); 2].map(|()| device.stream().unwrap());
        let (mut x, mut sum) = (other.upload(&[1u32; LEN]).unwrap(), other.zeros(LEN).unwrap());
        add(&other, &x, &mut sum);
        let lent = lender.scope(|scope| -> Result<()> {
            memset(hip, scope.lend_raw_mut(&mut x)?, 2, lender.as_raw()?);
            Ok(())
        });
        lent.unwrap();
        add(&other, &x, &mut sum);
        assert_eq!(other.download(&sum).unwrap(), [0x0202_0203; LEN]);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_tensor_goes_back_only_after_the_work_that_uses_it() {
    on(ROCM_7, |hip| {
        let device = Device::open("rocm").unwrap();
        assert_eq!(dlpack::device_code(&device), (10, 0));
        let [producer, other] = [(); 2].map(|()| device.stream().unwrap());
        let mut sum = other.zeros::<u32>(LEN).unwrap();
        let mut used_elsewhere = || -> Tensor {
            let ones = other.upload(&[1u32; LEN]).unwrap();
            let managed = Managed::export(&producer, ones, [LEN], Abi::Versioned).unwrap();
            // SAFETY: it is ready on this stream.
            let tensor = unsafe { managed.import(&producer, "x") }.unwrap();
            add(&other, tensor.view().unwrap().to_slice().unwrap(), &mut sum);
            tensor
        };
        let waits = || hip.calls("hipStreamSynchronize");

        let (tensor, before) = (used_elsewhere(), waits());
        // SAFETY: the producer frees it in this stream's order.
        unsafe { tensor.release_on(&producer) }.unwrap();
        assert_eq!(waits(), before);
        let (tensor, before) = (used_elsewhere(), waits());
        drop(tensor);
        assert_eq!(waits(), before + 1);
        assert_eq!(other.download(&sum).unwrap(), [2; LEN]);
    });
}
