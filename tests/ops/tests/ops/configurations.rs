//! Every mainloop of GEMM and attention, forced by name, with several tiles a block.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;
use tilekit::timing::Timer;
use tilekit::tune::{Choice, Tuner};

use crate::attention::{Drawn, attention};
use crate::harness::*;

fn settings<const N: usize>(variant: Variant, labels: [&str; N]) -> [usize; N] {
    labels.map(|label| variant.setting(label).unwrap_or(0) as usize)
}

/// A batch of products of small integers, which is exact. Each operand is K-major or not.
fn product<T: Float>(
    case: &mut Case<'_>,
    [batch, m, n, k]: [usize; 4],
    k_major: [bool; 2],
    wanted: impl FnMut(Variant) -> bool,
) -> Outcome {
    product_in_units::<T>(case, [batch, m, n, k], k_major, 8, wanted)
}

/// The lines of each operand are a multiple of `unit` elements apart.
fn product_in_units<T: Float>(
    case: &mut Case<'_>,
    [batch, m, n, k]: [usize; 4],
    k_major: [bool; 2],
    unit: usize,
    wanted: impl FnMut(Variant) -> bool,
) -> Outcome {
    let mut operand = |name, rows: usize, is_k_major| {
        let [height, depth] = [rows, k].map(|len| len.next_multiple_of(unit));
        let strides =
            if is_k_major { [height * depth, depth, 1] } else { [height * depth, 1, height] };
        let placement = packed([batch, rows, k]).strides(strides.map(|it| it as isize)).offset(0);
        case.input::<T>(name, placement, Values::integers(-3..=3))
    };
    let (a, b) = (operand("a", m, k_major[0]), operand("b", n, k_major[1]));
    let [left, right] =
        [&a, &b].map(|it| Vec::from_iter(it.as_slice().iter().map(|x| x.to_f32().unwrap())));
    let pitch = n.next_multiple_of(unit) as isize;
    let placement = packed([batch, m, n]).strides([m as isize * pitch, pitch, 1]).offset(0);
    let c = case.output::<T>("c", placement, |at| {
        let (row, col) = (&left[(at[0] * m + at[1]) * k..][..k], &right[(at[0] * n + at[2]) * k..]);
        float::<T>(row.iter().zip(col).fold(0.0, |sum, (x, y)| sum + x * y).into())
    });
    case.launch_configurations::<Gemm<T>>(wanted, |on| {
        GemmArgs::new(on.view(&a), on.view(&b).t(), on.view_mut(&c))
    })
}

/// A mainloop is a width and two layouts. The tile's height and the cluster are run-time values, so
/// each mainloop takes one choice of those, in turn.
fn every_gemm_mainloop_is_exact_in_a_cluster<T: Float>() {
    let turn = usize::from(T::NAME == "f16");
    for device in hopper_devices() {
        let reached = RefCell::new(BTreeSet::new());
        for (layout, k_major) in
            [[true, true], [true, false], [false, true], [false, false]].into_iter().enumerate()
        {
            let sizes = (129..=136usize, 241..=256usize, 65..=136usize);
            Property::new().cases(1).seed(layout as u64).on([device.clone()]).check(
                sizes,
                |case, (m, n, k)| {
                    product::<T>(case, [3, m, n, k], k_major, |variant| {
                        let [rows, cols, down, across] =
                            settings(variant, ["m", "n", "cluster-m", "cluster-n"]);
                        let unit = if layout == 0 { 16 } else { 64 };
                        let choices = [[128, 2, 1], [64, 1, 2], [128, 1, 2], [64, 2, 1]];
                        let is_wanted = variant.name() == "hopper"
                            && [rows, down, across] == choices[(cols / unit + layout + turn) % 4];
                        reached.borrow_mut().extend(is_wanted.then_some((layout, cols)));
                        is_wanted
                    })
                },
            );
        }
        assert_eq!(reached.borrow().len(), 16 + 3 * 4, "on {device}");
    }
}
for_types!(every_gemm_mainloop_is_exact_in_a_cluster: f16 bf16);

