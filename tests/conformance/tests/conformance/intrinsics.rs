use std::cmp::Ordering;

use conformance_tests::Group;

use crate::probe::{Probe, scrambled};
use crate::rounding::{MODES, directed, expect_integers};

#[test]
fn lanes_match_and_reduce() {
    let probe = Probe::line(Group::LaneSets, 2, 128);
    probe.check(|out| {
        let wave = out.wave;
        let peers = |id: usize| id / wave * wave..(id / wave + 1) * wave;
        let mask = |id, has: &dyn Fn(usize) -> bool| -> u64 {
            peers(id).filter(|&it| has(it)).map(|it| 1 << (it % wave)).sum()
        };
        let bits = |id: usize| probe.inputs[id] as u32;
        let is_same = |id| peers(id).all(|it| it / 96 == id / 96);
        out.expect("__match_any_sync", |id| mask(id, &|it| it % 5 == id % 5));
        out.expect("__match_all_sync(whole_wave, id / 96, &is_same) != 0", is_same);
        out.expect("is_same", is_same);
        out.expect("__reduce_add_sync", |id| peers(id).map(bits).fold(0, u32::wrapping_add));
        out.expect("__reduce_min_sync", |id| peers(id).map(|it| bits(it) as i32).min().unwrap());
        out.expect("__reduce_max_sync", |id| peers(id).map(bits).max().unwrap());
        out.expect("__reduce_and_sync", |id| {
            peers(id).fold(!0, |all, it| all & (bits(it) | !7 << (it % 3)))
        });
        out.expect("__reduce_or_sync", |id| peers(id).fold(0u32, |all, it| all | 1 << (it / 8)));
        out.expect("__reduce_xor_sync", |id| peers(id).fold(0, |all, it| all ^ bits(it)));
        out.expect("__reduce_add_sync(__match_any_sync(whole_wave, id / 32), id)", |id| {
            id / 32 * 1024 + 496
        });
    });
}

#[test]
fn hips_words_are_for_the_active_lanes_which_join_after_a_branch() {
    let probe = Probe::line(Group::Hip, 2, 128);
    probe.check(|out| {
        let wave = out.wave;
        let first = |id: usize| id / wave * wave;
        let mask = |has: &dyn Fn(usize) -> bool| -> u64 {
            (0..wave).filter(|&lane| has(lane)).map(|lane| 1 << lane).sum()
        };
        out.expect("__shfl(id, 5)", |id| first(id) + 5);
        out.expect("__shfl_up(id, 1)", |id| id - usize::from(id % wave > 0));
        out.expect("__shfl_down(id, 1, 8)", |id| id + usize::from(id % 8 < 7));
        out.expect("__shfl_xor(id, 3)", |id| id ^ 3);
        out.expect("__ballot(id % 3 == 0)", |id| mask(&|lane| (first(id) + lane) % 3 == 0));
        out.expect("__any(id == 127)", |id| first(id) == first(127));
        out.expect("__all(id != 127)", |id| first(id) != first(127));
        out.expect("active", |id| mask(&|lane| lane % 3 == 0 && id % wave % 3 == 0));
        out.expect("hipThreadIdx_x + hipBlockIdx_x * hipBlockDim_x", |id| id);
        out.expect("first", |id| if id % 4 == 1 { first(id) as i32 + 1 } else { -1 });
        out.expect("in_branch", |id| if id % 4 < 3 { wave / 4 } else { 0 });
        out.expect("after_branch", |_| 3 * wave);
        out.expect("in_loop", |id| [0, 3, 5, 6][id % 4] * wave / 4);
        out.expect("after_loop", |_| wave);
        out.expect("__bitextract_u32(id, 2, 3)", |id| id / 4 % 8);
        out.expect("place", |id| id % wave);
        out.expect("-vector.w", |id| -2.5 * id as f64);
        out.expect("(-vector).z", |_| -7.5);
        let small = |id| half::bf16::from_f32(id as f32 + 0.25);
        out.expect("small * 0.5f", |id| small(id).to_f64() / 2.0);
        out.expect("(small + small).data", |id| (small(id) + small(id)).to_bits());
        out.expect("__builtin_nontemporal_load(&args.inputs[id])", |id| probe.inputs[id]);
    });
}

