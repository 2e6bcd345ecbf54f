use tilekit::ops::*;
use tilekit::prelude::*;

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut x = stream.zeros::<f32>(4)?;
    VectorAdd::launch(&stream, VectorAddArgs::new(&x, &x, &mut x))
}
