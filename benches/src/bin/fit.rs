//! Fits the constants of GEMM's cost models to the JSON of `benchmark --sweep`, and prints them.

use std::path::Path;

use anyhow::{Result, ensure};
use tilekit_benchmark::case::Case;
use tilekit_benchmark::results::{Results, Row};

#[path = "../../../src/ops/gemm/cost.rs"]
mod gemm;
#[path = "../../../src/pipeline/cost.rs"]
mod pipeline;

use gemm::Access;

/// Of the cards that the constants are for.
const MULTIPROCESSORS: usize = 132;
/// The time of an empty launch, which the models leave out.
const LAUNCH_US: f32 = 3.5;
/// The cases that are listed.
const WORST: usize = 10;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Constants(gemm::Constants, pipeline::Constants);

enum Kernel {
    Hopper(pipeline::Launch),
    Doubles([usize; 3]),
    Few([usize; 3]),
    Tiles([usize; 3]),
}

/// One case, with the time of each configuration.
struct Sweep {
    name: String,
    product: gemm::Product,
    times: Vec<(Kernel, f32)>,
    best: f32,
}

impl Sweep {
    fn of(row: &Row) -> Option<Self> {
        let case: Case = row.case.parse().ok().filter(|it: &Case| it.op == "gemm")?;
        let [m, n, k] = case.extents().ok()?;
        let element_bytes =
            case.element.trim_start_matches(char::is_alphabetic).parse::<usize>().ok()? / 8;
        let is_round = |len: usize| (len * element_bytes).is_multiple_of(16);
        let turned = [case.has("tn") || case.has("tt"), case.has("tn") || case.has("nn")];
        let [a, b] =
            [(m, turned[0]), (n, turned[1])].map(|(rows, is_turned)| match is_turned && rows > 1 {
                true => (Access::AcrossK, is_round(rows)),
                false => (
                    if is_round(k) { Access::Packs } else { Access::AlongK },
                    is_round(k) || rows == 1,
                ),
            });
        let (sizes, multiprocessors) = ([1, m, n, k], MULTIPROCESSORS);
        let product = gemm::Product {
            sizes,
            element_bytes,
            access: [a.0, b.0],
            suit_tma: [a.1, b.1],
            multiprocessors,
        };
        let hopper = |[rows, cols]: [usize; 2], cluster, splits, shifts: bool| {
            Kernel::Hopper(pipeline::Launch {
                sizes,
                tile: [rows, cols, 128 / element_bytes],
                cluster,
                splits,
                shifted: product.suit_tma.map(|suits| !suits && shifts),
                copied: product.suit_tma.map(|suits| !suits && !shifts),
                products: 1,
                output_bytes: element_bytes,
                multiprocessors,
            })
        };
        let timed = |(name, &us): (&String, &f64)| {
            let values = Vec::from_iter(name.split([',', '=']).filter_map(|it| it.parse().ok()));
            let kernel = match (name.split(',').next()?, &values[..]) {
                ("hopper", &[rows, cols, _, down, across, splits]) => {
                    hopper([rows, cols], [down, across], splits, false)
                }
                ("hopper", &[rows, cols, _, _, splits]) => {
                    hopper([rows, cols], [1, 1], splits, true)
                }
                ("hopper", &[rows, cols, splits]) => Kernel::Doubles([rows, cols, splits]),
                ("few", &[rows, warps, splits]) => Kernel::Few([rows, warps, splits]),
                // The wide tile has a rule of its own.
                ("portable", &[rows, cols @ ..=128, splits]) => Kernel::Tiles([rows, cols, splits]),
                _ => return None,
            };
            Some((kernel, us as f32))
        };
        let times = Vec::from_iter(row.measured.sweep.iter().filter_map(timed));
        let best = times.iter().map(|it| it.1).reduce(f32::min)?;
        Some(Self { name: row.case.clone(), product, times, best })
    }

    /// Each configuration's time by the model, and as it was measured.
    fn predicted(&self, Constants(it, of_pipeline): &Constants) -> impl Iterator<Item = [f32; 2]> {
        self.times.iter().map(move |(kernel, us)| {
            let model = match *kernel {
                Kernel::Hopper(ref launch) => it.hopper_start + launch.microseconds(of_pipeline),
                Kernel::Doubles(plan) => self.product.doubles(plan, it),
                Kernel::Few(plan) => self.product.few(plan, it),
                Kernel::Tiles(plan) => self.product.tiles(plan, it),
            };
            [LAUNCH_US + model, *us]
        })
    }

