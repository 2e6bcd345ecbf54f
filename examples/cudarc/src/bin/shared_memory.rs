//! An op on cudarc's stream and slices, and then cudarc on a buffer and stream of tilekit's.

use anyhow::{Result, ensure};
use cudarc::driver::CudaContext;
use tilekit::ops::*;
use tilekit::prelude::*;

const LEN: usize = 1 << 20;

fn main() -> Result<()> {
    // cudarc panics where there is no driver, so tilekit looks first.
    let device = Device::open("cuda:0")?;
    let numbers = Vec::from_iter(0..LEN as u32);

    let context = CudaContext::new(0)?;
    let theirs = context.default_stream();
    let a = theirs.clone_htod(&numbers)?;
    let mut doubled = theirs.alloc_zeros::<u32>(LEN)?;
    let adopted = Stream::from_cudarc(&theirs)?;
    adopted.scope(|scope| {
        let (a, c) = (scope.borrow_cudarc(&a)?, scope.borrow_cudarc_mut(&mut doubled)?);
        VectorAdd::launch(&adopted, VectorAddArgs::new(a, a, c))
    })?;
    ensure!(theirs.clone_dtoh(&doubled)?.into_iter().eq(numbers.iter().map(|number| 2 * number)));
    println!("VectorAdd doubled {LEN} of cudarc's numbers, on cudarc's stream");

    let ours = device.stream()?;
    let (mut copy, mut sum) = (ours.scratch::<u32>(LEN)?, ours.scratch::<u32>(LEN)?);
    ours.scope(|scope| -> Result<()> {
        let lent = ours.to_cudarc(&context)?;
        Ok(lent.memcpy_dtod(&doubled, &mut scope.lend_cudarc_mut(&lent, &mut copy)?)?)
    })?;
    VectorAdd::launch(&ours, VectorAddArgs::new(&copy, &copy, &mut sum))?;
    ensure!(ours.download(&sum)?.into_iter().eq(numbers.iter().map(|number| 4 * number)));
    println!(
        "cudarc filled a buffer of tilekit's, on tilekit's stream, and VectorAdd doubled that"
    );
    Ok(())
}
