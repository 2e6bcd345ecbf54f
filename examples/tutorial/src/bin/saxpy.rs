//! `a * x + y` in the elementwise skeleton, which brings the grid, the edges and 16-byte accesses.

use tilekit::ops::{Elementwise, ElementwiseArgs, ElementwiseFn};
use tilekit::prelude::*;

#[functor(source = "device/saxpy.hpp", T = [f32, bf16])]
struct Saxpy<T>;

// SAFETY: the functor only does arithmetic on its parameters.
unsafe impl<T: Element> ElementwiseFn for Saxpy<T> {
    type Args<'a> = f32;
    type Inputs = (T, T);
    type Output = T;
}

fn main() -> Result<()> {
    let (x, y, mut z) = ([1.0, 2.0, 3.0, 4.0], [0.5; 4], [0.0; 4]);
    Elementwise::<Saxpy<f32>>::run(ElementwiseArgs::new(2.0, (&x, &y), &mut z))?;
    println!("2 * {x:?} + {y:?} = {z:?}");
    Ok(())
}
