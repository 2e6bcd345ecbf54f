use tilekit::ops::*;
use tilekit::prelude::*;

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (x, mut y) = (stream.zeros::<f32>(4)?, stream.zeros::<f32>(4)?);
    let args = VectorAddArgs::new(&x, &x, &mut y);
    drop(x);
    VectorAdd::launch(&stream, args)
}
