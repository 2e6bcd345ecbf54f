//! A convolution of few channels, as one of more.

use super::windows::WindowAxis;
use crate::ops::axes::PACK_BYTES;
use crate::ops::{Cast, CastArgs};
use crate::prelude::*;

/// `x`, the weights and the windows.
type Inputs<'a, T> = (View<'a, T>, View<'a, T>, [WindowAxis; 2]);

/// With a pack of channels or fewer, as a picture has, a step would be mostly padding. In a copy with a pack for each
/// pixel and the padding at its sides, the taps along the width lie together, and so are one tap with more channels.
pub fn with_wide_pixels<'s, T: Element>(
    stream: &Stream,
    inputs @ (x, weights, [down, across]): Inputs<'s, T>,
    [x_room, weights_room]: &'s mut [Option<Buffer<T>>; 2],
) -> Result<Inputs<'s, T>> {
    let (&[images, height, width, channels], &[filters, rows, taps, _]) =
        (x.shape(), weights.shape())
    else {
        unreachable!("a problem has four axes")
    };
    let [before, stride] = [across.before, across.stride].map(|it| it as usize);
    let (pack, outputs) = (PACK_BYTES / size_of::<T>(), across.outputs[0] as usize);
    let padded = ((outputs - 1) * stride + taps).max(before + width);
    if x.is_empty()
        || channels > pack
        || taps == 1
        || across.dilation > 1
        || padded > 2 * width + 16
    {
        return Ok(inputs);
    }
    let copy = |view: View<'_, T>, shape: [usize; 4], first: usize| {
        let mut copy =
            stream.zeros(shape.iter().fold(1, |all: usize, &len| all.saturating_mul(len)))?;
        let target = copy
            .view_mut(shape)?
            .narrow(2, first..first + view.shape()[2])?
            .narrow(3, ..channels)?;
        Cast::<T, T>::launch(stream, CastArgs::new(view, target))?;
        Ok::<_, Error>(copy)
    };
    let x = x_room.insert(copy(x, [images, height, padded, pack], before)?);
    let weights = weights_room.insert(copy(weights, [filters, rows, taps, pack], 0)?);
    let strides = [height * padded * pack, padded * pack, stride * pack, 1].map(|it| it as isize);
    let x = x.view_strided([images, height, outputs, taps * pack], strides)?;
    Ok((x, weights.view([filters, rows, 1, taps * pack])?, [down, WindowAxis::pointwise(outputs)]))
}
