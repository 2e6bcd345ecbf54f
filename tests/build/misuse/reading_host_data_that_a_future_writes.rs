use tilekit::ops::*;
use tilekit::prelude::*;

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut y = [0.0f32; 4];
    let running = Fill::run_async_on(stream.device(), FillArgs::new(1.0, &mut y));
    println!("{y:?}");
    drop(running);
    Ok(())
}