/// Each operand in either order, with rows at every shift: in several tiles a block, with fewer steps
/// than stages and with more, and beside an operand that TMA takes.
fn sanitized_hopper_shifts_rows_that_start_anywhere<T: Float>() {
    let cases = [
        ([2, 67, 75, 131], [true, true]),
        ([1, 21, 150, 7], [false, false]),
        ([3, 72, 70, 65], [true, false]),
        ([1, 134, 24, 64], [false, true]),
        ([1, 9, 20, 1100], [true, true]),
        ([1, 40, 131, 520], [true, false]),
    ];
    let reached = RefCell::new(BTreeSet::new());
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &(shape, k_major)| {
        product_in_units::<T>(case, shape, k_major, 1, |variant| {
            let [cols, shift, split] = settings(variant, ["n", "shift", "split"]);
            let is_wanted = shift == 1 && (cols == 16 || cols.is_multiple_of(64));
            reached.borrow_mut().extend(is_wanted.then_some((k_major, split > 1)));
            is_wanted
        })
    });
    assert!(reached.borrow().len() > 4, "{reached:?}");
}
for_types!(sanitized_hopper_shifts_rows_that_start_anywhere: f16 bf16);

/// With several tiles a block, and operands that are copied.
#[test]
fn sanitized_every_hopper_tile_of_doubles_is_exact() {
    let cases = [
        ([2, 150, 139, 37], [true, true]),
        ([1, 9, 21, 333], [true, false]),
        ([3, 70, 64, 16], [false, true]),
    ];
    let reached = RefCell::new(BTreeSet::new());
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &(shape, k_major)| {
        product_in_units::<f64>(case, shape, k_major, 2, |variant| {
            let ([rows, split], is_wanted) =
                (settings(variant, ["m", "split"]), variant.name() == "hopper");
            reached.borrow_mut().extend(is_wanted.then_some((rows, split > 1)));
            is_wanted
        })
    });
    assert_eq!(reached.borrow().len(), 2 * 2, "{reached:?}");
}

#[test]
fn thin_products_take_every_kernel_cluster_and_split() {
    for device in hopper_devices() {
        let reached = RefCell::new(BTreeSet::new());
        let sizes = (1..=40usize, 17..=32usize, 130..=140usize);
        Property::new().cases(3).on([device.clone()]).check(sizes, |case, (m, n, packs)| {
            product::<bf16>(case, [1, m, n, 8 * packs], [true; 2], |variant| {
                let [down, across, split] = settings(variant, ["cluster-m", "cluster-n", "split"]);
                reached.borrow_mut().insert((variant.name(), down, across, split > 1));
                true
            })
        });
        assert_eq!(reached.borrow().len(), 3 * 2 + 2 + 2, "on {device}: {reached:?}");
    }
}

/// Either side may be the thin one, in either order, with a last step of any depth.
fn sanitized_every_few_plan_and_portable_split_is_exact<T: Float>() {
    let depth = 1200 / size_of::<T>();
    let cases = [
        ([2, 3, 41, 2 * depth], [true, false]),
        ([1, 70, 19, depth - 3], [false, true]),
        ([1, 33, 40, 5], [true, true]),
        ([1, 40, 9, depth + 8], [true, true]),
        ([2, 530, 7, 3], [false, true]),
        ([1, 5, 300, 32], [true, false]),
        ([1, 67, 131, 17], [false, false]),
        // On a checked device, these get tiles of 24 and of 16 columns.
        ([1, 2, 90, 2 * depth], [true, true]),
        ([1, 41, 3, 2 * depth], [true, true]),
    ];
    let reached = RefCell::new(BTreeSet::new());
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &(shape, k_major)| {
        product::<T>(case, shape, k_major, |variant| {
            let [rows, cols, warps, split] = settings(variant, ["m", "n", "warps", "split"]);
            let is_slim = variant.setting("threads").is_some();
            let is_wanted =
                (variant.name() == "few" && !is_slim) || (variant.name() == "portable" && rows > 4);
            let is_wide = variant.name() == "portable" && cols == 256;
            let kind = (variant.name(), if warps > 0 { rows } else { 0 }, is_wide, split > 1);
            reached.borrow_mut().extend(is_wanted.then_some(kind));
            is_wanted
        })
    });
    // The wide tile and the shorter kernels.
    let wide = usize::from(size_of::<T>() == 2);
    assert_eq!(reached.borrow().len(), 2 * 2 + 2 + 2 * wide, "{reached:?}");
}
for_types!(sanitized_every_few_plan_and_portable_split_is_exact: f32 f64 f16 bf16);

