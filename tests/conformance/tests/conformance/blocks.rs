use conformance_tests::Group;

use crate::probe::Probe;

#[test]
fn a_3d_grid_of_3d_blocks() {
    Probe::new(Group::Indices, [3, 2, 4], [5, 6, 7]).check(|out| {
        let (wave, threads) = (out.wave, 5 * 6 * 7);
        out.expect("threadIdx.x", |id| id % 5);
        out.expect("threadIdx.y", |id| id / 5 % 6);
        out.expect("threadIdx.z", |id| id / 30 % 7);
        out.expect("index.z", |id| id / 30 % 7);
        out.expect("blockIdx.x", |id| id / threads % 3);
        out.expect("blockIdx.y", |id| id / threads / 3 % 2);
        out.expect("blockIdx.z", |id| id / threads / 6);
        for (axis, block, grid) in [("x", 5, 3), ("y", 6, 2), ("z", 7, 4)] {
            out.expect(&format!("blockDim.{axis}"), |_| block);
            out.expect(&format!("gridDim.{axis}"), |_| grid);
        }
        out.expect("extent.y", |_| 2);
        out.expect("int(warpSize)", |_| wave);
        out.expect("int(tilekit::wave_size)", |_| wave);
        out.expect("sizeof(tilekit::LaneMask)", |_| wave / 8);
        out.expect("tilekit::lane_id()", |id| id % threads % wave);
        out.expect("__shfl_sync(whole_wave, thread.in_block, 0)", |id| id % threads / wave * wave);
    });
}

#[test]
fn each_block_has_its_own_static_and_dynamic_shared_memory() {
    Probe::line(Group::SharedMemory, 5, 200).check(|out| {
        let mirror = |id: usize| (id / 200 * 200 + 199 - id % 200) as i32;
        out.expect("fixed[mirror]", mirror);
        out.expect("halves[mirror]", |id| f64::from(mirror(id) % 200));
        out.expect("dynamic[mirror]", |id| -mirror(id));
        out.expect("read_under_another_name(mirror)", |id| -mirror(id));
        out.expect("loaded.w", |id| (id / 200 + 3) as f64);
    });
}

#[test]
fn barriers_order_and_count() {
    Probe::line(Group::Barriers, 3, 192).check(|out| {
        let wave = out.wave;
        out.expect("rotated", |id| id / 192 * 192 + (id + 5 * 33) % 192);
        out.expect("__syncthreads_count(self % 3 == 0)", |_| 64);
        out.expect("__syncthreads_count(self)", |_| 191);
        out.expect("__syncthreads_and(self != 70) != 0", |_| false);
        out.expect("__syncthreads_and(self + 1) != 0", |_| true);
        out.expect("__syncthreads_or(self == 70) != 0", |_| true);
        out.expect("__syncthreads_or(self < 0) != 0", |_| false);
        out.expect("ring[self ^ (warpSize - 1)]", |id| id ^ (wave - 1));
    });
}

#[test]
fn a_fence_and_a_flag_pass_data_between_blocks() {
    let probe = Probe::line(Group::Fences, 9, 64);
    let total = |id| probe.inputs[..=id].iter().step_by(64).fold(0u64, |a, &b| a.wrapping_add(b));
    probe.check(|out| out.expect("total", total));
}
