//! A copy between views of one shape, for elements of any size.

use smallvec::SmallVec;

use crate::layout::MAX_RANK;
use crate::prelude::*;
use crate::runtime::DeviceCopy;

/// A view's axes, and one more over the bytes of an element.
const MAX_AXES: usize = MAX_RANK + 1;

/// Offsets and strides count bytes. The fastest axis comes first, and its length counts words.
#[derive(KernelArgs)]
struct StridedCopyArgs<'a> {
    destination: SliceMut<'a, u8>,
    source: Slice<'a, u8>,
    destination_start: isize,
    source_start: isize,
    words: usize,
    rank: u32,
    axes: [CopyAxis; 9],
}

#[derive(Clone, Copy, Default, KernelArgs)]
struct CopyAxis {
    len: usize,
    to: isize,
    from: isize,
}

#[kernel(source = "device/ops/basic/strided_copy.hpp", WORD_BYTES = [1, 2, 4, 8, 16], max_threads = 256)]
struct StridedCopy<const WORD_BYTES: usize>;

// SAFETY: only `copy` makes the arguments, from two views and the slices that span them, so every
// word is in bounds and aligned; a `ViewMut` names each element once; the loop takes any grid.
unsafe impl<const WORD_BYTES: usize> TiledKernel for StridedCopy<WORD_BYTES> {
    type Args<'a> = StridedCopyArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(device.grid_capped(args.words.div_ceil(block.x as usize), block))
    }
}

pub(super) fn copy<T: DeviceCopy>(
    stream: &Stream,
    to: ViewMut<'_, T>,
    from: View<'_, T>,
) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let (mut axes, rank) = merged_axes(to.as_view(), from);
    let start = |view: View<'_, T>| -view.layout.span().start * size_of::<T>() as isize;
    let (destination_start, source_start) = (start(to.as_view()), start(from));
    // SAFETY: the kernel touches the views' elements alone, and writes the bytes of whole ones.
    let (destination, source) = unsafe { (to.span_bytes(), from.span().into_bytes()) };

    let strides = axes[1..rank].iter().fold(0, |bits, axis| bits | axis.to | axis.from) as usize;
    let addresses = destination.alignment() | source.alignment();
    let word = 1 << (16 | axes[0].len | strides | addresses).trailing_zeros();
    axes[0] = CopyAxis { len: axes[0].len / word, to: word as isize, from: word as isize };
    let words = axes[..rank].iter().map(|axis| axis.len).product();
    let rank = rank as u32;
    let args =
        StridedCopyArgs { destination, source, destination_start, source_start, words, rank, axes };
    match word {
        1 => StridedCopy::<1>::launch(stream, args),
        2 => StridedCopy::<2>::launch(stream, args),
        4 => StridedCopy::<4>::launch(stream, args),
        8 => StridedCopy::<8>::launch(stream, args),
        _ => StridedCopy::<16>::launch(stream, args),
    }
}

/// The axes in the destination's memory order, joined where both sides run on without a gap, and
/// their number. The first is the longest run of bytes that is whole on both sides.
fn merged_axes<T: DeviceCopy>(to: View<'_, T>, from: View<'_, T>) -> ([CopyAxis; MAX_AXES], usize) {
    let size = size_of::<T>() as isize;
    let mut given: SmallVec<[_; MAX_RANK]> = (from.layout.axes().zip(to.strides()))
        .filter(|((len, _), _)| *len > 1)
        .map(|((len, from), to)| CopyAxis { len, to: to * size, from: from * size })
        .collect();
    given.sort_unstable_by_key(|axis| axis.to.abs());
    let (mut axes, mut last) = ([CopyAxis::default(); MAX_AXES], 0);
    axes[0] = CopyAxis { len: size as usize, to: 1, from: 1 };
    for axis in given {
        let CopyAxis { len, to, from } = axes[last];
        if (axis.to, axis.from) == (to * len as isize, from * len as isize) {
            axes[last].len *= axis.len;
        } else {
            last += 1;
            axes[last] = axis;
        }
    }
    (axes, last + 1)
}
