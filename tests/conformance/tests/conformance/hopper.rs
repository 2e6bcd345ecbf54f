//! Hopper's instructions. The emulation and a card are held to the same values.

use conformance_tests::hopper::*;
use half::{bf16, f16};
use tilekit::prelude::*;

use crate::probe::{devices, scrambled};

/// The posing device, and any card that takes the kernels, which have no PTX.
fn streams() -> Vec<Stream> {
    let from_ptx = std::env::var("CUDA_FORCE_PTX_JIT").is_ok_and(|value| value == "1");
    let is_card = |it: &Device| it.info().arch == "sm_90" && !it.info().checked && !from_ptx;
    let all =
        devices().into_iter().filter(is_card).chain([Device::open("cpu-checked-sm90").unwrap()]);
    all.map(|device| device.stream().unwrap()).collect()
}

/// `expected` gives a thread's word from a function that gives any thread's input.
fn check_move(
    instruction: Move,
    expected: impl Fn(&dyn Fn(usize, usize) -> u32, usize, usize) -> u32,
) {
    // None is a NaN, as a float or as half of a double.
    let x = Vec::from_iter((0..8 * THREADS as u64).map(|i| scrambled(i) as u32 & !(1 << 30)));
    for stream in streams() {
        let (from, mut y) = (stream.upload(&x).unwrap(), stream.zeros(x.len()).unwrap());
        let args = MovesArgs { instruction, x: from.as_slice(), y: y.as_slice_mut() };
        Moves::launch(&stream, args).unwrap();
        for (i, found) in stream.download(&y).unwrap().into_iter().enumerate() {
            let due = expected(&|thread, word| x[8 * thread + word], i / 8, i % 8);
            assert_eq!(found, due, "word {} of thread {} on {}", i % 8, i / 8, stream.device());
        }
    }
}

fn mirrored(thread: usize) -> usize {
    thread ^ 127
}

#[test]
fn cp_async_lands_group_by_group() {
    check_move(Move::CpAsync, |x, id, word| x(if word < 4 { id } else { mirrored(id) }, word));
}

#[test]
fn cp_async_fills_what_it_does_not_read_with_zeros() {
    check_move(Move::CpAsyncZeroFill, |x, id, word| {
        let bytes = (id % 128 % 17).saturating_sub(4 * word).min(4);
        x(id, word) & ((1u64 << (8 * bytes)) - 1) as u32
    });
    check_move(Move::CpAsyncPredicated, |x, id, word| [x(id, word % 4), 0, 0][id % 128 % 3]);
}

#[test]
fn cp_async_of_an_element_leaves_its_neighbours() {
    check_move(Move::CpAsyncElements, |x, id, word| {
        let read = |turn, word| if id % 128 % 3 == turn { x(id, word) } else { 0 };
        [x(id, 4), read(0, 0), read(1, 0), read(1, 1)][word % 4]
    });
}

/// The thread of the same block whose pack a thread names as its row.
fn row_of(thread: usize) -> usize {
    thread / 128 * 128 + thread * 5 % 128
}

fn pair(halves: impl Fn(usize) -> u32) -> u32 {
    halves(0) & 0xffff | halves(1) << 16
}

#[test]
fn ldmatrix_deals_rows_or_columns_to_the_lanes() {
    check_move(Move::Ldmatrix, |x, id, word| {
        pair(|half| {
            let (line, along) = (id % 32 / 4, id % 4 * 2 + half);
            let (row, col) = if word < 4 { (line, along) } else { (along, line) };
            x(row_of(id / 32 * 32 + word % 4 * 8 + row), col / 2) >> (col % 2 * 16)
        })
    });
}