#[test]
fn bytes_of_words_are_moved_and_multiplied() {
    let probe = Probe::line(Group::PackedIntegers, 2, 64);
    probe.check(|out| {
        let both = |id: usize| probe.inputs[id];
        let (a, b) = (|id| both(id) as u32, |id| (both(id) >> 32) as u32);
        let bytes = |id| a(id).to_le_bytes().into_iter().zip(b(id).to_le_bytes());
        let pick = |id, at: u32| both(id).to_le_bytes()[(a(id) >> (3 + 4 * at) & 7) as usize];
        out.expect("__byte_perm", |id| u32::from_le_bytes([0, 1, 2, 3].map(|at| pick(id, at))));
        out.expect("__funnelshift_l", |id| (both(id) << (id % 32) >> 32) as u32);
        out.expect("__funnelshift_lc", |id| (both(id) << id.min(32) >> 32) as u32);
        out.expect("__funnelshift_r", |id| (both(id) >> (id % 32)) as u32);
        out.expect("__funnelshift_rc", |id| (both(id) >> id.min(32)) as u32);
        out.expect("__dp4a(a, b, id)", |id| {
            bytes(id).fold(id, |sum, (a, b)| sum + usize::from(a) * usize::from(b))
        });
        out.expect("__dp4a(int(a), int(b), int(id))", |id| {
            bytes(id).fold(id as i32, |sum, (a, b)| sum + i32::from(a as i8) * i32::from(b as i8))
        });
        let mut each = |name, op: fn(i8, i8) -> i8| {
            out.expect(name, |id| {
                bytes(id).rfold(0, |word, (a, b)| word << 8 | u32::from(op(a as i8, b as i8) as u8))
            })
        };
        each("__vadd4", i8::wrapping_add);
        each("__vsub4", i8::wrapping_sub);
        each("__vaddss4", i8::saturating_add);
        each("__vsubss4", i8::saturating_sub);
        each("__vcmpeq4", |a, b| -i8::from(a & 1 == b & 1));
        each("__vcmpne4", |a, b| -i8::from(a & 1 != b & 1));
        let narrow = |word: u32| (word << 8) as i32 >> 8;
        out.expect("__mul24", |id| narrow(a(id)).wrapping_mul(narrow(b(id))));
        out.expect("__umul24", |id| (a(id) & 0xff_ffff).wrapping_mul(b(id) & 0xff_ffff));
        out.expect("__sad", |id| (a(id) as i32).abs_diff(b(id) as i32).wrapping_add(id as u32));
        out.expect("__usad", |id| a(id).abs_diff(b(id)).wrapping_add(id as u32));
        out.expect("joined", |id| f64::from_bits(u64::from(b(id) >> 2) << 32 | u64::from(a(id))));
        out.expect("__double2hiint", |id| b(id) >> 2);
        out.expect("__double2loint", |id| a(id) as i32);
    });
}

