//! A kernel fills a buffer with a greeting, and the host prints it.

use tilekit::prelude::*;

#[derive(KernelArgs)]
struct RepeatArgs<'a> {
    /// A small array travels with the launch, and needs no buffer.
    phrase: [u8; 14],
    text: SliceMut<'a, u8>,
}

#[kernel(source = "device/hello_world.hpp")]
struct Repeat;

// SAFETY: the loop gives each index below `text.len()` to one thread.
unsafe impl TiledKernel for Repeat {
    type Args<'a> = RepeatArgs<'a>;

    fn validate(_args: &RepeatArgs<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &RepeatArgs<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.text.len())
    }
}

fn main() -> Result<()> {
    let phrase = *b"Hello, world!\n";
    let stream = Device::best()?.stream()?;
    let mut text = stream.zeros(4 * phrase.len())?;
    Repeat::launch(&stream, RepeatArgs { phrase, text: text.as_slice_mut() })?;
    print!("{}", String::from_utf8_lossy(&stream.download(&text)?));
    Ok(())
}
