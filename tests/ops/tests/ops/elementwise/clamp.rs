//! `Clamp`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::is_below;
use crate::harness::*;

for_types!(sanitized_between_a_scalar_and_a_view);
fn sanitized_between_a_scalar_and_a_view<T: Element>() {
    briefly().check((shapes(0..=4, 400), elements::<T>()), |case, (shape, low)| {
        let (x, high) = (
            case.input::<T>("x", strided(&shape), Values::any()),
            case.input::<T>("high", strided(&shape), Values::any()),
        );
        let y = case.output::<T>("y", strided(&shape), |at| {
            let raised = if is_below(x[at], low) { low } else { x[at] };
            let nan = [x[at], low, high[at]].into_iter().find(|it| it.partial_cmp(it).is_none());
            nan.unwrap_or(if is_below(high[at], raised) { high[at] } else { raised })
        });
        case.launch::<Clamp<T>>(|on| {
            ClampArgs::new(on.view(&x), Operand::Scalar(low), on.view(&high), on.view_mut(&y))
        })
    });
}