#[test]
fn conversions_round_as_they_are_named_and_saturate() {
    let edges = [
        0.0,
        0.5,
        1.5,
        2.5,
        0.1,
        2147483647.5,
        4294967296.0,
        9.3e18,
        2e19,
        1e300,
        1e-42,
        1e-60,
        f64::INFINITY,
        f64::NAN,
    ];
    let random = (0..100).map(|seed| (scrambled(seed) as i64 >> (seed % 50)) as f64 / 1e3);
    let inputs = edges.into_iter().flat_map(|x| [x, -x]).chain(random).map(f64::to_bits);
    let probe = Probe { slots: 80, ..Probe::over(Group::Roundings, inputs.collect()) };
    probe.check(|out| {
        let wide = |id: usize| f64::from_bits(probe.inputs[id]);
        let x = |id| wide(id) as f32;
        let whole =
            |id: usize| probe.inputs[id].wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (id % 8 * 6);
        expect_integers(out, "__float", &["int", "uint", "ll", "ull"], |id| x(id).into());
        expect_integers(out, "__double", &["int", "uint", "ll", "ull"], wide);
        macro_rules! around {
            ($nearest:expr, $order:expr) => {{
                let (it, order) = ($nearest, $order);
                let below = if order == Some(Ordering::Greater) { it.next_down() } else { it };
                [below, it, if order == Some(Ordering::Less) { it.next_up() } else { it }]
                    .map(f64::from)
            }};
        }
        type Cast = fn(u64) -> i128;
        let casts: [(_, Cast); 4] = [
            ("int", |it| (it as i32).into()),
            ("uint", |it| (it as u32).into()),
            ("ll", |it| (it as i64).into()),
            ("ull", i128::from),
        ];
        for mode in MODES {
            for (name, cast) in casts {
                let exact = |id| cast(whole(id));
                out.expect(&format!("__{name}2float_{mode}"), |id| {
                    let it = exact(id);
                    directed(mode, it < 0, around!(it as f32, (it as f32 as i128).partial_cmp(&it)))
                });
                if mode == "rn" || name.ends_with("ll") {
                    out.expect(&format!("__{name}2double_{mode}"), |id| {
                        let it = exact(id);
                        directed(
                            mode,
                            it < 0,
                            around!(it as f64, (it as f64 as i128).partial_cmp(&it)),
                        )
                    });
                }
            }
            out.expect(&format!("__double2float_{mode}"), |id| {
                directed(
                    mode,
                    wide(id) < 0.0,
                    around!(x(id), f64::from(x(id)).partial_cmp(&wide(id))),
                )
            });
        }
        let mut single = |name, op: fn(f32) -> f32| out.expect(name, |id| f64::from(op(x(id))));
        single("__fadd_rn", |x| x * 1.1 - x);
        single("__fmul_rn(x, 1.1f) - x", |x| x * 1.1 - x);
        single("__fsub_rn", |x| x - 1.1);
        single("__fmaf_rn", |x| x.mul_add(1.1, -x));
        single("__fdiv_rn", |x| x / 3.0);
        single("__frcp_rn", f32::recip);
        single("__fsqrt_rn", f32::sqrt);
        single("__frsqrt_rn", |x| f64::from(x).sqrt().recip() as f32);
        let mut double = |name, op: fn(f64) -> f64| out.expect(name, |id| op(wide(id)));
        double("__dadd_rn", |x| x * 1.1 - x);
        double("__dsub_rn", |x| x - 1.1);
        double("__fma_rn", |x| x.mul_add(1.1, -x));
        double("__ddiv_rn", |x| x / 3.0);
        double("__drcp_rn", f64::recip);
        double("__dsqrt_rn", f64::sqrt);
    });
}

#[test]
fn hints_and_scopes_change_no_value() {
    let probe = Probe::line(Group::CacheHints, 2, 64);
    probe.check(|out| {
        for name in ["__ldca", "__ldcg", "__ldcs", "__ldlu", "__ldcv"] {
            out.expect(name, |id| probe.inputs[id] as u32);
        }
        out.expect("__ldcs(reinterpret_cast<const uint2*>(from)).y", |id| probe.inputs[id] >> 32);
        let stored = probe.inputs.iter().flat_map(|input| [2 << 32 | 1, input << 32 | 3]);
        assert_eq!(out.cells, Vec::from_iter(stored));
        // 128, 127, 100, 100, 36, 37, 38, 39, 30, 31.
        out.expect("cell", |_| 62);
    });
}

#[test]
fn the_standard_headers_serve_device_code() {
    Probe::line(Group::Standard, 1, 64).check(|out| {
        let x = |id| id as f64 / 4.0;
        out.expect("lowest", |_| f64::from(f32::MIN));
        out.expect("infinity", |_| f64::INFINITY);
        out.expect("cuda::std::numeric_limits<int64_t>::min()", |_| i64::MIN);
        out.expect("FLT_EPSILON", |_| f64::from(f32::EPSILON));
        out.expect("UINT16_MAX", |_| u16::MAX);
        out.expect("M_SQRT1_2", |_| std::f64::consts::FRAC_1_SQRT_2);
        out.expect("nothing == nullptr", |_| true);
        out.expect("std::sqrt", |id| f64::from(x(id).sqrt() as f32));
        out.expect("std::floor", |id| x(id).floor());
        out.expect("std::abs", x);
        out.expect("std::fma", |id| x(id) * x(id) + 1.0);
        out.expect("std::fmax", |id| x(id).max(3.0));
        out.expect("std::isnan", |_| false);
        out.expect("sizeof(std::exp(x))", |_| 4);
        out.expect("__CUDA_ARCH__ >= 750 && CUDART_VERSION >= 12000", |_| true);
    });
}
