//! What the built-in ops are made with, in a user's hands.

use tilekit::Pipelined;
use tilekit::prelude::*;
use tilekit::testing::*;
use tiles_tests::skeletons::*;

use crate::pipelines::everywhere;

type Gram = Pipelined<GramTiles<Negated>>;

#[test]
fn sanitized_each_split_of_an_adapter_takes_its_share_of_k() {
    let sizes = (lengths(1..=40), lengths(1..=330), 1..=7usize);
    everywhere().cases(5).check(sizes, |case, (m, k, splits)| {
        let x = case.input::<f16>("x", packed([m, k]), Values::integers(-3..=3));
        let each = 64 * k.div_ceil(64).div_ceil(splits);
        let shares = case.output::<f32>("shares", packed([splits, m, m]), |at| {
            let share = at[0] * each..k.min((at[0] + 1) * each);
            -share.fold(0.0, |sum, i| sum + f32::from(x[[at[1], i]]) * f32::from(x[[at[2], i]]))
        });
        case.launch::<Gram>(|on| GramArgs {
            x: on.view(&x).into(),
            shares: on.view_mut(&shares).into(),
        })
    });
}

#[test]
fn a_policy_is_read_from_the_image_and_no_splits_are_refused() -> Result<()> {
    let (cpu, hopper) = (Device::open("cpu")?, Gram::VARIANTS[0]);
    let policy = Gram::policy(hopper, &Device::open("cpu-checked-sm90")?).unwrap();
    assert_eq!([policy.m, policy.n, policy.k, policy.stages], [64, 64, 64, 3]);
    assert_eq!(Gram::policy(hopper, &cpu), None);
    let (x, mut none) = ([f16::ONE; 8], [0.0f32; 0]);
    let args = GramArgs { x: x.view([1, 8])?.into(), shares: none.view_mut([0, 1, 1])?.into() };
    assert!(Gram::run_on(&cpu, args).unwrap_err().to_string().contains("`splits` is 0"));
    Ok(())
}

#[test]
fn a_skeleton_is_launched_twice_by_reference() -> Result<()> {
    let stream = Device::open("cpu-checked")?.stream()?;
    let mut x = stream.upload(&[2.0; 301])?;
    let mut args = x.as_slice_mut();
    for due in [[-2.0; 301], [2.0; 301]] {
        InPlace::<Negated>::launch_by_ref(&stream, &mut args)?;
        assert_eq!(stream.download(args.as_slice())?, due);
    }
    Ok(())
}

#[test]
fn host_work_runs_on_the_plain_cpu_alone() -> Result<()> {
    for (name, runs) in [("cpu", true), ("cpu-checked", false)] {
        let stream = Device::open(name)?.stream()?;
        let mut y = stream.zeros::<usize>(3)?;
        // SAFETY: each task writes its own element of `y`.
        let launched = unsafe {
            stream.launch_on_host(y.as_slice_mut(), 3, |at, task| {
                *(at[0] as *mut usize).add(task) = task + 1
            })
        };
        assert_eq!(launched.is_ok(), runs);
        assert_eq!(stream.download(&y)?, if runs { [1, 2, 3] } else { [0; 3] });
    }
    Ok(())
}
