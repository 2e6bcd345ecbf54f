use tilekit::interop::cudarc::driver::CudaContext;
use tilekit::prelude::*;

fn main() -> Result<()> {
    let theirs = CudaContext::new(0).unwrap().default_stream();
    let stream = Stream::from_cudarc(&theirs)?;
    let mut x = stream.zeros::<f32>(4)?;
    stream.scope(|scope| {
        let first = scope.lend_cudarc_mut(&theirs, &mut x)?;
        let second = scope.lend_cudarc_mut(&theirs, &mut x)?;
        Ok(drop((first, second)))
    })
}
