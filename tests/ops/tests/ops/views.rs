//! Split views, and memory of `bool`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::devices;

/// Each half of a host array is copied to the device and back, and the other's elements lie in its gaps.
#[test]
fn the_halves_of_a_split_view_leave_each_other_alone() -> Result<()> {
    for device in devices() {
        let mut host = [0; 6];
        let (left, right) = host.view_mut([2, 3])?.split_at(1, 1)?;
        let fill =
            |value, half| Where::run_async_on(device, WhereArgs::new(&[true], value, 0, half));
        let (first, second) = (fill(1, left), fill(2, right));
        futures_lite::future::block_on(async { first.await.and(second.await) })?;
        assert_eq!(host, [1, 2, 2, 1, 2, 2], "on {device}");
        assert!(host.view_mut([2, 3])?.split_at(1, 4).is_err());
    }
    Ok(())
}

#[test]
fn memory_of_bools_holds_only_bools() -> Result<()> {
    for device in devices() {
        let stream = device.stream()?;
        drop(stream.upload(&[7u8; 64])?);
        let mut flags = stream.scratch::<bool>(64)?;
        stream.write(flags.view_strided_mut([2], [3])?, &[true; 2])?;
        let bytes = stream.download(flags.view_strided([4], [1])?.reinterpret::<u8>()?)?;
        assert_eq!(bytes, [1, 0, 0, 1]);
        assert!(flags.as_slice().reinterpret::<u16>().is_err());
    }
    Ok(())
}
