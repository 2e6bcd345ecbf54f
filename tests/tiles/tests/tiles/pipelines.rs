//! The tile layer's products, reductions and channels. All values are whole, so sums are exact.

use tilekit::prelude::*;
use tilekit::testing::*;
use tilekit::{Pipelined, TileFn};
use tiles_tests::pipelines::*;

pub fn everywhere() -> Property {
    let from_ptx = std::env::var("CUDA_FORCE_PTX_JIT").is_ok_and(|value| value == "1");
    Property::new().variants_due(move |variant, device| {
        variant.is_portable() || (device.arch == "sm_90" && (device.checked || !from_ptx))
    })
}

fn on_rdna_layouts() -> Property {
    Property::new().on([Device::open("cpu-checked").unwrap()])
}

fn whole<T: Element>(case: &mut Case<'_>, name: &str, placement: Placement) -> Input<T> {
    case.input(name, placement, Values::integers(-1..=1))
}

fn orders<T: Float, F>(property: fn() -> Property, is_even: bool)
where
    F: for<'a> TileFn<Args<'a> = OrdersArgs<'a, T>>,
{
    let test = |case: &mut Case<'_>, [m, n, k]: [usize; 3], place: fn([usize; 3]) -> Placement| {
        let order = |row, col| if is_even { [row, col] } else { [col, row] };
        let ([a_rows, a_cols], [b_rows, b_cols]) = (order(m, k), order(k, n));
        let a = whole::<T>(case, "a", place([2, a_rows, a_cols]));
        let b = whole::<T>(case, "b", place([2, b_rows, b_cols]));
        let scales = case.input::<f32>("row_scales", packed([m]), Values::integers(-9..=9));
        let bias = case.input::<f32>("bias", packed([n]), Values::integers(-99..=99));
        let residual = whole::<f32>(case, "residual", place([2, m, n]));
        let c = case.output::<f32>("c", place([2, m, n]), |at| {
            let of = |x: &Input<T>, [row, col]: [usize; 2]| x[[at[0], row, col]].to_f32().unwrap();
            let sum: f32 = (0..k).map(|i| of(&a, order(at[1], i)) * of(&b, order(i, at[2]))).sum();
            Real::from(sum * scales[[at[1]]] + bias[[at[2]]] + residual[at])
        });
        case.launch::<Pipelined<F>>(|on| OrdersArgs {
            a: on.view(&a).into(),
            b: on.view(&b).into(),
            row_scales: on.slice(&scales),
            bias: on.slice(&bias),
            residual: on.view(&residual).into(),
            c: on.view_mut(&c).into(),
        })
    };
    property().example(|case| test(case, [200, 72, 136], |shape| packed(shape).offset(0)));
    let sizes = [lengths(1..=70), lengths(1..=70), lengths(0..=40)];
    property().cases(4).check(sizes, |case, sizes| test(case, sizes, strided));
}

#[test]
fn sanitized_either_operand_may_lie_either_way() {
    orders::<bf16, Orders<bf16, 0>>(everywhere, true);
    orders::<f16, Orders<f16, 1>>(everywhere, false);
}

#[test]
fn f32_is_multiplied_in_plain_arithmetic() {
    orders::<f32, Orders<f32, 1>>(everywhere, false);
    chain::<f32, Chain<f32, 0>>(everywhere);
}

fn chain<T: Float, F>(property: fn() -> Property)
where
    F: for<'a> TileFn<Args<'a> = ChainArgs<'a, T>>,
{
    for (m, k) in [(330, 20), (64, 136)] {
        property().example(|case| {
            let (a, b) =
                (whole::<T>(case, "a", rows([m, k])), whole::<T>(case, "b", rows([64, k])));
            let w = whole::<T>(case, "w", rows([64, 64]));
            let of = |x: &Input<T>, at: [usize; 2]| x[at].to_f32().unwrap();
            let h = Array::from_fn([m, 64], |at| {
                (0..k).map(|i| of(&a, [at[0], i]) * of(&b, [at[1], i])).sum::<f32>()
            });
            let out = case.output::<f32>("out", packed([m, 64]).offset(0), |at| {
                let terms = (at[0] % 64..64).map(|i| h[[at[0], i]] * of(&w, [i, at[1]]));
                Real::from(terms.sum::<f32>())
            });
            let row_max = case.output::<f32>("row_max", strided([m, 1]), |at| {
                Real::from((0..64).map(|col| h[[at[0], col]]).fold(f32::MIN, f32::max))
            });
            let sums = case.output::<f32>("column_sums", strided([m.div_ceil(64), 64]), |at| {
                Real::from((64 * at[0]..m).take(64).map(|row| h[[row, at[1]]]).sum::<f32>())
            });
            case.launch::<Pipelined<F>>(|on| ChainArgs {
                a: on.view(&a).into(),
                b: on.view(&b).into(),
                w: on.view(&w).into(),
                out: on.view_mut(&out).into(),
                row_max: on.view_mut(&row_max).into(),
                column_sums: on.view_mut(&sums).into(),
            })
        });
    }
}

