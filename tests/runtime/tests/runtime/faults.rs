//! Kernels that crash, and memory that runs out.

use runtime_tests::{IncrementArgs, Trap};
use tilekit::prelude::*;

use crate::harness::*;

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_trap_names_its_suspects_and_poisons_the_device() {
    in_child_process(
        |_| (),
        || {
            let (stream, other) = (gpu().stream().unwrap(), stream());
            let mut x = filled(&stream, 0, 8).unwrap();
            let graph = stream.capture(|stream| increment(stream, &mut x)).unwrap();
            let pinned = gpu().pinned::<u32>(8).unwrap();
            stream.synchronize().unwrap();
            stream.write_pinned(&mut x, &pinned, ..).unwrap();
            stream.replay(&graph).unwrap();
            Trap::launch(&stream, IncrementArgs { x: x.as_slice_mut() }).unwrap();

            let Err(Error::Fault { kernels, .. }) = stream.synchronize() else {
                panic!("no fault")
            };
            assert_eq!(kernels, ["Increment", "Trap"]);
            assert_says(other.zeros::<u8>(1), &["poisoned", "Trap"]);
            assert_says(increment(&stream, &mut x), &["poisoned", "Trap"]);
            assert_says(futures_lite::future::block_on(other.synchronize_async()), &["poisoned"]);
        },
    );
}

#[test]
fn a_trap_on_the_cpu_is_an_error_and_no_more() -> Result<()> {
    let stream = Device::open("cpu")?.stream()?;
    let mut x = stream.zeros(1)?;
    assert_says(Trap::launch(&stream, IncrementArgs { x: x.as_slice_mut() }), &["Trap"]);
    increment(&stream, &mut x)?;
    assert_eq!(stream.download(&x)?, [1]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_alone_running_out_of_memory_is_an_ordinary_error() -> Result<()> {
    let (stream, most) = (gpu().stream()?, gpu().free_memory()? / 5 * 3);
    let kept = filled(&stream, 5, 4)?;
    let first = stream.scratch::<u8>(most)?;
    assert_says(stream.scratch::<u8>(most), &["cannot allocate", "are free"]);
    assert_eq!(stream.download(&stream.zeros::<u8>(1 << 20)?)?, vec![0; 1 << 20]);

    // Memory that was dropped on one stream is there for another, and goes back on request.
    drop(first);
    drop(gpu().stream()?.scratch::<u8>(most + 1)?);
    gpu().trim()?;
    assert!(gpu().free_memory()? > most);
    assert_eq!(stream.download(&kept)?, [5; 4]);
    Ok(())
}
