//! cudarc's streams and slices, over the stand-in as NVIDIA's driver. It runs copies, not kernels.

use std::error::Error;
use std::sync::Arc;

use tilekit::interop::cudarc::driver::sys::CUresult;
use tilekit::interop::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DriverError, result};
use tilekit::prelude::*;

use crate::stand_in::on_cuda;

type Outcome = Result<(), Box<dyn Error>>;

/// Queues a write of `value` that the host does not wait for.
fn queued(stream: &Arc<CudaStream>, value: u32) -> CudaSlice<u32> {
    stream.clone_dtod(&stream.clone_htod(&[value; 8]).unwrap()).unwrap()
}

fn unwritten(stream: &Arc<CudaStream>) -> CudaSlice<u32> {
    // SAFETY: the tests write it before they read it.
    unsafe { stream.alloc(8) }.unwrap()
}

/// cudarc tracks the uses of a slice in the last of these alone.
fn each_kind_of_stream() -> [Arc<CudaStream>; 3] {
    let context = || CudaContext::new(0).unwrap();
    [context().default_stream(), context().per_thread_stream(), context().new_stream().unwrap()]
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_on_cudarcs_stream_nothing_is_copied_or_waited_for() {
    on_cuda(|driver| -> Outcome {
        let theirs = CudaContext::new(0)?.default_stream();
        let (x, mut y) = (queued(&theirs, 7), theirs.alloc_zeros::<u32>(8)?);
        let ours = Stream::from_cudarc(&theirs)?;
        assert!(Arc::ptr_eq(&ours.to_cudarc(theirs.context())?, &theirs));
        let calls = || {
            ["hipMemcpyAsync", "hipEventRecord", "hipStreamSynchronize"].map(|it| driver.calls(it))
        };
        let [copies, records, waits] = calls();
        let (part, mut place) = (x.slice(..3), y.slice_mut(5..));
        ours.scope(|scope| {
            ours.copy(scope.borrow_cudarc_mut(&mut place)?, scope.borrow_cudarc(&part)?)
        })?;
        assert_eq!(calls(), [copies + 1, records, waits]);
        assert_eq!(theirs.clone_dtoh(&y)?, [0, 0, 0, 0, 0, 7, 7, 7]);
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_borrowed_slice_keeps_its_order_whichever_streams_meet() {
    on_cuda(|_| -> Outcome {
        let device = Device::open("cuda")?;
        let [default, _, created] = each_kind_of_stream();
        // SAFETY: the default stream always exists.
        let raw = unsafe { Stream::from_raw(&device, std::ptr::null_mut()) }?;
        let borrowers =
            [device.stream()?, Stream::from_cudarc(&default)?, Stream::from_cudarc(&created)?, raw];
        let elsewhere = device.stream()?;
        for (home, borrower) in
            each_kind_of_stream().iter().flat_map(|home| borrowers.iter().map(move |it| (home, it)))
        {
            for worker in [borrower, &elsewhere] {
                let (mut x, mut y) = (queued(home, 7), unwritten(home));
                borrower.scope(|scope| {
                    worker.copy(scope.borrow_cudarc_mut(&mut y)?, scope.borrow_cudarc(&x)?)
                })?;
                // cudarc remembers only the last read.
                let _later_read = home.clone_dtod(&x)?;
                home.memset_zeros(&mut x)?;
                drop(x);
                assert_eq!(home.clone_dtoh(&y)?, [7; 8]);
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_cudarcs_other_streams_follow_a_borrow_from_a_context_that_tracks_nothing() {
    on_cuda(|_| -> Outcome {
        let ours = Stream::from_cudarc(&CudaContext::new(0)?.default_stream())?;
        let context = CudaContext::new(0)?;
        let (home, reader) = (context.new_stream()?, context.new_stream()?);
        let (sevens, mut y) = (ours.upload(&[7u32; 8])?, home.alloc_zeros::<u32>(8)?);
        ours.scope(|scope| ours.copy(scope.borrow_cudarc_mut(&mut y)?, &sevens))?;
        assert_eq!(reader.clone_dtoh(&y)?, [7; 8]);
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_borrow_does_not_make_cudarc_forget_a_read_on_another_stream() {
    on_cuda(|_| -> Outcome {
        let context = CudaContext::new(0)?;
        let (home, reader) = (context.new_stream()?, context.new_stream()?);
        let x = queued(&home, 7);
        let y = reader.clone_dtod(&x)?;
        Stream::from_cudarc(&home)?.scope(|scope| scope.borrow_cudarc(&x).map(drop))?;
        drop(x);
        assert_eq!(reader.clone_dtoh(&y)?, [7; 8]);
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_lent_stream_keeps_the_order_of_the_contexts_own_slices() {
    on_cuda(|_| -> Outcome {
        let ours = Device::open("cuda")?.stream()?;
        for home in each_kind_of_stream() {
            let earlier = queued(&home, 7);
            let lent = ours.to_cudarc(home.context())?;
            for x in [earlier, queued(&home, 7)] {
                let y = lent.clone_dtod(&x)?;
                drop(x);
                assert_eq!(home.clone_dtoh(&y)?, [7; 8]);
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_streams_that_cudarc_has_dropped_are_used_again() {
    on_cuda(|driver| -> Outcome {
        let device = Device::open("cuda")?;
        let mut handles = Vec::new();
        for _ in 0..8 {
            let ours = device.stream()?;
            let lent = ours.to_cudarc(&CudaContext::new(0)?)?;
            drop((ours, lent));
            handles.push(driver.handles());
        }
        assert_eq!(handles[2], handles[7]);
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_crash_that_cudarc_meets_first_poisons_the_device() {
    on_cuda(|_| -> Outcome {
        let theirs = CudaContext::new(0)?.default_stream();
        let (x, ours) = (queued(&theirs, 7), Stream::from_cudarc(&theirs)?);
        theirs.context().record_err::<()>(Err(DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS)));
        let outcome = ours.scope(|scope| scope.borrow_cudarc(&x).map(drop));
        assert!(matches!(outcome, Err(tilekit::Error::Fault { .. })), "{outcome:?}");
        assert!(matches!(ours.synchronize(), Err(tilekit::Error::Poisoned { .. })));
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_thread_with_no_context_is_not_left_on_the_second_card() {
    on_cuda(|_| -> Outcome {
        drop(Device::open("cuda:1")?.stream()?.upload(&[7u32])?);
        assert_eq!(result::ctx::get_current()?, None);
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_lent_buffer_keeps_its_order_on_each_of_cudarcs_streams() {
    on_cuda(|_| -> Outcome {
        let device = Device::open("cuda")?;
        let (lender, other) = (device.stream()?, device.stream()?);
        let lent = lender.to_cudarc(&CudaContext::new(0)?)?;
        for worker in each_kind_of_stream().into_iter().chain([lent]) {
            let sevens = other.upload(&[7u32; 8])?;
            let (mut x, mut y) = (other.scratch::<u32>(8)?, other.zeros::<u32>(8)?);
            other.copy(&mut x, &sevens)?;
            lender.scope(|scope| -> Outcome {
                Ok(worker.memcpy_dtod(
                    &scope.lend_cudarc(&worker, x.slice(..2)?)?,
                    &mut scope.lend_cudarc_mut(&worker, y.slice_mut(6..)?)?,
                )?)
            })?;
            drop(x);
            assert_eq!(other.download(&y)?, [0, 0, 0, 0, 0, 0, 7, 7]);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_either_library_may_drop_a_shared_stream_first() {
    on_cuda(|_| -> Outcome {
        let twin = Device::open("cuda:1")?.stream()?.to_cudarc(&CudaContext::new(1)?)?;
        assert_ne!(Device::open("cuda:1")?.stream()?.as_raw()?, twin.cu_stream().cast());
        assert_eq!(twin.clone_dtoh(&queued(&twin, 7))?, [7; 8]);

        let adopted = Stream::from_cudarc(&CudaContext::new(0)?.new_stream()?)?;
        let (sevens, mut copy) = (adopted.upload(&[7u32; 8])?, adopted.zeros(8)?);
        adopted.copy(&mut copy, &sevens)?;
        drop((adopted, sevens));
        assert_eq!(copy.device().stream()?.download(&copy)?, [7u32; 8]);
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_what_cannot_be_shared_is_refused_by_name() {
    on_cuda(|_| -> Outcome {
        let says = |outcome: Result<()>, part| {
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(part), "{message}");
        };
        let [default, per_thread, _] = each_kind_of_stream();
        says(Stream::from_cudarc(&per_thread).map(drop), "from_cudarc: `stream` is the per-thread");

        let (ours, far) =
            (Stream::from_cudarc(&default)?, queued(&CudaContext::new(1)?.default_stream(), 7));
        says(
            ours.scope(|scope| scope.borrow_cudarc(&far).map(drop)),
            "`slice` is on cuda:1, but the stream is on cuda:0 (Stand-in 0)",
        );
        says(
            ours.scope(|scope| scope.lend_cudarc(&default, &[1u32]).map(drop)),
            "`slice` is host data",
        );

        // SAFETY: the default stream always exists.
        let raw = unsafe { Stream::from_raw(ours.device(), std::ptr::null_mut()) }?;
        says(
            raw.to_cudarc(default.context()).map(drop),
            "to_cudarc: the stream is from `from_raw`",
        );
        let on_cpu = Device::open("cpu")?.stream()?;
        says(
            on_cpu.to_cudarc(default.context()).map(drop),
            "is on cuda:0, but the stream is on cpu",
        );
        Ok(())
    });
}