#[test]
fn stmatrix_gathers_them() {
    check_move(Move::Stmatrix, |x, id, word| {
        let namer = (id / 128 * 128..).find(|&thread| row_of(thread) == id).unwrap();
        pair(|half| {
            let (row, col) = (namer % 8, word % 4 * 2 + half);
            let (line, along) = if word < 4 { (row, col) } else { (col, row) };
            x(namer / 32 * 32 + line * 4 + along / 2, word / 4 * 4 + namer % 32 / 8)
                >> (along % 2 * 16)
        })
    });
}

#[test]
fn named_barriers_order_some_warps() {
    check_move(Move::NamedBarriers, |x, id, word| {
        let earlier = (id / 128 * 128 + mirrored(id) % 32..=mirrored(id)).step_by(32);
        earlier.filter(|_| word == 0).fold(0, |sum, thread| sum.wrapping_add(x(thread, 0)))
    });
}

#[test]
fn an_mbarrier_goes_through_phases() {
    check_move(
        Move::Mbarriers,
        |x, id, word| {
            if id % 128 >= 64 && word < 3 { x(mirrored(id), word) } else { 0 }
        },
    );
}

#[test]
fn st_async_reaches_another_block_of_the_cluster() {
    check_move(Move::StAsync, |x, id, word| {
        let behind = |blocks: usize| id / 512 * 512 + (id + 512 - 128 * blocks) % 512;
        match word {
            0 => x(behind(1), 0),
            4 | 5 => x(behind(2), word),
            _ => 0,
        }
    });
}

/// The chunks of 16 bytes change places within rows of 32, 64 or 128.
fn swizzled(address: usize, row_bytes: usize) -> usize {
    match row_bytes {
        32 | 64 | 128 => address ^ (address / 128 % (row_bytes / 16) * 16),
        _ => address,
    }
}

fn check_tma<T: Element>(
    stream: &Stream,
    row_bytes: usize,
    case: ([i32; 4], [i32; 4], u32, u32),
) -> Result<()> {
    const ROWS: usize = 11;
    // The tensor's bytes. Those of `x` end 8 before these, within a chunk.
    const SHAPE: [usize; 4] = [2, 3, 20, 288];
    let ((from, to, offset, blocks), size) = (case, size_of::<T>());
    let bytes =
        Vec::from_iter((0..SHAPE.iter().product::<usize>() as u64).map(|i| scrambled(i) as u8 | 1));
    let place = |corner: [i32; 4], i: usize, end: usize| {
        let at = [0, 0, i / row_bytes, i % row_bytes];
        (0..4).try_fold(0, |place, axis| {
            let index = at[axis].checked_add_signed(corner[axis] as isize)?;
            (index < SHAPE[axis] && (axis < 3 || index < end))
                .then_some(place * SHAPE[axis] + index)
        })
    };
    let (mut shown, mut stored) = (vec![0; ROWS * row_bytes], vec![0xee; bytes.len()]);
    let mut y = stream.upload(&bytemuck::pod_collect_to_vec::<u8, T>(&stored))?;
    for i in 0..ROWS * row_bytes {
        let byte = place(from, i, 280).map_or(0, |place| bytes[place]);
        shown[swizzled(offset as usize + i, row_bytes) - offset as usize] = byte;
        place(to, i, 288).into_iter().for_each(|place| stored[place] = byte);
    }

    let (shape, tile) = ([2, 3, 20, 288 / size], [ROWS, row_bytes / size]);
    let x = stream.upload(&bytemuck::pod_collect_to_vec::<u8, T>(&bytes))?;
    let mut found = stream.zeros(blocks as usize * shown.len())?;
    let in_elements = |[outer, inner, row, byte]: [i32; 4]| [outer, inner, row, byte / size as i32];
    let args = TmaArgs {
        blocks,
        offset,
        from: in_elements(from),
        to: in_elements(to),
        shown: found.as_slice_mut(),
        x: TensorMap::new(x.view(shape)?.narrow(3, ..280 / size)?, tile)?,
        y: TensorMapMut::new(y.view_mut(shape)?, tile)?,
    };
    Tma::launch(stream, args)?;
    let what =
        format!("{case:?}, rows of {row_bytes} bytes of {}, on {}", T::NAME, stream.device());
    assert!(stream.download(&found)? == shown.repeat(blocks as usize), "the load of {what}");
    assert!(bytemuck::cast_slice::<T, u8>(&stream.download(&y)?) == stored, "the store of {what}");
    Ok(())
}

