use tilekit::ops::*;
use tilekit::prelude::*;

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut y = stream.zeros::<f32>(4)?;
    let output = y.as_slice_mut();
    Fill::launch(&stream, FillArgs::new(1.0, output))?;
    Fill::launch(&stream, FillArgs::new(2.0, output))
}
