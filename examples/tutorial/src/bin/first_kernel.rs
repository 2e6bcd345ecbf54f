//! An add with one thread an element, in blocks of 256.

use tilekit::prelude::*;

/// The build writes the C++ struct `AddArgs` from this one.
#[derive(KernelArgs)]
struct AddArgs<'a> {
    a: Slice<'a, f32>,
    b: Slice<'a, f32>,
    c: SliceMut<'a, f32>,
}

#[kernel(source = "device/first_kernel.hpp", max_threads = 256)]
struct Add;

// SAFETY: the functor touches only indices below `c.len()`, and `validate` makes the inputs as long.
unsafe impl TiledKernel for Add {
    type Args<'a> = AddArgs<'a>;

    fn validate(args: &AddArgs<'_>) -> Result<()> {
        Error::check_same_len(("a", args.a.len()), ("c", args.c.len()))?;
        Error::check_same_len(("b", args.b.len()), ("c", args.c.len()))
    }

    fn grid_size(args: &AddArgs<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.c.len())
    }
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    for count in [1024, 10_000] {
        let (a, b) = (stream.upload(&vec![1.0; count])?, stream.upload(&vec![2.0; count])?);
        let mut c = stream.zeros(count)?;
        let args = AddArgs { a: a.as_slice(), b: b.as_slice(), c: c.as_slice_mut() };
        let plan = Add::plan(&device, &args, Geometry::new())?;
        Add::launch(&stream, args)?;

        let threes = stream.download(&c)?.into_iter().filter(|&sum| sum == 3.0).count();
        println!("{count} elements: {plan}; 1 + 2 gave 3 in {threes} of them");
    }
    Ok(())
}
