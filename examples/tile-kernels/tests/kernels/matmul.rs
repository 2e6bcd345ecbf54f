use tile_kernels::{Matmul, MatmulArgs};
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::{placed, property};

fn matmul<T: Float>(case: &mut Case<'_>, sizes: [usize; 5], aligned: [bool; 3]) -> Outcome {
    let [outer, inner, m, n, k] = sizes;
    let values = || Values::within(-1.0..=1.0);
    let a = case.input::<T>("a", placed([outer, inner, m, k], aligned[0]), values());
    let b = case.input::<T>("b", placed([outer, inner, n, k], aligned[1]), values());
    let (left, right) = (a.reals(), b.reals());
    let c = case.output::<T>("c", placed([outer, inner, m, n], aligned[2]), |at| {
        let matrix = at[0] * inner + at[1];
        let row = &left.as_slice()[(matrix * m + at[2]) * k..][..k];
        let col = &right.as_slice()[(matrix * n + at[3]) * k..];
        row.iter().zip(col).map(|(&a, &b)| a * b).sum::<Real>()
    });
    case.launch::<Matmul<T>>(|on| MatmulArgs::new(on.view(&a), on.view(&b), on.view_mut(&c)))
}

#[test]
fn sanitized_it_matches_its_reference_at_any_size_and_strides() {
    let sizes = ([1..=2usize, 1..=2], [lengths(0..=140), lengths(0..=70), lengths(0..=70)]);
    let drawn = (sizes, [proptest::bool::ANY; 3]);
    property().cases(6).check(drawn, |case, (([outer, inner], [m, n, k]), aligned)| {
        matmul::<f16>(case, [outer, inner, m, n, k], aligned)
    });
}

#[test]
fn sanitized_blocks_take_several_tiles_and_stages_come_round() {
    for sizes in [[1, 3, 130, 8, 24], [1, 1, 257, 264, 40], [1, 1, 20, 24, 329], [2, 1, 3, 5, 0]] {
        property().example(|case| matmul::<bf16>(case, sizes, [true; 3]));
    }
}

#[test]
fn shapes_that_do_not_fit_are_named() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (x, mut y) = (stream.zeros::<f16>(12)?, stream.zeros(9)?);
    let refusal = |result: Result<()>| result.unwrap_err().to_string();
    let args = MatmulArgs::new(x.view([3, 4])?, x.view([4, 3])?, y.view_mut([3, 3])?);
    let message = refusal(Matmul::launch(&stream, args));
    assert!(message.contains("`b` is [4, 3]; it must be [3, 4]"), "{message}");
    let args = MatmulArgs::new(x.view([12])?, x.view([3, 4])?, y.view_mut([3, 3])?);
    let message = refusal(Matmul::launch(&stream, args));
    assert!(message.contains("`a` is [12]; a tiled operand has 2 to 4 axes"), "{message}");
    Ok(())
}

#[test]
fn it_runs_on_host_data_and_in_a_graph_with_its_padded_copies() -> Result<()> {
    let (a, b) =
        ([1.0, 2.0, 3.0].map(f16::from_f32), [1.0, 0.0, 2.0, 1.0, 1.0, 1.0].map(f16::from_f32));
    let due = [7.0, 6.0].map(f16::from_f32);
    for device in devices() {
        let mut c = [f16::NAN; 2];
        Matmul::run_on(
            device,
            MatmulArgs::new(a.view([1, 3])?, b.view([2, 3])?, c.view_mut([1, 2])?),
        )?;
        assert_eq!(c, due);

        let stream = device.stream()?;
        let (a, b, mut c) = (stream.upload(&a)?, stream.upload(&b)?, stream.zeros(2)?);
        let graph = stream.capture(|stream| {
            Matmul::launch(
                stream,
                MatmulArgs::new(a.view([1, 3])?, b.view([2, 3])?, c.view_mut([1, 2])?),
            )
        })?;
        stream.replay(&graph)?;
        assert_eq!(stream.download(&c)?, due);
    }
    Ok(())
}
