//! Users' functors in the built-in skeletons. All values are whole, so sums are exact.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;
use tiles_tests::functors::*;

/// The last tile of `a` has one row, which starts aligned though the stride is odd; `b` may have one too.
#[test]
fn floats_are_multiplied_into_halves_with_a_single_row_in_a_tile() {
    for [m, n, k] in [[129, 70, 8], [8, 1, 64]] {
        Property::new().variants_due(|it, _| it.name() == "portable").example(|case| {
            let rows = packed([m, k]).strides([k as isize + 1, 1]).offset(0);
            let a = case.input::<f32>("a", rows, Values::integers(-3..=3));
            let b = case.input::<f32>("b", packed([k, n]).offset(0), Values::integers(-3..=3));
            let c = case.output::<f16>("c", packed([m, n]), |at| {
                f16::from_f32((0..k).map(|i| a[[at[0], i]] * b[[i, at[1]]]).sum())
            });
            case.launch::<FusedGemm<Narrowed>>(|on| {
                FusedGemmArgs::new((), on.view(&a), on.view(&b), on.view_mut(&c))
            })
        });
    }
}

#[test]
fn a_reduction_of_columns_sees_only_elements_that_exist() {
    Property::new().variants_due(|it, _| it.name() == "columns").example(|case| {
        let x = case.input::<f32>("x", packed([100, 3]), Values::integers(1..=9));
        let y = case
            .output::<f32>("y", packed([3]), |at| (0..100).map(|row| x[[row, at[0]]]).sum::<f32>());
        case.launch::<Fold<PositiveSum>>(|on| {
            FoldArgs::new((), on.view(&x), on.view_mut(&y)).axis(0)
        })
    });
}

#[test]
fn inputs_of_two_types_give_outputs_of_two_others() {
    Property::new().cases(16).check(shapes(0..=4, 500), |case, shape| {
        let x = case.input::<f16>("x", strided(&shape), Values::integers(-99..=99));
        let y = case.input::<i8>("y", strided(&shape), Values::any());
        let sum = |at: &[usize]| f64::from(x[at]) + f64::from(y[at]);
        let (sums, signs) = (
            case.output("sums", strided(&shape), sum),
            case.output::<bool>("signs", strided(&shape), |at| sum(at) < 0.0),
        );
        case.launch::<Zip<SumAndSign>>(|on| {
            ZipArgs::new((), (on.view(&x), on.view(&y)), (on.view_mut(&sums), on.view_mut(&signs)))
        })
    });
    let refused =
        Zip::<SumAndSign>::run(ZipArgs::new((), (f16::ONE, 1), (&mut [0.0; 2], &mut [false])));
    assert!(
        refused.unwrap_err().to_string().contains("`outputs[1]` is [1] and `outputs[0]` is [2]")
    );
}

