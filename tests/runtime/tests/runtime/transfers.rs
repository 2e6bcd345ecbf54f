//! Copies between the host and a device.

use crate::harness::*;
use tilekit::prelude::*;

/// Around the sizes at which a copy starts to be staged, and at which it needs another chunk.
#[test]
fn copies_of_every_size_and_offset_are_exact() -> Result<()> {
    let stream = stream();
    let bytes: Vec<u8> = bytemuck::cast_slice(&(0..7 << 20).collect::<Vec<u32>>()).to_vec();
    for len in [0, 1, 4097, (8 << 20) - 1, 8 << 20, (8 << 20) + 1, (27 << 20) + 5] {
        let mut buffer = stream.zeros::<u8>(len + 4)?;
        stream.write(buffer.slice_mut(3..3 + len)?, &bytes[1..=len])?;
        assert!(stream.download(&buffer)? == [&[0; 3], &bytes[1..=len], &[0]].concat(), "{len}");
        let mut host = vec![0xff; len + 2];
        stream.read(&mut host[1..=len], buffer.slice(3..3 + len)?)?;
        assert!(host == [&[0xff], &bytes[1..=len], &[0xff]].concat(), "{len}");
    }
    Ok(())
}

#[test]
fn threads_can_stage_copies_at_once() {
    std::thread::scope(|scope| {
        for value in 1..=3u8 {
            scope.spawn(move || {
                let (stream, host) = (stream(), vec![value; 17 << 20]);
                assert!(stream.download(&stream.upload(&host).unwrap()).unwrap() == host);
            });
        }
    });
}

#[test]
fn sanitized_pinned_copies_are_ordered_with_the_host_and_each_other() -> Result<()> {
    let (first, second) = (stream(), stream());
    let mut pinned = device().pinned::<u32>(4)?;
    assert_eq!(pinned.as_slice()?, [0; 4]);
    pinned.as_mut_slice()?.copy_from_slice(&[1, 2, 3, 4]);

    let (total, mut x) = (slow_sum(&first, &filled(&first, 1, 1000)?)?, second.zeros(4)?);
    first.read_pinned(&mut pinned, 1..2, &total)?;
    second.write_pinned(&mut x, &pinned, ..)?;
    pinned.as_mut_slice()?.fill(9);
    assert_eq!(second.download(&x)?, [1, 1000, 3, 4]);

    first.read_pinned(&mut pinned, 3.., &slow_sum(&first, &x)?)?;
    assert_eq!(pinned.as_slice()?, [9, 9, 9, 1008]);
    assert_says(second.write_pinned(&mut x, &pinned, 1..), &["`source` has 3", "4"]);
    assert_says(second.read_pinned(&mut pinned, 1..5, &x), &["1..5", "0..4"]);
    Ok(())
}

#[test]
fn pinned_memory_outlives_its_copies() -> Result<()> {
    const LEN: usize = 1 << 20;
    for let_go in [drop, std::mem::forget::<PinnedBuffer<u32>>] {
        let (stream, mut ones) = (stream(), device().pinned::<u32>(LEN)?);
        ones.as_mut_slice()?.fill(1);
        let mut x = stream.zeros(LEN)?;
        slow_sum(&stream, &x)?;
        stream.write_pinned(&mut x, &ones, ..)?;
        let_go(ones);
        device().pinned::<u32>(LEN)?.as_mut_slice()?.fill(7);
        assert_eq!(stream.download(&slow_sum(&stream, &x)?)?, [1_048_576]);
    }
    Ok(())
}
