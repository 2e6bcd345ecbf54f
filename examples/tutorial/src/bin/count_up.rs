//! 2 blocks of 32 threads write 0 to 63.

use tilekit::prelude::*;

#[derive(KernelArgs)]
struct CountUpArgs<'a> {
    numbers: SliceMut<'a, u32>,
}

#[kernel(source = "device/count_up.hpp", max_threads = 32)]
struct CountUp;

// SAFETY: each of the 64 threads writes its own element, and `validate` demands 64 of those.
unsafe impl TiledKernel for CountUp {
    type Args<'a> = CountUpArgs<'a>;

    fn validate(args: &CountUpArgs<'_>) -> Result<()> {
        match args.numbers.len() {
            64 => Ok(()),
            len => Err(Error::invalid_argument("numbers", format!("has {len} elements, not 64"))),
        }
    }

    fn block_size(_args: &CountUpArgs<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(32)
    }

    fn grid_size(_args: &CountUpArgs<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(2))
    }
}

fn main() -> Result<()> {
    let mut numbers = [0; 64];
    // `run` takes host data: it picks a device, copies, launches and waits.
    CountUp::run(CountUpArgs { numbers: (&mut numbers).into() })?;
    for (block, numbers) in numbers.chunks(32).enumerate() {
        let numbers: Vec<_> = numbers.iter().map(u32::to_string).collect();
        println!("block {block}: {}", numbers.join(" "));
    }
    Ok(())
}
