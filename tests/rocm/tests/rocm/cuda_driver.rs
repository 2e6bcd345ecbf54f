//! The CUDA back end on drivers and cards other than the one at hand, over the stand-in.

use tilekit::jit::Module;
use tilekit::prelude::*;

use crate::stand_in::{StandIn, call, on_cuda};

fn pose(driver: &StandIn, version: i32, multiprocessors: i32, in_largest_group: i32) {
    call!(driver, stand_in_pose_as_cuda(version, multiprocessors, in_largest_group) -> ());
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_the_largest_cluster_is_one_that_fits_a_partition_of_a_card() {
    on_cuda(|driver| -> Result<()> {
        for (multiprocessors, in_largest_group, blocks) in [(132, 18, 8), (16, 16, 8), (16, 4, 4)] {
            pose(driver, 13000, multiprocessors, in_largest_group);
            assert_eq!(Device::open("cuda")?.info().max_cluster_blocks, blocks);
        }
        Ok(())
    });
}

/// The bits that the launch's map lacks, of the stand-in's, which has all.
fn cleared_bits(driver: &StandIn, rows: usize, stride: isize) -> Result<Vec<usize>> {
    let device = Device::open("cuda")?;
    let (stream, ptx) = (device.stream()?, b".version 8.0\n.target sm_90\n.entry k() { ret; }");
    // SAFETY: the stand-in runs no kernel.
    let module = unsafe { Module::from_image(&device, "k", ptx) }?;
    let x = stream.zeros::<u32>(1 << 16)?;
    let map = TensorMap::new(x.as_slice().view_strided([rows, 64], [stride, 1])?, [8, 8])?;
    module.function("k")?.launch(&stream, Plan::new(Dim3::x(1), Dim3::x(1)), (map,))?;
    let map = call!(driver, stand_in_launched_map() -> *const [u8; 128]);
    // SAFETY: it points to 128 bytes of a global.
    let map = unsafe { *map };
    Ok((0..1024).filter(|bit| map[bit / 8] >> (bit % 8) & 1 == 0).collect())
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_bit_85_of_a_map_that_spans_under_128_kib_is_cleared_up_to_cuda_13_1() {
    on_cuda(|driver| -> Result<()> {
        pose(driver, 13010, 132, 18);
        assert_eq!(cleared_bits(driver, 511, 64)?, [85]);
        assert_eq!(cleared_bits(driver, 512, 64)?, [0usize; 0]);
        assert_eq!(cleared_bits(driver, 2, 1 << 15)?, [0usize; 0]);
        Ok(())
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_later_drivers_map_is_left_alone() {
    on_cuda(|driver| -> Result<()> {
        pose(driver, 13020, 132, 18);
        cleared_bits(driver, 8, 64).map(|bits| assert_eq!(bits, [0usize; 0]))
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_status_that_no_header_has_is_an_ordinary_error() {
    on_cuda(|driver| -> Result<()> {
        let stream = Device::open("cuda")?.stream()?;
        // Rust may use the numbers just past an enum's last for the variants of one around it.
        for status in [998, 1000, 1001, 70_000, -1] {
            driver.fail(0, status);
            let error = stream.synchronize().unwrap_err();
            assert!(matches!(error, Error::Driver { code, .. } if code == status), "{error}");
        }
        call!(driver, hipGetLastError() -> i32);
        stream.synchronize()
    });
}