#[test]
fn tma_swizzles_pads_clips_and_multicasts() -> Result<()> {
    // From where, to where, the offset in shared memory and the blocks. Columns are in bytes.
    let cases = [
        ([1, 2, 3, 16], [0, 1, 5, 32], 0, 1),
        ([0, 1, -4, -16], [1, 0, 14, 272], 0, 2),
        ([1, 0, 15, 272], [1, 2, 0, 0], 384, 1),
        ([2, 0, 0, 0], [0, 0, 1, 16], 1024, 2),
        ([0, 0, 0, 0], [0, 3, 0, 0], 128, 1),
    ];
    for stream in streams() {
        for (row_bytes, case) in
            [16, 32, 48, 64, 128, 256].into_iter().flat_map(|it| cases.map(|case| (it, case)))
        {
            check_tma::<u8>(&stream, row_bytes, case)?;
            check_tma::<f16>(&stream, row_bytes, case)?;
            check_tma::<u32>(&stream, row_bytes, case)?;
            check_tma::<i64>(&stream, row_bytes, case)?;
        }
    }
    Ok(())
}

/// The row and column of a thread's `i`th accumulator, or half of a register of A.
fn fragment(thread: usize, i: usize) -> (usize, usize) {
    (thread / 32 * 16 + thread % 32 / 4 + i % 4 / 2 * 8, i / 4 * 8 + thread % 4 * 2 + i % 2)
}

/// An operand as TMA leaves it: rows of 64 elements, along k or else in slabs across it.
fn image<T: Float>(lines: &[[T; 64]], is_k_major: bool) -> Vec<T> {
    let mut image = vec![T::zero(); lines.len().next_multiple_of(64) * 64];
    for (line, k) in (0..lines.len()).flat_map(|line| (0..64).map(move |k| (line, k))) {
        let index = if is_k_major { line * 64 + k } else { line / 64 * 4096 + k * 64 + line % 64 };
        image[swizzled(2 * index, 128) / 2] = lines[line][k];
    }
    image
}

fn check_wgmma<T: Float>(
    stream: &Stream,
    shape: (usize, [bool; 2], bool),
    exact: bool,
) -> Result<()> {
    let (cols, k_major, is_held) = shape;
    let number = |seed: usize| {
        let unit = scrambled(seed as u64) as f64 / u64::MAX as f64 * 2.0 - 1.0;
        if exact { (unit * 8.0).round() } else { unit.powi(5) }
    };
    let line = |line: usize| std::array::from_fn(|k| T::from(number(line * 64 + k)).unwrap());
    let (a, b) = (Vec::from_iter((0..64).map(line)), Vec::from_iter((64..64 + cols).map(line)));
    let memory = stream.upload(&[image(&a, k_major[0]), image(&b, k_major[1])].concat())?;
    let halves = (0..if is_held { 128 * 32 } else { 0 }).map(|i| fragment(i / 32, i % 32));
    let halves = Vec::from_iter(halves.map(|(row, k)| a[row][k]));
    let registers = stream.upload(&bytemuck::pod_collect_to_vec::<T, u32>(&halves))?;
    let old = Vec::from_iter((0..64 * cols).map(|i| number(1 << 20 | i) as f32));
    for adds in [false, true] {
        let mut sums = stream.upload(&old)?;
        let (memory, a_registers) = (memory.as_slice(), registers.as_slice());
        let args = WgmmaArgs {
            cols: cols as u32,
            k_major,
            adds,
            memory,
            a_registers,
            sums: sums.as_slice_mut(),
        };
        Wgmma::launch(stream, args)?;
        for (i, found) in stream.download(&sums)?.into_iter().enumerate() {
            let (row, col) = fragment(i / (cols / 2), i % (cols / 2));
            let products =
                (0..64).map(|k| a[row][k].to_f64().unwrap() * b[col][k].to_f64().unwrap());
            let terms = Vec::from_iter(products.chain(adds.then_some(old[i].into())));
            let (due, size) =
                (terms.iter().sum::<f64>(), terms.iter().map(|it| it.abs()).sum::<f64>());
            // PTX promises sums of at least single precision, in any order and rounding.
            let bound = if exact { 0.0 } else { 64.0 * f64::from(f32::EPSILON) * size };
            let what = (T::NAME, shape, adds, row, col, &stream.device().info().id);
            assert!((f64::from(found) - due).abs() <= bound, "{found}, not {due}, at {what:?}");
        }
    }
    Ok(())
}

