//! Counts bytes with a CUDA function as people already write it.

use tilekit::prelude::*;

const BINS: usize = 256;

#[derive(KernelArgs)]
struct HistogramArgs<'a> {
    data: Slice<'a, u8>,
    /// The kernel adds to these.
    counts: SliceMut<'a, u32>,
}

#[kernel(source = "device/histogram.hpp")]
struct Histogram;

// SAFETY: a byte is below 256, which is the length of `counts` and of the shared bins, and every
// update is atomic.
unsafe impl TiledKernel for Histogram {
    type Args<'a> = HistogramArgs<'a>;

    fn validate(args: &HistogramArgs<'_>) -> Result<()> {
        match args.counts.len() {
            BINS => Ok(()),
            len => Err(Error::invalid_argument("counts", format!("has {len} bins, not {BINS}"))),
        }
    }

    /// Few blocks that each loop, so that few of them contend for `counts`.
    fn grid_size(args: &HistogramArgs<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        let enough = args.data.len().div_ceil(block.x as usize);
        Ok(device.grid_capped(enough.min(8 * device.multiprocessors as usize), block))
    }

    fn dynamic_shared_bytes(_args: &HistogramArgs<'_>, _block: Dim3, _: &DeviceInfo) -> usize {
        BINS * size_of::<u32>()
    }
}

fn main() -> Result<()> {
    let (text, mut counts) = ("abracadabra".repeat(1000), [0; BINS]);
    Histogram::run(HistogramArgs { data: text.as_bytes().into(), counts: (&mut counts).into() })?;
    for (byte, count) in (0..=u8::MAX).zip(counts).filter(|(_, count)| *count != 0) {
        println!("{} {count}", char::from(byte));
    }
    Ok(())
}
