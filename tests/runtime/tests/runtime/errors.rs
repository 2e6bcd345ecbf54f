//! Each refusal names its cause, and leaves the stream and the memory as they were.

use runtime_tests::*;
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

fn assert_works(stream: &Stream) -> Result<()> {
    assert_eq!(stream.download(&filled(stream, 7, 3)?)?, [7; 3]);
    Ok(())
}

#[test]
fn mismatched_lengths() -> Result<()> {
    let stream = stream();
    let (a, b, mut c) = (filled(&stream, 1, 5)?, filled(&stream, 1, 4)?, filled(&stream, 9, 5)?);
    let add = VectorAdd::launch(&stream, VectorAddArgs::new(&a, &b, &mut c));
    assert_says(add, &["VectorAdd<u32>: `b` has 4 elements and `c` has 5"]);
    let multiply = VectorMul::launch(&stream, VectorMulArgs::new(&b, &a, &mut c));
    assert_says(multiply, &["VectorMul<u32>: `a` has 4 elements and `c` has 5"]);
    assert_says(stream.write(&mut c, &[1, 2]), &["write: `source` has 2", "5"]);
    assert_says(stream.read(&mut [0; 6], &c), &["read: `source` has 5", "6"]);
    assert_says(stream.copy(&mut c, &b), &["copy: `source` is 4 and `destination` is 5"]);
    assert_eq!(stream.download(&c)?, [9; 5]);
    Ok(())
}

#[test]
fn host_data_given_to_launch() -> Result<()> {
    let stream = stream();
    let (a, mut c) = (filled(&stream, 1, 2)?, filled(&stream, 0, 2)?);
    let add = VectorAdd::launch(&stream, VectorAddArgs::new(&a, &[1, 2], &mut c));
    assert_says(add, &["VectorAdd<u32>: `b` is host data", "`run`"]);
    assert_says(
        Fill::launch(&stream, FillArgs::new(1, &mut [0; 0])),
        &["Fill<i32>: `y` is host data"],
    );
    assert_says(stream.copy(&mut c, &[1, 2]), &["`source` is host data"]);
    assert_works(&stream)
}

#[test]
fn another_devices_memory() -> Result<()> {
    let (stream, other) = (stream(), other_device().stream()?);
    let (foreign, mut c) = (filled(&other, 1, 2)?, filled(&stream, 0, 2)?);
    let devices = [&*other.device().to_string(), &*device().to_string()];
    let add = ScalarAdd::launch(&stream, ScalarAddArgs::new(&foreign, 1, &mut c));
    assert_says(add, &["ScalarAdd<u32>: `x` is on", devices[0], devices[1]]);
    assert_says(stream.download(&foreign), &devices);
    assert_says(stream.wait(&other.record()?), &devices);
    assert_says(stream.record()?.elapsed_since(&other.record()?), &devices);
    assert_says(stream.replay(&other.capture(|_| Ok(()))?), &devices);
    assert_says(stream.write_pinned(&mut c, &other.device().pinned(2)?, ..), &devices);
    assert_works(&stream)
}

#[test]
fn too_large_an_allocation() -> Result<()> {
    let stream = stream();
    assert_says(
        stream.zeros::<f32>((1 << 62) + 1),
        &["cannot allocate 18446744073709551620 bytes"],
    );
    let memory = device().info().memory_bytes;
    assert_says(stream.scratch::<u8>(memory + 1), &[&memory.to_string(), &device().info().id]);
    assert_says(device().pinned::<u64>(usize::MAX), &["cannot allocate", "the host"]);
    assert_eq!(stream.zeros::<u8>(1 << 20)?.len(), 1 << 20);
    assert_works(&stream)
}

fn shaped(stream: &Stream, grid: [u32; 3], block: [u32; 3], cluster: u32) -> Result<u32> {
    let mut threads = stream.zeros(1)?;
    Shaped::launch(stream, ShapedArgs { grid, block, cluster, threads: threads.as_slice_mut() })?;
    Ok(stream.download(&threads)?[0])
}