/// Rows that start anywhere are read in shifted packs between a first and a last step of elements,
/// and columns in runs or in elements. The results leave in packs or in elements.
fn sanitized_few_takes_lines_at_any_address<T: Float>() {
    let depth = 700 / size_of::<T>() / 2 * 2 + 1;
    let cases = [
        ([2, 19, 37, depth], [true, true]),
        ([1, 45, 3, depth], [true, false]),
        ([1, 36, 64, 21], [false, false]),
        ([1, 35, 33, 70], [false, true]),
        ([3, 1, 130, 1], [true, true]),
    ];
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &(shape, k_major)| {
        let mut reached = 0;
        product_in_units::<T>(case, shape, k_major, 1, |variant| {
            reached += usize::from(variant.name() == "few");
            variant.name() == "few"
        })?;
        assert_ne!(reached, 0);
        Ok(())
    });
}
for_types!(sanitized_few_takes_lines_at_any_address: f32 f64 f16 bf16);

/// Either side may be the thin one, with lines that lie either way.
fn sanitized_the_slim_kernel_is_exact<T: Float>() {
    let cases = [
        ([1, 300, 1, 13], [true, true]),
        ([1, 270, 3, 40], [false, true]),
        ([1, 4, 257, 1], [true, false]),
        ([1, 2, 45, 8], [false, true]),
    ];
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &(shape, k_major)| {
        let mut reached = 0;
        product_in_units::<T>(case, shape, k_major, 1, |variant| {
            reached += usize::from(variant.setting("threads").is_some());
            variant.setting("threads").is_some()
        })?;
        assert_ne!(reached, 0);
        Ok(())
    });
}
for_types!(sanitized_the_slim_kernel_is_exact: f32 f64 f16 bf16);

#[test]
fn sanitized_the_slim_kernel_has_the_epilogue() {
    in_turn(Property::new().on(hopper_devices()), &[[40, 3], [2, 41]], |case, &[m, n]| {
        let small = || Values::<f32>::integers(-3..=3);
        let a = case.input::<bf16>("a", packed([m, 1]), Values::integers(-3..=3));
        let b = case.input::<bf16>("b", packed([1, n]), Values::integers(-3..=3));
        let (bias, old) = (case.input("bias", packed([n]), small()), case.array([m, n], small()));
        let c = case.in_place("c", strided([m, n]), &old, |at| {
            a[[at[0], 0]].to_f32() * b[[0, at[1]]].to_f32() + 2.0f32 * old[at] + bias[[at[1]]]
        });
        let is_slim = |variant: Variant| variant.setting("threads").is_some();
        case.launch_configurations::<Gemm<bf16, f32>>(is_slim, |on| {
            GemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c)).beta(2.0).bias(on.slice(&bias))
        })
    });
}