    /// How many times as long the model's choice takes as the best.
    fn regret(&self, constants: &Constants) -> f32 {
        let choice = self.predicted(constants).min_by(|a, b| a[0].total_cmp(&b[0]));
        choice.map_or(1.0, |[_, us]| us / self.best)
    }

    /// The mean square of the errors' logarithms, in which what is or seems quick counts most, and each
    /// kernel alike; and what a wrong choice loses, in which a cliff counts most.
    fn loss(&self, constants: &Constants) -> f32 {
        let (mut sums, mut choice) = ([(0.0, 0.0); 3], [f32::MAX; 2]);
        for ([model, us], (kernel, _)) in self.predicted(constants).zip(&self.times) {
            let (errors, count) = &mut sums[kernel.index()];
            *errors += (model / us).ln().powi(2) * (self.best / us.min(model)).min(1.0).powi(2);
            *count += 1.0;
            choice = if model < choice[0] { [model, us] } else { choice };
        }
        let errors: f32 =
            sums.iter().map(|&(errors, count): &(f32, f32)| errors / count.max(1.0)).sum();
        let lost = (choice[1] / self.best).ln();
        errors + lost / 2.0 + 8.0 * lost * lost
    }
}

impl Kernel {
    fn index(&self) -> usize {
        match self {
            Self::Hopper(_) | Self::Doubles(_) => 0,
            Self::Few(_) => 1,
            Self::Tiles(_) => 2,
        }
    }
}

/// Scales one of the first `count` constants at a time, by ever smaller factors, while that lowers the loss.
fn fitted(sweeps: &[Sweep], mut constants: Constants, count: usize) -> Constants {
    let loss = |it: &Constants| sweeps.iter().map(|sweep| sweep.loss(it)).sum::<f32>();
    let mut least = loss(&constants);
    for step in [1.5, 1.5, 1.3, 1.3, 1.3, 1.15, 1.15, 1.15, 1.07, 1.07, 1.07, 1.03, 1.03f32] {
        for index in 0..count {
            for factor in [step, 1.0 / step] {
                let mut tried = constants;
                bytemuck::cast_slice_mut::<_, f32>(std::slice::from_mut(&mut tried))[index] *=
                    factor;
                let lower = Some(loss(&tried)).filter(|&it| it < least - 1e-4);
                (least, constants) = lower.map_or((least, constants), |loss| (loss, tried));
            }
        }
    }
    for value in bytemuck::cast_slice_mut::<_, f32>(std::slice::from_mut(&mut constants)) {
        *value = format!("{value:.2e}").parse().unwrap_or(*value);
    }
    constants
}

fn main() -> Result<()> {
    let (mut sweeps, mut bytes) = (Vec::new(), size_of::<Constants>());
    for path in std::env::args_os().skip(1) {
        if path == "--keep-pipeline" {
            bytes = size_of::<gemm::Constants>();
            continue;
        }
        sweeps.extend(Results::read(Path::new(&path))?.cases.iter().filter_map(Sweep::of));
    }
    ensure!(
        !sweeps.is_empty(),
        "usage: fit [--keep-pipeline] FILE...\nThey hold GEMM cases from `benchmark --sweep`."
    );
    let before = Constants(gemm::FITTED, pipeline::FITTED);
    let after = fitted(&sweeps, before, bytes / 4);
    println!("src/ops/gemm/cost.rs: {:?}\nsrc/pipeline/cost.rs: {:?}", after.0, after.1);
    for (title, constants) in [("As they stand", before), ("As fitted", after)] {
        let mut regrets = Vec::from_iter(sweeps.iter().map(|it| (it.regret(&constants), &it.name)));
        let mean = (regrets.iter().map(|it| it.0.ln()).sum::<f32>() / regrets.len() as f32).exp();
        regrets.sort_by(|a, b| b.0.total_cmp(&a.0));
        println!("{title}, the choice takes {mean:.3}× the best time, and at worst:");
        regrets.iter().take(WORST).for_each(|(regret, name)| println!("  {regret:.2}× on {name}"));
    }
    Ok(())
}
