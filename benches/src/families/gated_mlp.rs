//! `gated-mlp/type/MxNxK/user`: the kernel of examples/tile-kernels, against one product of 2 N columns.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tile_kernels::{GatedMlp, GatedMlpArgs};
use tilekit::{Buffer, Float, Variant, bf16, f16};

use super::{Family, Op, gemm};
use crate::case::Case;
use crate::data::{self, Number};
use crate::forced::launch_as;
use crate::peers::cublas::Product;
use crate::plan::Plan;

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "gated-mlp",
        options: &["user", "portable"],
        plan: typed!(plan, f16 | bf16),
    }],
    cases: &[("tiles", &["gated-mlp/bf16/4096x7168x4096/user"])],
};

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    ensure!(case.has("user"), "there is no built-in gated MLP; add the option `user`");
    let [m, n, k] = case.extents()?;
    let forced = case.has("portable").then_some(Variant::portable("portable"));
    let plan = Plan::new((m * k + 2 * n * k + m * n) * size_of::<T>(), move |bench| {
        let (stream, host) = (&bench.stream, [data::random::<T>(m * k)?, data::random(2 * n * k)?]);
        let (x, weights) = (stream.upload(&host[0])?, stream.upload(&host[1])?);
        let (x, weights) = (x.view([m, k])?, weights.view([2 * n, k])?);
        let (w1, w2) = (weights.narrow(0, ..n)?, weights.narrow(0, n..)?);
        let launch = |y: &mut Buffer<T>| {
            launch_as::<GatedMlp<T>>(
                stream,
                GatedMlpArgs::new(x, w1, w2, y.view_mut([m, n])?),
                forced,
            )
        };
        let product = || Product {
            sizes: [m, 2 * n, k],
            tf32: false,
            a: &host[0],
            b: &host[1],
            a_is_k_by_m: false,
            b_is_k_by_n: false,
            bias: None,
        };
        let (check_ours, check_peer) = (
            |y: &[T]| check([m, n, k], &host, y),
            |c: &[T]| gemm::check(&product(), c, gemm::Partials::Rounded),
        );
        bench.race_op(m * n, launch, &check_ours)?.cublas(product(), &check_peer).run()
    });
    Ok(plan.flops(4 * m * n * k))
}

/// Every element must be written, and a sample that has each row and each column must be right.
fn check<T: Number + Float>(
    [m, n, k]: [usize; 3],
    [x, weights]: &[Vec<T>; 2],
    y: &[T],
) -> Result<()> {
    ensure!(y.par_iter().all(|element| element.is_finite()), "an element is not finite");
    (0..m + n).into_par_iter().try_for_each(|sample| {
        let (row, col) = match sample.checked_sub(m) {
            None => (sample, fastrand::usize(..n)),
            Some(col) => (fastrand::usize(..m), col),
        };
        let [(gate, gate_size), (up, up_size)] = [col, n + col].map(|line| {
            let terms = (0..k).map(|i| x[row * k + i].widen() * weights[line * k + i].widen());
            terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()))
        });
        let silu = gate / (1.0 + (-gate).exp());
        // SiLU's slope stays under 1.1.
        let size = 1.1 * gate_size * up.abs() + up_size * silu.abs();
        let (due, found) = (silu * up, y[row * n + col]);
        let error = data::tolerance::<T>(due, 2.0 * (k as f64).sqrt() * size);
        ensure!(
            (found.widen() - due).abs() <= error,
            "[{row}, {col}] is {found}, not {due} ± {error}"
        );
        Ok(())
    })
}
