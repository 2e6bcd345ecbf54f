use custom_op::stencil::{Stencil, StencilArgs};
use tilekit::testing::*;

#[test]
fn sanitized_the_stencil_matches_its_reference() {
    Property::new().check((lengths(0..=40), lengths(0..=70)), |case, (rows, cols)| {
        let x = case.input::<f32>("x", strided([rows, cols]), Values::within(-1.0..=1.0));
        let y = case.output::<f32>("y", strided([rows, cols]), |at| match *at {
            [r, c] if r > 0 && c > 0 && r + 1 < rows && c + 1 < cols => {
                (x.at([r - 1, c]) + x.at([r + 1, c]) + x.at([r, c - 1]) + x.at([r, c + 1])) * 0.25
            }
            _ => x.at(at),
        });
        case.launch::<Stencil>(|on| StencilArgs { x: on.view(&x), y: on.view_mut(&y) })
    });
}
