use std::ops::Range;

use conformance_tests::Group;

use crate::probe::Probe;

/// The `len` neighbours that a thread is among.
fn run(id: usize, len: usize) -> Range<usize> {
    id / len * len..(id / len + 1) * len
}

#[test]
fn cooperative_groups_rank_exchange_and_reduce() {
    let probe = Probe::line(Group::CooperativeGroups, 2, 128);
    probe.check(|out| {
        let x = |id: usize| probe.inputs[id] as usize % 1000;
        let sum = |ids: Range<usize>| ids.map(x).sum::<usize>();
        let mask = |ids: Range<usize>, has: &dyn Fn(usize) -> bool| {
            ids.rfold(0u32, |mask, it| mask << 1 | u32::from(has(x(it))))
        };
        out.expect("block.thread_rank()", |id| id % 128);
        out.expect("block.size()", |_| 128);
        out.expect("block.group_index().x", |id| id / 128);
        out.expect("cg::this_grid().thread_rank()", |id| id);
        out.expect("cg::this_grid().size()", |_| 256);
        out.expect("values[127 - block.thread_rank()]", |id| x(id ^ 127));
        out.expect("warp.meta_group_rank()", |id| id / 32 % 4);
        out.expect("warp.meta_group_size()", |_| 4);
        out.expect("tile.meta_group_rank()", |id| id / 8 % 4);
        out.expect("tile.thread_rank()", |id| id % 8);
        out.expect("warp.shfl", |id| x(run(id, 32).start + 5));
        out.expect("tile.shfl_up", |id| x(if id % 8 < 2 { id } else { id - 2 }));
        out.expect("tile.shfl_down", |id| x(if id % 8 < 6 { id + 2 } else { id }));
        out.expect("tile.shfl_xor", |id| x(id ^ 3));
        out.expect("warp.ballot", |id| mask(run(id, 32), &|x| x % 2 == 1));
        out.expect("tile.ballot", |id| mask(run(id, 8), &|x| x % 2 == 1));
        out.expect("tile.any", |id| run(id, 8).any(|it| x(it) < 100));
        out.expect("tile.all", |id| run(id, 8).all(|it| x(it) >= 100));
        out.expect("tile.match_any", |id| mask(run(id, 8), &|it| it % 3 == x(id) % 3));
        out.expect("cg::reduce(warp, x, cg::plus<int>())", |id| sum(run(id, 32)));
        out.expect("cg::reduce(tile, x * 0.5f, cg::greater<float>())", |id| {
            run(id, 8).map(x).max().unwrap() as f64 / 2.0
        });
        out.expect("cg::reduce(tile, x, cg::less<int>())", |id| run(id, 8).map(x).min().unwrap());
        out.expect("cg::reduce(tile, x, cg::bit_xor<int>())", |id| {
            run(id, 8).fold(0, |all, it| all ^ x(it))
        });
        out.expect("cg::inclusive_scan", |id| sum(run(id, 32).start..id + 1));
        out.expect("cg::exclusive_scan", |id| sum(run(id, 8).start..id));
        out.expect("apart", |id| id / 8 % 2 * sum(run(id, 8)));
        let like = |id| run(id, 32).filter(move |&it| x(it) % 3 == x(id) % 3);
        out.expect("like.size()", |id| like(id).count());
        out.expect("like.thread_rank()", |id| like(id).filter(|&it| it < id).count());
        out.expect("cg::reduce(like, x, cg::plus<int>())", |id| like(id).map(x).sum::<usize>());
        out.expect("cg::binary_partition(warp, x < 300).thread_rank()", |id| {
            (run(id, 32).start..id).filter(|&it| (x(it) < 300) == (x(id) < 300)).count()
        });
        out.expect("cg::tiled_partition(block, 4).thread_rank()", |id| id % 4);
    });
}

#[test]
fn cub_reduces_scans_loads_and_stores() {
    let probe = Probe::line(Group::Cub, 2, 128);
    probe.check(|out| {
        let x = |id: usize| (probe.inputs[id] % 1000) as i32;
        let sum = |ids: Range<usize>| ids.map(x).sum::<i32>();
        let shorts: &[i16] = bytemuck::cast_slice(&probe.inputs);
        let items =
            |len| (0..len).map(|at| if at < 201 { shorts[at].into() } else { 7 }).sum::<i32>();
        let mut of_first = |name, len, expected: &dyn Fn(usize) -> i32| {
            let found = Vec::from_iter(out.values::<i32>(name).into_iter().step_by(len));
            assert_eq!(
                found,
                Vec::from_iter((0..256).step_by(len).map(expected)),
                "{name} on {}",
                out.device
            );
        };
        of_first("warp_sum", 32, &|id| sum(run(id, 32)));
        of_first("partial_sum", 128, &|id| sum(id..id + 77));
        of_first("items_sum", 128, &|_| items(256));
        of_first("greatest_at", 128, &|id| {
            (0..128).min_by_key(|at| -(x(id + at) % 50)).unwrap() as i32
        });
        out.expect("before", |id| sum(run(id, 8).start..id));
        out.expect("eight", |id| sum(run(id, 8)));
        out.expect("inclusive", |id| sum(run(id, 128).start..id + 1));
        out.expect("total", |id| sum(run(id, 128)));
        out.expect("in_order", |id| {
            (run(id, 128).start..id).map(x).rfind(|x| x % 4 != 0).unwrap_or(-1)
        });
        let striped = (0..255).map(|at| (1000 + items(at % 128 * 2 + at / 128)) as u64).chain([0]);
        assert_eq!(out.cells, Vec::from_iter(striped).repeat(2), "on {}", out.device);
    });
}
