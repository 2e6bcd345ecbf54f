//! The product on the plain CPU device, by `matrixmultiply`.

use super::epilogue::EpilogueFn;
use super::finish::Partials;
use super::problem::{Problem, Sizes};
use crate::Layout;
use crate::ops::padding::padded_copy;
use crate::prelude::*;

/// Large enough that packing a task's operands is a small part of its time.
const TASK_SIDE: usize = 256;

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
) -> Result<()> {
    let Problem { a, b, c, sizes } = problem;
    let mut partials = Partials::new::<F::Input>(stream, sizes, 1)?;
    let sums = partials.bytes();
    if size_of::<F::Input>() == 2 {
        let (mut room_a, mut room_b) = (None::<Buffer<f32>>, None);
        let (a, b) = (padded_copy(stream, a, &mut room_a)?, padded_copy(stream, b, &mut room_b)?);
        multiply(stream, [a, b], sums, sizes)?;
    } else {
        multiply(stream, [a, b], sums, sizes)?;
    }
    partials.finish::<F>(stream, functor, c)
}

/// `T` is `f32` or `f64`.
fn multiply<T: Float>(
    stream: &Stream,
    [a, b]: [View<'_, T>; 2],
    sums: SliceMut<'_, u8>,
    sizes: Sizes,
) -> Result<()> {
    let (layouts, element_size) = ([*a.layout(), *b.layout()], size_of::<T>());
    let product = Product { layouts, sizes, element_size };
    // SAFETY: a task reads the two views, and writes its own tile of the partials, which are made for
    // these sizes.
    unsafe {
        let run = move |addresses: &[usize], task| product.run(addresses, task);
        stream.launch_on_host((a, b, sums), sizes.tiles([TASK_SIDE; 2]), run)
    }
}

struct Product {
    /// Of the inputs.
    layouts: [Layout; 2],
    sizes: Sizes,
    element_size: usize,
}

impl Product {
    /// # Safety
    /// The addresses are those of the inputs and the sums, and nothing else uses this task's tile of the sums.
    unsafe fn run(&self, addresses: &[usize], task: usize) {
        let (Sizes { m, n, k, .. }, pitch) = (self.sizes, Partials::pitch(self.sizes));
        let [down, across] = [m, n].map(|len| len.div_ceil(TASK_SIDE));
        let batch = task / across / down;
        let (top, left) = (task / across % down * TASK_SIDE, task % across * TASK_SIDE);
        let (rows, cols) = (TASK_SIDE.min(m - top), TASK_SIDE.min(n - left));
        let (a, a_step, a_k) = self.strip(addresses[0], &self.layouts[0], batch, top);
        let (b, b_step, b_k) = self.strip(addresses[1], &self.layouts[1], batch, left);
        let c = addresses[2] + ((batch * m + top) * pitch + left) * self.element_size;
        macro_rules! by {
            ($gemm:ident) => {{
                let (a, b, c, pitch) = (a as _, b as _, c as _, pitch as isize);
                // SAFETY: the caller's promise; the strips and the tile lie within their operands.
                unsafe {
                    matrixmultiply::$gemm(
                        rows, k, cols, 1.0, a, a_step, a_k, b, b_k, b_step, 0.0, c, pitch, 1,
                    )
                }
            }};
        }
        if self.element_size == 8 { by!(dgemm) } else { by!(sgemm) }
    }

    /// The address of a row of one matrix, and the strides across and along k.
    fn strip(
        &self,
        start: usize,
        layout: &Layout,
        batch: usize,
        row: usize,
    ) -> (usize, isize, isize) {
        let (shape, strides) = (layout.shape(), layout.strides());
        let (rows, mut rest) = (shape.len() - 2, batch);
        let mut offset = row as isize * strides[rows];
        for axis in (0..rows).rev() {
            offset += (rest % shape[axis]) as isize * strides[axis];
            rest /= shape[axis];
        }
        let address = start.wrapping_add_signed(offset * self.element_size as isize);
        (address, strides[rows], strides[rows + 1])
    }
}
