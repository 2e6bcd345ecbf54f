use conformance_tests::Group;

use crate::probe::Probe;

#[test]
fn shuffles_read_the_lanes_that_cuda_documents() {
    let probe = Probe::line(Group::Shuffles, 2, 128);
    probe.check(|out| {
        let wave = out.wave;
        let up = |id, by, width| if id % width >= by { id - by } else { id };
        let down = |id, by, width| if id % width + by < width { id + by } else { id };
        out.expect("__shfl_sync(whole_wave, id, 5)", |id| id / wave * wave + 5);
        out.expect("__shfl_sync(whole_wave, id, warpSize - 1 - lane)", |id| id ^ (wave - 1));
        out.expect("__shfl_sync(whole_wave, id, warpSize + 2)", |id| id / wave * wave + 2);
        out.expect("__shfl_sync(whole_wave, id, 11, 8)", |id| id / 8 * 8 + 3);
        out.expect("__shfl_up_sync(whole_wave, id, 3)", |id| up(id, 3, wave));
        out.expect("__shfl_up_sync(whole_wave, id, 3, 16)", |id| up(id, 3, 16));
        out.expect("__shfl_down_sync(whole_wave, id, 3)", |id| down(id, 3, wave));
        out.expect("__shfl_down_sync(whole_wave, id, 3, 16)", |id| down(id, 3, 16));
        out.expect("__shfl_xor_sync(whole_wave, id, warpSize / 2)", |id| id ^ (wave / 2));
        out.expect("__shfl_xor_sync(whole_wave, id, 5, 8)", |id| id ^ 5);
        // A lane may read from an earlier group, but not from a later one.
        out.expect("__shfl_xor_sync(whole_wave, id, 9, 8)", |id| id.min(id ^ 9));
        out.expect("__shfl_xor_sync(whole_wave, wide, 1)", |id| probe.inputs[id ^ 1]);
        out.expect("__shfl_xor_sync(whole_wave, id + 0.1, 1)", |id| (id ^ 1) as f64 + 0.1);
        out.expect("__shfl_xor_sync(whole_wave, id + 0.5f, 1)", |id| (id ^ 1) as f64 + 0.5);
        out.expect("from_above", |id| down(id % wave, 1, wave) as f64);
        out.expect("from_below", |id| up(id % wave, 1, wave) as f64);
        out.expect("sum", |_| wave * (wave + 1) / 2);
    });
}

fn ballot(id: usize, wave: usize, vote: impl Fn(usize) -> bool) -> u64 {
    (0..wave).filter(|lane| vote(id / wave * wave + lane)).map(|lane| 1 << lane).sum()
}

#[test]
fn votes_cover_the_whole_wave_or_the_lanes_named() {
    Probe::line(Group::Votes, 2, 128).check(|out| {
        let wave = out.wave;
        out.expect("thirds", |id| ballot(id, wave, |voter| voter % 3 == 0));
        out.expect("__ballot_sync(whole_wave, 2)", |id| ballot(id, wave, |_| true));
        out.expect("__any_sync(whole_wave, id == 127) != 0", |id| id / wave == 127 / wave);
        out.expect("__any_sync(whole_wave, id < 0) != 0", |_| false);
        out.expect("__all_sync(whole_wave, id != 127) != 0", |id| id / wave != 127 / wave);
        out.expect("__all_sync(whole_wave, id + 1) != 0", |_| true);
        out.expect("__ballot_sync(mine, lane < 8)", |id| 0b0101_0101u64 << (id % 2));
        out.expect("__shfl_xor_sync(mine, id, 2)", |id| id ^ 2);
        out.expect("__all_sync(mine, lane % 2) != 0", |id| id % 2 == 1);
    });
}

#[test]
fn a_block_may_end_inside_a_wave() {
    for threads in [1, 31, 33, 63, 65] {
        Probe::line(Group::PartialWaves, 1, threads as u32).check(|out| {
            let wave = out.wave;
            out.expect("__ballot_sync(whole_wave, 1)", |id| ballot(id, wave, |id| id < threads));
            out.expect("__all_sync(whole_wave, 1) != 0", |_| true);
            out.expect("__shfl_sync(whole_wave, thread.id, 0)", |id| id / wave * wave);
            out.expect("__syncthreads_count(1)", |_| threads);
        });
    }
}