/// Between them the shapes have several tiles, teams, and several segments of columns.
#[test]
fn a_scan_keeps_the_order_of_an_operator_that_does_not_commute() {
    for (shape, axis, due) in
        [([1, 20_000], 1, "tiles"), ([7, 300], 1, "lines"), ([9000, 3], 0, "columns")]
    {
        Property::new()
            .variants_due(move |it, device| it.name() == due && device.id != "cpu")
            .example(|case| {
                // An odd factor loses no bits.
                let maps = Array::from_fn(shape, |at| {
                    ((at[0] * 31 + at[1]) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1 << 32
                });
                let results = maps.map_lanes(axis, |lane| {
                    let compose = |(factor, term): &mut (u32, u32), &map: &u64| {
                        let next = (map >> 32) as u32;
                        (*factor, *term) = (
                            factor.wrapping_mul(next),
                            term.wrapping_mul(next).wrapping_add(map as u32),
                        );
                        Some(u64::from(*factor) << 32 | u64::from(*term))
                    };
                    lane.iter().scan((1, 0), compose).collect()
                });
                let x = case.in_place("x", packed(shape), &maps, |at| results[at]);
                case.launch::<ScanWith<Affine>>(|on| {
                    ScanWithArgs::in_place((), on.view_mut(&x)).axis(axis)
                })
            });
    }
}

#[test]
fn a_predicate_keeps_elements() {
    Property::new().cases(4).check(lengths(0..=9000), |case, len| {
        let x = case.input::<f32>("x", strided([len]), Values::any());
        let kept = Vec::from_iter(x.as_slice().iter().copied().filter(|&x| x > 0.5));
        let y = case.output::<f32>("y", packed([kept.len()]), |at| kept[at[0]]);
        let count = case.output::<i64>("count", packed([1]), |_| kept.len() as i64);
        case.launch::<SelectIf<Above>>(|on| {
            SelectIfArgs::new(0.5, on.view(&x), on.view_mut(&y), on.slice_mut(&count))
        })
    });
}

#[test]
fn a_row_formula_has_columns_operands_of_other_types_and_a_second_output() {
    let shapes = [[70, 17], [333, 3], [3, 1072], [1, 20_003], [2, 20_000]];
    let next = std::cell::Cell::new(0);
    let is_due = |it: Variant, device: &DeviceInfo| device.id != "cpu" || it.name() == "streamed";
    Property::new().cases(5).variants_due(is_due).check(Just(()), |case, ()| {
        let shape @ [rows, cols] = shapes[next.replace(next.get() + 1) % 5];
        let x = case.input::<bf16>(
            "x",
            packed(shape).offset(0),
            Values::integers(-9..=9).with([bf16::NAN]),
        );
        let lens = case.input::<u32>("lens", packed([rows]), Values::integers(0..=cols as i32));
        let weight = case.input::<f32>("weight", packed([cols]), Values::integers(1..=3));
        let offsets = case.input::<i8>("offsets", packed([rows * cols]), Values::any());
        let score = |row: usize, col: usize| {
            f32::from(x[[row, col]]) * weight[[col]] + f32::from(offsets[[row * cols + col]])
        };
        let masked = |row: usize, col: usize| {
            score(row, col) + if col < lens[[row]] as usize { 0.0 } else { f32::NEG_INFINITY }
        };
        let y = case.output::<bf16>("y", packed(shape).offset(0), |at| {
            bf16::from_f32(masked(at[0], at[1]))
        });
        let wide = case
            .output::<f32>("wide", packed([rows * cols]), |at| score(at[0] / cols, at[0] % cols));
        let places = case.output::<i64>("places", packed([rows]), |at| {
            let best = (0..cols).fold(0, |best, col| {
                if masked(at[0], col) > masked(at[0], best) { col } else { best }
            });
            (0..cols).find(|&col| masked(at[0], col).is_nan()).unwrap_or(best) as i64
        });
        case.launch::<Rowwise<Peak>>(|on| {
            let (lens, weight, offsets) = (on.slice(&lens), on.slice(&weight), on.slice(&offsets));
            let args = PeakArgs {
                lens,
                weight,
                offsets,
                wide: on.slice_mut(&wide),
                places: Some(on.slice_mut(&places)),
            };
            RowwiseArgs::new(args, on.view(&x), on.view_mut(&y))
        })
    });
}

#[test]
fn one_epilogue_serves_scaled_grouped_and_packed_products() -> Result<()> {
    for device in devices() {
        let stream = device.stream()?;
        let (a, b) = ([1.0, -2.0].map(f16::from_f32), [3.0, 4.0].map(f16::from_f32));
        let (a, b, codes) = (stream.upload(&a)?, stream.upload(&b)?, stream.upload(&[3i8, 4])?);
        let (scales, sizes) = (stream.upload(&[1.0f32, 0.5])?, stream.upload(&[2])?);
        let (a, mut c) = (a.view([2, 1])?, [(); 3].map(|()| stream.zeros::<f32>(4).unwrap()));
        let args = ScaledGemmArgs::fused(-5.0, a, b.view([1, 2])?, c[0].view_mut([2, 2])?);
        ScaledGemm::<AtLeast>::launch(&stream, args.b_scales(&scales, Grain::Column))?;
        let args =
            GroupedGemmArgs::fused(-5.0, a, b.view([1, 1, 2])?, &sizes, c[1].view_mut([2, 2])?);
        GroupedGemm::<AtLeast>::launch(&stream, args.b_scales(&scales, Grain::Column))?;
        let weights = Weights::int4(codes.view([1, 2])?, scales.view([1, 2])?, 32);
        let weights = PackedWeights::new(&stream, weights)?;
        PackedGemm::<AtLeast>::launch(
            &stream,
            PackedGemmArgs::fused(-5.0, a, &weights, c[2].view_mut([2, 2])?),
        )?;
        for c in &c {
            assert_eq!(stream.download(c)?, [3.0, 2.0, -5.0, -4.0], "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_formula_with_no_reduction_sums_down_its_columns_in_place() {
    for shape @ [rows, cols] in [[50, 601], [3, 4101]] {
        Property::new().variants_due(|it, _| it.name() == "streamed").example(|case| {
            let [x, dy] = ["x", "dy"]
                .map(|name| case.input::<f32>(name, packed(shape), Values::integers(-3..=3)));
            let weight = case.input::<f32>("weight", packed([cols]), Values::integers(-3..=3));
            let old = case.array::<f32>(shape, Values::integers(1..=9));
            let dx =
                case.in_place("dx", packed(shape), &old, |at| dy[at] * weight[[at[1]]] + old[at]);
            let sums = [true, false].map(|is_weighted| {
                let term = |at: [usize; 2]| dy[at] * if is_weighted { x[at] } else { 1.0 };
                case.output("sums", packed([cols]), |at| {
                    (0..rows).fold(0.0, |sum, row| sum + term([row, at[0]]))
                })
            });
            case.launch::<ColumnSums<ScaleGradient>>(|on| {
                let args = ColumnSumsArgs::new(on.slice(&weight), on.view(&x), on.view_mut(&dx));
                let args = args.second(on.view(&dy)).accumulate();
                args.first_sums(on.slice_mut(&sums[0])).second_sums(on.slice_mut(&sums[1]))
            })
        });
    }
}
