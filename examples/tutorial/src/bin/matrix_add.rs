//! Adds two matrices on a 2-D grid of 16 × 16 blocks.

use tilekit::prelude::*;

#[derive(KernelArgs)]
struct MatrixAddArgs<'a> {
    a: View<'a, f32>,
    b: View<'a, f32>,
    c: ViewMut<'a, f32>,
}

#[kernel(source = "device/matrix_add.hpp", max_threads = 256)]
struct MatrixAdd;

// SAFETY: a thread touches only its own index, within the one shape that `validate` demands.
unsafe impl TiledKernel for MatrixAdd {
    type Args<'a> = MatrixAddArgs<'a>;

    fn validate(args: &MatrixAddArgs<'_>) -> Result<()> {
        let (a, b, c) = (args.a.shape(), args.b.shape(), args.c.shape());
        if c.len() != 2 || a != c || b != c {
            let problem =
                format!("is {c:?} and the inputs {a:?} and {b:?}; give matrices of one shape");
            return Err(Error::invalid_argument("c", problem));
        }
        Ok(())
    }

    fn block_size(_args: &MatrixAddArgs<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(16, 16)
    }

    fn grid_size(args: &MatrixAddArgs<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering_xy(args.c.shape()[1], args.c.shape()[0])
    }
}

fn main() -> Result<()> {
    let shape = [10, 5];
    let a: Vec<f32> = (0..50u8).map(f32::from).collect();
    let (b, mut c) = (a.clone(), vec![0.0; 50]);
    MatrixAdd::run(MatrixAddArgs { a: a.view(shape)?, b: b.view(shape)?, c: c.view_mut(shape)? })?;
    for row in c.chunks(shape[1]) {
        println!("{}", row.iter().map(|sum| format!("{sum:4}")).collect::<String>());
    }
    Ok(())
}
