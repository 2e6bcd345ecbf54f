//! Adds 2 to 100 integers on three grids, and shows which thread took which element.

use tilekit::prelude::*;

const COUNT: usize = 100;

#[derive(KernelArgs)]
struct AddTwoArgs<'a> {
    numbers: SliceMut<'a, u32>,
    blocks: SliceMut<'a, u32>,
    threads: SliceMut<'a, u32>,
}

#[kernel(source = "device/geometry.hpp")]
struct AddTwo;

// SAFETY: on any line of threads, each touches only its own index, below the one length that
// `validate` demands.
unsafe impl TiledKernel for AddTwo {
    type Args<'a> = AddTwoArgs<'a>;

    const BLOCKS: Blocks = Blocks::AnyLine;
    const GRIDS: Grids = Grids::Longer;

    fn validate(args: &AddTwoArgs<'_>) -> Result<()> {
        Error::check_same_len(("blocks", args.blocks.len()), ("numbers", args.numbers.len()))?;
        Error::check_same_len(("threads", args.threads.len()), ("numbers", args.numbers.len()))
    }

    fn grid_size(args: &AddTwoArgs<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.numbers.len())
    }
}

/// The results, and each element's block and thread.
fn add_two(stream: &Stream, blocks: u32, threads: u32) -> Result<[Vec<u32>; 3]> {
    let geometry = Geometry::new().grid(Dim3::x(blocks)).block(Dim3::x(threads));
    let mut numbers = stream.upload(&Vec::from_iter(0..COUNT as u32))?;
    let (mut blocks, mut threads) = (stream.zeros(COUNT)?, stream.zeros(COUNT)?);
    let args = AddTwoArgs {
        numbers: numbers.as_slice_mut(),
        blocks: blocks.as_slice_mut(),
        threads: threads.as_slice_mut(),
    };
    AddTwo::launch_with(stream, args, geometry)?;
    Ok([stream.download(&numbers)?, stream.download(&blocks)?, stream.download(&threads)?])
}

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let runs = [add_two(&stream, 1, 100)?, add_two(&stream, 100, 1)?, add_two(&stream, 4, 32)?];

    println!("Each cell is block.thread -> result.");
    println!("element{:>15}{:>15}{:>15}", "1 x 100", "100 x 1", "4 x 32");
    for i in 0..COUNT {
        let cell = |[sums, blocks, threads]: &[Vec<u32>; 3]| {
            format!("{:>4}.{:<3}-> {:>4}", blocks[i], threads[i], sums[i])
        };
        println!("{i:>7}{}", runs.iter().map(cell).collect::<String>());
    }
    println!("The results are the same: {}", runs.iter().all(|run| run[0] == runs[0][0]));
    if let Err(error) = add_two(&stream, 3, 32) {
        println!("3 x 32 has too few threads: {error}");
    }
    Ok(())
}
