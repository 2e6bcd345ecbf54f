use conformance_tests::Group;

use crate::probe::{Probe, scrambled};

#[test]
fn integers_bit_counts_casts_min_and_max() {
    let edges = [0, 1, u64::MAX, 1 << 31, 1 << 32, 1 << 63, 0x7fc0_0000, 0x7ff8 << 48];
    let probe =
        Probe::over(Group::Integers, edges.into_iter().chain((0..120).map(scrambled)).collect());
    let wide = |id: usize| probe.inputs[id];
    let (low, high) = (|id| wide(id) as u32, |id| (wide(id) >> 32) as u32);
    let (single, twice) = (|id| f32::from_bits(low(id)), |id| f64::from_bits(wide(id)));
    let first_set = |bits: u64| if bits == 0 { 0 } else { bits.trailing_zeros() + 1 };
    probe.check(|out| {
        out.expect("int8_t(wide)", |id| wide(id) as i8);
        out.expect("uint8_t(wide)", |id| wide(id) as u8);
        out.expect("int16_t(wide)", |id| wide(id) as i16);
        out.expect("uint16_t(wide)", |id| wide(id) as u16);
        out.expect("int32_t(wide)", |id| wide(id) as i32);
        out.expect("int64_t(wide) < 0", |id| (wide(id) as i64) < 0);
        out.expect("__popc(low)", |id| low(id).count_ones());
        out.expect("__popcll(wide)", |id| wide(id).count_ones());
        out.expect("__ffs(low)", |id| first_set(low(id).into()));
        out.expect("__ffsll(wide)", |id| first_set(wide(id)));
        out.expect("__clz(low)", |id| low(id).leading_zeros());
        out.expect("__clzll(wide)", |id| wide(id).leading_zeros());
        out.expect("__brev(low)", |id| low(id).reverse_bits());
        out.expect("__umulhi(low, high)", |id| (u64::from(low(id)) * u64::from(high(id))) >> 32);
        out.expect("min(low, high)", |id| low(id).min(high(id)));
        out.expect("max(low, high)", |id| low(id).max(high(id)));
        out.expect("max(int(low), high)", |id| low(id).max(high(id)));
        out.expect("min(int(low), int(high))", |id| (low(id) as i32).min(high(id) as i32));
        out.expect("max(int64_t(wide), int64_t(7))", |id| (wide(id) as i64).max(7));
        out.expect("min(size_t(wide), size_t(1) << 40)", |id| wide(id).min(1 << 40));
        out.expect("abs(int(int16_t(wide)))", |id| (wide(id) as i16).unsigned_abs());
        out.expect("single", |id| f64::from(single(id)));
        out.expect("twice", twice);
        out.expect("__int_as_float(high)", |id| f64::from(f32::from_bits(high(id))));
        out.expect("__float_as_uint(float(high))", |id| (high(id) as f32).to_bits());
        out.expect("__float_as_int(-float(high))", |id| (-(high(id) as f32)).to_bits() as i32);
        out.expect("min(single * 2, 1.0f)", |id| f64::from((single(id) * 2.0).min(1.0)));
        out.expect("max(-1.0, twice * 2)", |id| (twice(id) * 2.0).max(-1.0));
        out.expect("min(float(high), 0.1)", |id| f64::from(high(id) as f32).min(0.1));
    });
}

#[test]
fn vectors_and_read_only_loads() {
    let probe = Probe::line(Group::Vectors, 2, 64);
    let input = |id: usize| probe.inputs[id];
    probe.check(|out| {
        out.expect("pair.x", |id| input(id & !1) as u32);
        out.expect("pair.w", |id| input(id | 1) >> 32);
        out.expect("bytes.y", |id| (input(id) >> 40) as u8);
        out.expect("first.bits", |id| input(id) as u16);
        out.expect("__ldg(inputs + thread.id)", input);
        out.expect("copied[1].x", |id| (input(id) >> 32) as i16);
        out.expect("copied[1].y", |_| -1);
        out.expect("made.z", |id| id);
        out.expect("make_double2(0.5, id).y", |id| id as f64);
        let words = out.cells.iter().flat_map(|&cell| [cell as u32, (cell >> 32) as u32]);
        let stored: Vec<_> = words.map(f32::from_bits).collect();
        assert_eq!(stored, (0..512).map(|at| (at / 4 + at % 4) as f32).collect::<Vec<_>>());
    });
}
