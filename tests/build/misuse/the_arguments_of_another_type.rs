use tilekit::ops::*;
use tilekit::prelude::*;

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut y = stream.zeros::<f32>(4)?;
    Fill::<i32>::launch(&stream, FillArgs::<f32>::new(1.0, &mut y))
}
