//! A pack that is moved between any two places, aligned or not.

use tilekit::prelude::*;

#[derive(KernelArgs)]
struct MovePackArgs<'a> {
    x: Slice<'a, f32>,
    y: SliceMut<'a, f32>,
    from: u32,
    to: u32,
}

#[kernel(source = "device/packs.hpp", archs = ["cpu"], max_threads = 32)]
struct MovePack;

// SAFETY: only `move_pack` launches it, with one thread, on a checked device.
unsafe impl TiledKernel for MovePack {
    type Args<'a> = MovePackArgs<'a>;

    fn validate(_args: &MovePackArgs<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &MovePackArgs<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(1)
    }

    fn grid_size(_args: &MovePackArgs<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }
}

/// Eight zeros, with four of the numbers from 0 to 7 put among them.
pub fn move_pack(stream: &Stream, from: u32, to: u32) -> Result<Vec<f32>> {
    assert!(stream.device().info().checked);
    let (x, mut y) = (stream.upload(&[0u8, 1, 2, 3, 4, 5, 6, 7].map(f32::from))?, stream.zeros(8)?);
    MovePack::launch(stream, MovePackArgs { x: x.as_slice(), y: y.as_slice_mut(), from, to })?;
    stream.download(&y)
}
