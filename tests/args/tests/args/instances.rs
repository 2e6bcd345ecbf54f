//! A launch reaches the instance that its type names.

use args_tests::instances::*;
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::{assert_says, stream};

fn repeat<T: Element, const N: usize, const REVERSED: bool>() -> Result<Vec<f32>> {
    let values = std::array::from_fn(|index| T::from(index).unwrap());
    let mut out = [T::zero(); 4];
    Repeat::<T, N, REVERSED>::run(RepeatArgs { tag: 10, values, out: (&mut out).into() })?;
    Ok(out.iter().map(|value| value.to_f32().unwrap()).collect())
}

#[test]
fn each_listed_instance_runs_its_own_code() -> Result<()> {
    assert_eq!(repeat::<bf16, 3, false>()?, [10.0, 11.0, 12.0, 10.0]);
    assert_eq!(repeat::<bf16, 3, true>()?, [12.0, 11.0, 10.0, 12.0]);
    assert_eq!(repeat::<f16, 3, false>()?, [10.0, 11.0, 12.0, 10.0]);
    assert_eq!(repeat::<f16, 3, true>()?, [12.0, 11.0, 10.0, 12.0]);
    assert_eq!(repeat::<f64, 2, false>()?, [10.0, 11.0, 10.0, 11.0]);
    assert_eq!(repeat::<f64, 2, true>()?, [11.0, 10.0, 11.0, 10.0]);
    Ok(())
}

#[test]
fn an_unlisted_instance_names_those_that_were_built() {
    let parts = ["Repeat<f64, 3, true>", "built only as", "Repeat<f64, 2, true>", "attribute"];
    assert_says(repeat::<f64, 3, true>().map(drop), &parts);
}

#[test]
fn a_kernel_for_other_architectures_is_an_error_at_launch() {
    assert_says(Elsewhere::launch(&stream(), ()), &["Elsewhere", "no code for", "gfx908"]);
}

#[test]
fn a_functor_gets_its_own_struct_inside_a_skeleton() -> Result<()> {
    let table = Table { offset: -3, entries: (&[100i64, 1 << 40]).into() };
    let mut found = [0; 3];
    Elementwise::<LookUp>::run(ElementwiseArgs::new(table, (&[1u8, 2, 0],), &mut found))?;
    assert_eq!(found, [(1 << 40) - 3, -1, 97]);
    Ok(())
}