/// Rows of `c` that are one line, that are aligned, and that blocks share out at their sectors; and
/// warps that take several strips.
fn sanitized_the_shallow_kernel_is_exact<T: Float>() {
    let cases = [
        ([2, 70, 33, 5], [true, true], 1),
        ([1, 19, 339, 1], [true, false], 1),
        ([1, 35, 175, 32], [false, true], 1),
        ([1, 17, 203, 19], [false, false], 2),
        ([2, 20, 170, 9], [true, true], 16),
        ([1, 9000, 3, 2], [true, true], 1),
    ];
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &(shape, k_major, unit)| {
        let mut reached = 0;
        product_in_units::<T>(case, shape, k_major, unit, |variant| {
            let is_shallow = variant.name() == "few" && variant.setting("n") > Some(32);
            reached += usize::from(is_shallow);
            is_shallow
        })?;
        assert_ne!(reached, 0);
        Ok(())
    });
}
for_types!(sanitized_the_shallow_kernel_is_exact: f16 bf16);

/// Its epilogue goes around shared memory, and reads no column of `c` that another block writes.
#[test]
fn sanitized_the_shallow_kernel_adds_to_an_odd_output() {
    Property::new().on(hopper_devices()).example(|case| {
        let (m, n, small) = (21, 203, || Values::<f32>::integers(-3..=3));
        let a = case.input::<bf16>("a", packed([m, 1]), Values::integers(-3..=3));
        let b = case.input::<bf16>("b", packed([1, n]), Values::integers(-3..=3));
        let (bias, old) = (case.input("bias", packed([n]), small()), case.array([m, n], small()));
        let c = case.in_place("c", packed([m, n]), &old, |at| {
            let product = a[[at[0], 0]].to_f32() * b[[0, at[1]]].to_f32();
            product + 2.0f32 * old[at] + bias[[at[1]]]
        });
        let mut reached = 0;
        case.launch_configurations::<Gemm<bf16, f32>>(
            |variant| {
                let is_shallow = variant.name() == "few" && variant.setting("n") == Some(96);
                reached += usize::from(is_shallow);
                is_shallow
            },
            |on| {
                GemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c))
                    .beta(2.0)
                    .bias(on.slice(&bias))
            },
        )?;
        assert_ne!(reached, 0);
        Ok(())
    });
}

/// One launch pads both operands, along k or across it.
fn sanitized_two_unaligned_operands_are_exact<T: Float>() {
    let cases = [([2, 9, 17, 523], [true, true]), ([1, 261, 3, 259], [false, true])];
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &(shape, k_major)| {
        let mut is_first = true;
        product_in_units::<T>(case, shape, k_major, 1, |variant| {
            variant.name() == "hopper" && std::mem::take(&mut is_first)
        })?;
        assert!(!is_first);
        Ok(())
    });
}
for_types!(sanitized_two_unaligned_operands_are_exact: f16 bf16);

/// With several tiles each way, and every stage filled twice.
fn sanitized_the_wide_portable_tile_is_exact<T: Float>() {
    let cases = [[1, 140, 270, 408], [2, 128, 256, 64]];
    in_turn(Property::new().on(hopper_devices()), &cases, |case, &shape| {
        let mut reached = 0;
        product::<T>(case, shape, [true; 2], |variant| {
            let is_wide = variant.name() == "portable" && variant.setting("n") == Some(256);
            reached += usize::from(is_wide);
            is_wide
        })?;
        assert_ne!(reached, 0);
        Ok(())
    });
}
for_types!(sanitized_the_wide_portable_tile_is_exact: f16 bf16);

/// Each side may be the thin one, with either order of the other, past a strip and past a run.
fn the_cpus_thin_kernel_is_exact<T: Float>() {
    let shapes =
        [[2, 1, 259, 37], [1, 4, 275, 19], [2, 261, 1, 18], [1, 273, 3, 17], [1, 2, 18, 4115]];
    let cases = shapes.map(|shape| [(shape, [true; 2]), (shape, [false; 2])]).concat();
    let devices = ["cpu", "cpu-checked"].map(|name| Device::open(name).unwrap());
    in_turn(Property::new().on(devices), &cases, |case, &(shape, k_major)| {
        let mut reached = 0;
        product::<T>(case, shape, k_major, |variant| {
            let is_thin = settings(variant, ["m", "n"]).contains(&4);
            reached += usize::from(is_thin);
            is_thin
        })?;
        assert_ne!(reached, 0);
        Ok(())
    });
}
for_types!(the_cpus_thin_kernel_is_exact: f32 f64 f16 bf16);

