//! `Dropout`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

for_types!(sanitized_it_keeps_what_bernoulli_draws: f32 f64 f16 bf16);
fn sanitized_it_keeps_what_bernoulli_draws<T: Float>() {
    let probabilities = proptest::sample::select(&[0.0, 0.1, 0.75, 1.0][..]);
    let cases = (shapes(0..=3, 3000), probabilities, [proptest::bool::ANY; 3]);
    Property::new().cases(16).check(
        cases,
        |case, (shape, probability, [adds, in_place, is_packed])| {
            let generator = || Philox::new(3).offset(9);
            let mut kept = vec![false; shape.iter().product()];
            Bernoulli::run(BernoulliArgs::new(generator(), 1.0 - probability, &mut kept[..]))?;
            let mut kept = kept.into_iter();
            let kept = Array::from_fn(&shape, |_| kept.next().unwrap());
            let placement = || if is_packed { packed(&shape) } else { strided(&shape) };
            let x = case.input::<T>("x", placement(), Values::within(-2.0..=2.0).with([T::nan()]));
            let residual =
                adds.then(|| case.input::<T>("residual", placement(), Values::within(-2.0..=2.0)));
            let result = |at: &[usize]| {
                let own =
                    if kept[at] { x.at(at) * (1.0 - probability).recip() } else { 0.0.into() };
                residual.iter().fold(own, |own, it| own + it.at(at))
            };
            let y = match in_place {
                true => case.in_place::<T>("y", placement(), &x, result),
                false => case.output::<T>("y", placement(), result),
            };
            case.launch::<Dropout<T>>(|on| {
                let args = match in_place {
                    true => DropoutArgs::in_place(generator(), probability, on.view_mut(&y)),
                    false => {
                        DropoutArgs::new(generator(), probability, on.view(&x), on.view_mut(&y))
                    }
                };
                residual.iter().fold(args, |args, it| args.residual(on.view(it)))
            })
        },
    );
}

#[test]
fn each_replay_has_a_new_mask_that_its_backward_pass_finds() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (ones, mut state, mut saved) =
        (stream.upload(&[1.0f32; 99])?, stream.zeros(1)?, stream.zeros(1)?);
    let (mut y, mut dx) = (stream.zeros(99)?, stream.zeros(99)?);
    let graph = stream.capture(|stream| {
        stream.copy(&mut saved, &state)?;
        Dropout::launch(
            stream,
            DropoutArgs::new(Philox::new(1).state(&mut state), 0.5, &ones, &mut y),
        )?;
        Dropout::launch(
            stream,
            DropoutArgs::new(Philox::new(1).state(&mut saved), 0.5, &ones, &mut dx),
        )
    })?;
    let step =
        || stream.replay(&graph).and_then(|()| Ok([stream.download(&y)?, stream.download(&dx)?]));
    let [first, second] = [step()?, step()?];
    assert!(first[0] == first[1] && second[0] == second[1] && first[0] != second[0]);
    let args = DropoutArgs::in_place(Philox::new(1), 1.5, &mut y);
    assert_says(Dropout::launch(&stream, args), &["`probability` is 1.5"]);
    Ok(())
}
