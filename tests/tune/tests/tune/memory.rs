//! Extreme layouts, and a host that is full.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tilekit::prelude::*;
use tilekit::tune::Tuner;
use tune_tests::*;

use crate::{quick, stream};

struct CopyView;

impl Launch for CopyView {
    type Arguments<'a> = (View<'a, f64>, ViewMut<'a, f64>);

    fn enqueue(stream: &Stream, (x, y): Self::Arguments<'_>, _variant: Variant) -> Result<()> {
        stream.copy(y, x)
    }
}

#[test]
fn an_axis_that_takes_no_step_may_have_any_stride() -> Result<()> {
    let (stream, tuner) = (stream(), quick(Tuner::in_memory()));
    let x = stream.upload(&[1.0, 2.0, 3.0, 4.0])?;
    for (shape, strides, expected) in [
        ([1, 4], [isize::MAX, 1], [1.0, 2.0, 3.0, 4.0]),
        ([2, 1], [-2, -isize::MAX], [1.0, 0.0, 3.0, 0.0]),
        ([0, 2], [isize::MAX, isize::MAX], [0.0; 4]),
        ([0, isize::MAX as usize], [0, 1], [0.0; 4]),
    ] {
        let mut y = stream.zeros(4)?;
        let output = y.as_slice_mut().view_strided_mut(shape, strides)?;
        let args = (x.as_slice().view_strided(shape, strides)?, output);
        tuner.tune::<CopyView>(&stream, &args)?;
        tuner.launch::<CopyView>(&stream, args)?;
        assert_eq!(stream.download(&y)?, expected);
    }
    Ok(())
}

thread_local! {
    static LARGEST_BLOCK: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Limited;

// SAFETY: it is the system's allocator, but for failing more often.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_BLOCK.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Limited = Limited;

#[test]
fn a_full_host_is_an_error() -> Result<()> {
    let (stream, tuner) = (Device::open("cpu")?.stream()?, quick(Tuner::in_memory()));
    let mut y = stream.zeros::<f32>(1 << 18)?;
    Sevens::launch(&stream, y.as_slice_mut())?;
    // An output takes 1 MiB, and comparing two of them 2 MiB.
    for limit in [3 << 19, 1 << 19] {
        LARGEST_BLOCK.set(limit);
        let outcome = tuner.tune::<Sevens>(&stream, &y.as_slice_mut());
        LARGEST_BLOCK.set(usize::MAX);
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
    }
    Ok(())
}
