//! Waivers, floats that do not fit their integers, and the profile.

use tilekit::jit::{Module, Source};
use tilekit::prelude::*;
use tilekit::testing::{Profile, allow_races, profile};

const KERNELS: &str = "\u{feff}__global__ void meant(int* flag) {\r
  *flag = 1;  // tilekit: allow(race)\r
}\r
__global__ void unmarked(int* flag) {\r
  flag[0] = 1;\r
  flag[1] = 1;\r
}\r
__global__ void truncated(int* out, float x) { *out = x; }\r
__global__ void saturated(int* out, float x) { *out = __float2int_rz(x); }\r
__global__ void between(int* flag) {\r
  if (threadIdx.x == 0) *flag = 1;\r
  if (threadIdx.x == 1) *flag = 2;  // tilekit: allow(race)\r
  if (threadIdx.x == 2) *flag = 3;\r
}\r
";
const FILE: &str = "my é.cu";

fn module(source: &Source) -> Result<Module> {
    // SAFETY: the device is checked.
    unsafe { Module::compile(&Device::open("cpu-checked")?, source) }
}

#[test]
fn a_waiver_covers_its_line_and_no_other() -> Result<()> {
    let module = module(&Source::new(FILE, KERNELS))?;
    let run = |name| {
        let plan = Plan::new(Dim3::x(2), Dim3::x(64));
        module.function(name)?.run(plan, (SliceMut::from(&mut [0i32; 2]),))
    };
    let assert_races_at = |outcome: Result<()>, line| {
        let report = outcome.unwrap_err().to_string();
        assert!(report.contains("race") && report.contains(&format!("{FILE}:{line}")), "{report}");
    };
    run("meant")?;
    allow_races(&[(FILE, 5), (FILE, 6)], || run("unmarked"))?;
    assert_races_at(allow_races(&[(FILE, 5), ("other.cu", 6)], || run("unmarked")), 6);
    assert_races_at(run("unmarked"), 5);
    assert_races_at(run("between"), 13);
    Ok(())
}

#[test]
fn a_float_that_a_gpu_would_saturate_is_reported() -> Result<()> {
    let module = module(&Source::new(FILE, KERNELS))?;
    let run = |name, x: f32| {
        let (plan, mut out) = (Plan::new(Dim3::x(1), Dim3::x(1)), [0i32]);
        module.function(name)?.run(plan, (SliceMut::from(&mut out), x)).map(|()| out[0])
    };
    assert_eq!(run("truncated", -2147483648.0)?, i32::MIN);
    assert_eq!(run("saturated", 3e9)?, i32::MAX);
    for x in [2147483648.0, -3e9, f32::NAN] {
        let report = run("truncated", x).unwrap_err().to_string();
        assert!(report.contains("range of `int`") && report.contains("é.cu:8"), "{report}");
    }
    Ok(())
}

#[derive(KernelArgs)]
struct TransposeStepArgs<'a> {
    x: View<'a, bf16>,
    y: ViewMut<'a, bf16>,
}

/// Requests and transactions: shared loads, shared stores, global loads and global stores.
fn totals(profile: &Profile) -> [[u64; 2]; 4] {
    [(true, false), (true, true), (false, false), (false, true)].map(|kind| {
        let lines = profile.lines.iter().filter(|it| (it.is_shared, it.writes) == kind);
        lines.fold([0, 0], |sum, it| [sum[0] + it.requests, sum[1] + it.transactions])
    })
}

/// The counts are Nsight Compute's on an H100, for one tile of 64 × 64. It also counts a few turns
/// that step 2's stores lose to other traffic.
#[test]
fn the_profile_of_the_manuals_transposes_is_the_cards() -> Result<()> {
    let names = [1, 2, 3, 4].map(|step| format!("TransposeStep<{step}>"));
    let source = Source::new("steps.hpp", include_str!("../../../../benches/device/steps.hpp"));
    let module = module(
        &names.iter().fold(source, |source, name| source.functor::<TransposeStepArgs<'_>>(name)),
    )?;
    let stream = Device::open("cpu-checked")?.stream()?;
    let (x, mut y) = (stream.zeros::<bf16>(64 * 64)?, stream.zeros::<bf16>(64 * 64)?);
    let mut profile_of = |step: usize, grid, threads| {
        profile(|| {
            let args = TransposeStepArgs { x: x.view([64, 64])?, y: y.view_mut([64, 64])? };
            module.functor(&names[step - 1])?.launch(
                &stream,
                Plan::new(grid, Dim3::x(threads)),
                args,
            )?;
            stream.synchronize()
        })
    };
    let naive = profile_of(1, Dim3::xy(1, 64), 64)?;
    assert_eq!(totals(&naive), [[0, 0], [0, 0], [128, 4096], [128, 256]]);
    assert_eq!(naive.excess_sectors(), 4096 - 256);

    let [turned, spread, wide] = [2, 3, 4].map(|step| profile_of(step, Dim3::x(1), 256).unwrap());
    assert_eq!(totals(&turned), [[128, 4096], [128, 128], [128, 256], [128, 256]]);
    assert_eq!(turned.bank_conflicts(), 128 * 31);
    let table = turned.to_string();
    let worst = table.lines().nth(1).unwrap();
    assert!(
        worst.starts_with("steps.hpp:20 ") && worst.ends_with("32.0×, bank conflicts"),
        "{table}"
    );
    assert_eq!(totals(&spread), [[128, 128], [128, 128], [128, 256], [128, 256]], "{spread}");
    assert_eq!((wide.bank_conflicts(), wide.excess_sectors()), (0, 0), "{wide}");
    assert_eq!(totals(&wide), [[128, 128], [16, 64], [16, 256], [16, 256]]);
    Ok(())
}
