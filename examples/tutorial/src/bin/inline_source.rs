//! The matrix add from a string. It needs NVRTC, hipRTC or a C++ compiler where it runs.

use tilekit::jit::{Module, Source};
use tilekit::prelude::*;

const SOURCE: &str = r#"
extern "C" __global__ void matrix_add(const float* a, const float* b, float* c, int rows, int cols) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && col < cols) c[row * cols + col] = a[row * cols + col] + b[row * cols + col];
}"#;

fn main() -> Result<()> {
    let (rows, cols) = (10, 5);
    let device = Device::best()?;
    // SAFETY: the kernel stays within `rows * cols` elements, which is each buffer's length below.
    let module = unsafe { Module::compile(&device, &Source::new("matrix_add.cu", SOURCE)) }?;

    let stream = device.stream()?;
    let numbers: Vec<_> = (0..rows * cols).map(|number| number as f32).collect();
    let (a, b) = (stream.upload(&numbers)?, stream.upload(&numbers)?);
    let mut c = stream.zeros::<f32>(rows * cols)?;
    let block = Dim3::xy(16, 16);
    let plan = Plan::new(block.grid_covering_xy(cols, rows)?, block);
    let arguments = (&a, &b, &mut c, rows as i32, cols as i32);
    module.function("matrix_add")?.launch(&stream, plan, arguments)?;

    for row in stream.download(&c)?.chunks(cols) {
        println!("{}", row.iter().map(|sum| format!("{sum:4}")).collect::<String>());
    }
    Ok(())
}