/// Values are narrow, as the reference is slow. The widest of a head's two sizes picks the kernel.
fn every_attention_configuration_takes_several_tasks<T: Float>() {
    let long = |widths, causal| Drawn {
        heads: [1, 3],
        widths,
        causal,
        forces_configurations: true,
        ..Drawn::plain(260, 140, 0)
    };
    let cases = [
        Drawn { key_lens: Some(vec![133]), ..long([8, 8], Some(Causal::BottomRight)) },
        long([2, 33], Some(Causal::TopLeft)),
        Drawn { heads: [1, 2], ..long([65, 2], Some(Causal::BottomRight)) },
        Drawn { bias: Some(([1, 1, 260, 140], f64::NEG_INFINITY)), ..long([3, 3], None) },
        Drawn { batch: 3, queries: 1, keys: 800, ..long([40, 8], None) },
        Drawn {
            queries: 5,
            keys: 1100,
            heads: [1, 2],
            ..long([72, 70], Some(Causal::BottomRight))
        },
        Drawn { queries: 2, keys: 600, key_lens: Some(vec![531]), ..long([8, 19], None) },
    ];
    in_turn(Property::new().on(hopper_devices()), &cases, attention::<T>);
}
for_types!(every_attention_configuration_takes_several_tasks: f32 f16 bf16);

#[test]
fn configurations_have_names_and_others_are_refused() -> Result<()> {
    let stream = Device::open("cpu-checked-sm90")?.stream()?;
    let (x, mut y) = (stream.zeros::<f16>(512 * 64)?, stream.zeros(512 * 64)?);
    let (x, y) = (x.view([1, 1, 512, 64])?, y.view_mut([1, 1, 512, 64])?);
    let args = AttentionArgs::new(x, x, x, y);
    let names = Vec::from_iter(
        Attention::configurations(stream.device(), &args)?.iter().map(Variant::to_string),
    );
    let due = [
        "hopper,m=128,n=128,stages=4,split=1",
        "hopper,m=128,n=128,stages=4,split=2",
        "hopper,m=192,n=96,stages=4,split=1",
        "hopper,m=256,n=64,stages=4,split=1",
        "portable,m=64,n=64,stages=2,split=1",
        "portable,m=128,n=64,stages=2,split=1",
    ];
    assert_eq!(names, due);
    let forged = Variant::specialized("hopper")
        .configured(&["m", "n", "stages", "split"], [128, 128, 99, 1]);
    assert_says(
        Attention::launch_variant(&stream, args, forged),
        &["Attention", "stages=99", "not among"],
    );
    Ok(())
}

#[test]
fn the_tuner_tries_configurations_on_request() -> Result<()> {
    let stream = Device::open("cpu-checked-sm90")?.stream()?;
    let (x, mut y) = (stream.upload(&[bf16::ONE; 64])?, stream.zeros::<bf16>(64)?);
    let args = GemmArgs::new(x.view([8, 8])?, x.view([8, 8])?.t(), y.view_mut([8, 8])?);
    let all = Gemm::configurations(stream.device(), &args)?;
    for tried in [false, true] {
        let tuner =
            Tuner::in_memory().timer(Timer::new().warm_up(0).samples(1)).configurations(tried);
        let report = tuner.tune::<Gemm<bf16>>(&stream, &args)?;
        let timed = |it: &Variant| {
            report
                .candidates
                .iter()
                .any(|own| own.choice == Choice::Variant(*it) && own.outcome.is_ok())
        };
        assert_eq!(all.iter().filter(|it| timed(it)).count(), if tried { 9 } else { 0 });
    }
    Ok(())
}