#[test]
fn sanitized_a_product_is_reduced_and_feeds_the_next_from_registers_or_shared_memory() {
    chain::<f16, Chain<f16, 0>>(everywhere);
    chain::<bf16, Chain<bf16, 1>>(everywhere);
}

#[test]
fn the_layouts_of_gfx11_and_gfx12_give_the_same() {
    orders::<f16, OrdersOnRdna<f16, 2>>(on_rdna_layouts, true);
    orders::<f16, OrdersOnRdna<f16, 3>>(on_rdna_layouts, false);
    chain::<f16, ChainOnRdna<f16, 2>>(on_rdna_layouts);
    chain::<f16, ChainOnRdna<f16, 3>>(on_rdna_layouts);
}

/// On a card this also watches ptxas, which has given the held registers to the second product.
#[test]
fn sanitized_an_operand_stays_in_registers_while_warpgroups_take_turns() {
    everywhere().example(|case| {
        let a = whole::<bf16>(case, "a", rows([130, 120]));
        let (b, w) =
            (whole::<bf16>(case, "b", rows([260, 120])), whole::<bf16>(case, "w", rows([260, 8])));
        let of = |x: &Input<bf16>, at: [usize; 2]| x[at].to_f32();
        let h = Array::from_fn([130, 260], |at| {
            (0..120).map(|i| of(&a, [at[0], i]) * of(&b, [at[1], i])).sum::<f32>()
        });
        let out = case.output::<f32>("out", rows([130, 8]), |at| {
            Real::from((0..260).map(|i| h[[at[0], i]] * of(&w, [i, at[1]])).sum::<f32>())
        });
        case.launch::<Pipelined<Held<bf16>>>(|on| HeldArgs {
            a: on.view(&a).into(),
            b: on.view(&b).into(),
            w: on.view(&w).into(),
            out: on.view_mut(&out).into(),
        })
    });
}

#[test]
fn sanitized_comparisons_mix_with_floats_and_a_broadcast_batch_ends_in_zeros() {
    everywhere().example(|case| {
        let x = whole::<f16>(case, "x", packed([8, 8]).offset(0));
        let out = case.output::<f32>("out", packed([3, 8, 8]), |at| {
            let terms = (0..8).map(|i| x[[at[1], i]].to_f32() * x[[i, at[2]]].to_f32());
            let square = if at[0] < 2 { terms.sum() } else { 0.0 };
            Real::from(if square < 0.0 { -0.5 } else { square / 4.0 })
        });
        case.launch::<Pipelined<LeakyNext<f16>>>(|on| NextArgs {
            x: on.view(&x).broadcast([3, 8, 8]).unwrap().into(),
            out: on.view_mut(&out).into(),
        })
    });
}

#[test]
fn the_manual_shows_each_layout_as_the_code_has_it() -> Result<()> {
    let mut cells = [u32::MAX; 4 * 256];
    Pictures::run_on(&Device::open("cpu")?, (&mut cells).into())?;
    let line = |row: &[u32]| {
        String::from_iter(row.iter().map(|cell| format!("{:>3}.{}", cell / 10, cell % 10))) + "\n"
    };
    let names = ["mma.sync and wgmma", "MFMA", "WMMA of gfx11", "WMMA of gfx12"];
    let pictures = names.iter().zip(cells.chunks(256)).map(|(name, cells)| {
        format!("\n{name}:\n\n```text\n{}```\n", String::from_iter(cells.chunks(16).map(line)))
    });
    let pictures = String::from_iter(pictures);
    let manual = include_str!("../../../../docs/register-layouts.md");
    assert!(manual.ends_with(&pictures), "docs/register-layouts.md must end with:{pictures}");
    Ok(())
}