#[test]
fn wgmma_finds_its_operands_in_every_layout() -> Result<()> {
    let shared = [
        (16, true, true),
        (112, true, true),
        (256, true, true),
        (192, true, false),
        (64, false, true),
        (128, false, false),
    ];
    let held = [(32, true), (96, true), (128, true), (32, false), (64, false), (128, false)];
    let shapes = [
        shared.map(|(cols, a, b)| (cols, [a, b], false)),
        held.map(|(cols, b)| (cols, [true, b], true)),
    ];
    for stream in streams() {
        for (shape, exact) in shapes.concat().into_iter().flat_map(|it| [(it, true), (it, false)]) {
            check_wgmma::<f16>(&stream, shape, exact)?;
            check_wgmma::<bf16>(&stream, shape, exact)?;
        }
    }
    Ok(())
}

#[test]
fn tf32_drops_13_bits_and_doubles_keep_all() -> Result<()> {
    let whole =
        |seed: usize, most: u64| (scrambled(seed as u64) % (2 * most + 1)) as f64 - most as f64;
    let kept = |line: usize, k: usize| whole(line * 32 + k, 30) as f32 + 0.5;
    let mut memory = vec![0.0; 80 * 32];
    for i in 0..memory.len() {
        memory[swizzled(4 * i, 128) / 4] = f32::from_bits(kept(i / 32, i % 32).to_bits() | 0x1fff);
    }
    // Their products have more bits than a float holds, and fewer than a double does.
    let double = |warp: usize, line: usize, k: usize| whole((warp * 32 + line) * 8 + k, 1 << 24);
    let registers = Vec::from_iter((0..8 * 128).map(|i| {
        let (warp, group, within, i) = (i / 256, i / 32 % 8, i / 8 % 4, i % 8);
        let (line, k) = if i < 4 { (i % 2 * 8, i / 2 * 4) } else { (i / 2 * 8, i % 2 * 4) };
        double(warp, line + group, k + within)
    }));
    for stream in streams() {
        let (memory, mut doubles) = (stream.upload(&memory)?, stream.upload(&registers)?);
        let mut tf32 = stream.zeros(8 * 128)?;
        let args = WideArgs {
            memory: memory.as_slice(),
            tf32: tf32.as_slice_mut(),
            doubles: doubles.as_slice_mut(),
        };
        Wide::launch(&stream, args)?;
        for (i, found) in
            stream.download(&tf32)?.into_iter().zip(stream.download(&doubles)?).enumerate()
        {
            let (row, col) = fragment(i / 8, i % 8);
            let narrow = (0..32).map(|k| kept(row, k) * kept(64 + col, k)).sum::<f32>();
            let wide = (0..8)
                .map(|k| double(row / 16, row % 16, k) * double(row / 16, 16 + col, k))
                .sum::<f64>();
            assert_eq!(found, (narrow, wide), "at {row}, {col} on {}", stream.device());
        }
    }
    Ok(())
}