#[test]
fn impossible_geometry() -> Result<()> {
    let (stream, info) = (stream(), device().info());
    let one = [1; 3];
    assert_says(shaped(&stream, one, [1025, 1, 1], 1), &["Shaped: block(1025)", "takes 1024"]);
    assert_says(shaped(&stream, one, [32, 33, 1], 1), &["1056 threads"]);
    assert_says(shaped(&stream, one, [u32::MAX; 3], 1), &["takes 1024"]);
    assert_says(shaped(&stream, one, [8, 0, 1], 1), &["has no threads"]);
    let too_long = info.max_grid.x + 1;
    assert_says(shaped(&stream, [too_long, 1, 1], one, 1), &[&too_long.to_string(), "along x"]);
    assert_says(shaped(&stream, [1, info.max_grid.y + 1, 1], one, 1), &["along y"]);
    assert_says(shaped(&stream, [64, 1, 1], one, 64), &["cluster(64)"]);
    assert_eq!(shaped(&stream, [5, 0, 1], one, 1)?, 0);
    assert_eq!(shaped(&stream, [2, 3, 2], [4, 2, 3], 1)?, 12 * 24);
    Ok(())
}

#[test]
fn amd_limits_bound_grid_times_block() -> Result<()> {
    let stream = Device::open("cpu-checked-wave64")?.stream()?;
    assert_says(shaped(&stream, [1 << 22, 1, 1], [1024, 1, 1], 1), &["4294967296 threads along x"]);
    let grid = stream.device().info().grid_capped(1 << 33, Dim3::x(256));
    assert!(grid.x > 0 && u64::from(grid.x) * 256 < 1 << 32);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_clusters_launch_where_the_card_has_them() -> Result<()> {
    let stream = gpu().stream()?;
    if gpu().info().max_cluster_blocks == 1 {
        assert_says(shaped(&stream, [8, 1, 1], [32, 1, 1], 4), &["cluster(4)"]);
    } else {
        assert_eq!(shaped(&stream, [8, 1, 1], [32, 1, 1], 4)?, 256);
        assert_says(shaped(&stream, [6, 1, 1], [32, 1, 1], 4), &["whole clusters"]);
    }
    Ok(())
}

#[test]
fn sanitized_shared_memory_is_static_plus_dynamic() -> Result<()> {
    let (stream, limit) = (stream(), device().info().max_shared_bytes);
    let launch = |dynamic_bytes| {
        let mut out = stream.zeros(4)?;
        SharedEnds::launch(&stream, SharedEndsArgs { dynamic_bytes, out: out.as_slice_mut() })?;
        stream.download(&out)
    };
    assert_says(launch(limit - 15), &[&(limit + 1).to_string(), &limit.to_string(), "16 static"]);
    assert_says(launch(usize::MAX), &["shared memory"]);
    for bytes in [4, 49_152, limit - 16] {
        assert_eq!(launch(bytes)?, [103, 102, 101, 100]);
    }
    Ok(())
}

#[test]
fn a_type_that_was_not_built() -> Result<()> {
    let stream = stream();
    let (a, mut c) = (stream.zeros::<i16>(1)?, stream.zeros(1)?);
    let add = VectorAdd::launch(&stream, VectorAddArgs::new(&a, &a, &mut c));
    assert_says(add, &["VectorAdd<i16>", "VectorAdd<f32>"]);
    assert_says(Iota::launch(&stream, IotaArgs::new(&mut c)), &["Iota<i16>", "f32"]);
    assert_works(&stream)
}

#[test]
fn no_image_for_the_device() -> Result<()> {
    let (stream, info) = (stream(), device().info());
    let launch = Elsewhere::launch(&stream, IncrementArgs { x: stream.zeros(1)?.as_slice_mut() });
    assert_says(launch, &["Elsewhere: no code for", &info.name, &info.arch]);
    assert_works(&stream)
}
