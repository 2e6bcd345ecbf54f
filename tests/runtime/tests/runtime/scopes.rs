//! Memory that passes between libraries in a scope.

use std::error::Error;

use tilekit::interop::cudarc::driver::CudaContext;
use tilekit::prelude::*;

use crate::harness::{assert_says, device, filled, in_child_process, increment, slow_sum, stream};

#[test]
fn a_lent_pointer_can_be_borrowed_back_but_not_captured() {
    let stream = stream();
    let mut x = filled(&stream, 1, 6).unwrap();
    let outcome = stream.scope(|scope| -> Result<()> {
        let pointer = scope.lend_raw_mut(x.slice_mut(2..)?)?;
        // SAFETY: these elements are lent for the scope, on its stream.
        let mut part = unsafe { scope.borrow_raw_mut(pointer, 3) }?;
        assert_says(stream.capture(|on| increment(on, &mut part)), &["`x` is borrowed", "graph"]);
        increment(&device().stream()?, part)
    });
    outcome.unwrap();
    assert_eq!(stream.download(&x).unwrap(), [1, 1, 2, 2, 2, 1]);
    assert_says(stream.capture(|on| on.scope(|_| Ok(()))), &["scope: it cannot be captured"]);
}

#[test]
fn a_bad_pointer_is_refused() {
    let stream = stream();
    let borrow = |address, len| {
        stream.scope(|scope| {
            // SAFETY: each is refused or empty, so none is used.
            unsafe { scope.borrow_raw(address as *const u32, len) }.map(|it| it.len())
        })
    };
    assert_eq!(borrow(0usize, 0), Ok(0));
    assert_says(borrow(0, 1), &["`pointer` has elements, but a null address"]);
    assert_says(borrow(6, 1), &["0x6", "aligned to 4 bytes"]);
    assert_says(borrow(8, usize::MAX), &["outside the address space"]);
}

#[test]
fn the_checker_takes_what_was_lent_as_written() {
    let stream = Device::open("cpu-checked").unwrap().stream().unwrap();
    let mut x = stream.scratch::<u32>(2).unwrap();
    // SAFETY: a CPU device's memory is the host's, and this is lent.
    let write = |pointer: *mut u32| unsafe { pointer.write(5) };
    stream.scope(|scope| scope.lend_raw_mut(x.slice_mut(..1)?).map(write)).unwrap();
    increment(&stream, x.slice_mut(..1).unwrap()).unwrap();
    assert_eq!(stream.download(x.slice(..1).unwrap()).unwrap(), [6]);
    assert!(increment(&stream, &mut x).is_err());
    assert_says(stream.as_raw(), &["as_raw: cpu-checked", "no handles"]);
}

/// cudarc's first stream waits for the whole context, which would ruin another test's capture.
#[test]
#[ignore = "needs an NVIDIA card"]
fn gpu_cuda_cudarc_and_tilekit_wait_for_each_others_slow_work() {
    in_child_process(|_| {}, || exchange_with_cudarc().unwrap());
}

fn exchange_with_cudarc() -> Result<(), Box<dyn Error>> {
    let (slow, own) = (stream(), stream());
    let context = || CudaContext::new(tilekit::interop::dlpack::device_code(device()).1 as usize);
    for theirs in [context()?.default_stream(), context()?.new_stream()?] {
        for ours in [&Stream::from_cudarc(&theirs)?, &own] {
            let total = slow_sum(&slow, &filled(&slow, 1, 1000)?)?;
            let mut slice = theirs.clone_htod(&[7u32])?;
            ours.scope(|scope| {
                let mut slice = scope.borrow_cudarc_mut(&mut slice)?;
                ours.copy(&mut slice, &total)?;
                increment(ours, slice)
            })?;
            assert_eq!(theirs.clone_dtoh(&slice)?, [1001]);

            let total = slow_sum(&slow, &filled(&slow, 2, 1000)?)?;
            let mut copy = slow.zeros::<u32>(1)?;
            ours.scope(|scope| -> Result<(), Box<dyn Error>> {
                let total = scope.lend_cudarc(&theirs, &total)?;
                Ok(theirs.memcpy_dtod(&total, &mut scope.lend_cudarc_mut(&theirs, &mut copy)?)?)
            })?;
            drop(total);
            assert_eq!(slow.download(&copy)?, [2000]);

            let (lent, mut slice) = (ours.to_cudarc(theirs.context())?, theirs.alloc_zeros(1)?);
            let total = slow_sum(&slow, &filled(&slow, 3, 1000)?)?;
            ours.scope(|scope| -> Result<(), Box<dyn Error>> {
                Ok(lent.memcpy_dtod(&scope.lend_cudarc(&lent, &total)?, &mut slice)?)
            })?;
            assert_eq!(theirs.clone_dtoh(&slice)?, [3000]);
        }
    }
    Ok(())
}
