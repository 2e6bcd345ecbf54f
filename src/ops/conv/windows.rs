//! The geometry that convolution and pooling share.

use crate::prelude::*;

const MAX_AXES: usize = 3;
/// Of a length, a kernel's reach, a stride and a padding, so that the kernels' sums of them fit 31 bits.
const MAX_LEN: usize = 1 << 28;
/// Of one output.
pub const MAX_PIXELS: usize = 1 << 30;

/// Where the windows of a convolution or a pooling lie, along one to three axes.
///
/// ```
/// use tilekit::ops::Windows;
///
/// let windows = Windows::new([7, 7]).stride([2, 2]).padding([3, 3]);
/// assert_eq!(windows.outputs([224, 224])?, [112, 112]);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, OpArgs)]
pub struct Windows<const AXES: usize> {
    kernel: [usize; AXES],
    stride: [usize; AXES],
    dilation: [usize; AXES],
    before: [usize; AXES],
    after: [usize; AXES],
    rounds_up: bool,
}

impl<const AXES: usize> Windows<AXES> {
    /// With so many taps along each axis, a stride of 1 and no padding.
    pub fn new(kernel: [usize; AXES]) -> Self {
        const { assert!(AXES >= 1 && AXES <= MAX_AXES, "windows have one to three axes") };
        let (ones, zeros) = ([1; AXES], [0; AXES]);
        Self { kernel, stride: ones, dilation: ones, before: zeros, after: zeros, rounds_up: false }
    }

    /// From one window to the next.
    pub fn stride(self, stride: [usize; AXES]) -> Self {
        Self { stride, ..self }
    }

    /// From one tap to the next.
    pub fn dilation(self, dilation: [usize; AXES]) -> Self {
        Self { dilation, ..self }
    }

    /// On both sides of each axis.
    pub fn padding(self, padding: [usize; AXES]) -> Self {
        self.uneven_padding(padding, padding)
    }

    /// Before each axis, and after it.
    pub fn uneven_padding(self, before: [usize; AXES], after: [usize; AXES]) -> Self {
        Self { before, after, ..self }
    }

    /// Keeps a last window that passes the padding's end, unless it would start in the padding.
    pub fn ceil_mode(self) -> Self {
        Self { rounds_up: true, ..self }
    }

    /// The number of windows along each axis of an input with these lengths.
    pub fn outputs(&self, lens: [usize; AXES]) -> Result<[usize; AXES]> {
        let axes = self.erased().on(&lens)?;
        Ok(std::array::from_fn(|i| axes[MAX_AXES - AXES + i].outputs[0] as usize))
    }

    pub(super) fn erased(&self) -> AnyWindows {
        let last = |own: [usize; AXES], absent| {
            std::array::from_fn(|i| (i + AXES).checked_sub(MAX_AXES).map_or(absent, |i| own[i]))
        };
        let Self { kernel, stride, dilation, before, after, rounds_up } = *self;
        let [kernel, stride, dilation] = [kernel, stride, dilation].map(|it| last(it, 1));
        let all = Windows {
            kernel,
            stride,
            dilation,
            before: last(before, 0),
            after: last(after, 0),
            rounds_up,
        };
        AnyWindows { axes: AXES, all }
    }
}

/// The last `axes` of three.
#[derive(Debug, Clone, Copy, OpArgs)]
pub struct AnyWindows {
    pub axes: usize,
    all: Windows<MAX_AXES>,
}

/// One axis, as the kernels take it.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct WindowAxis {
    pub len: i32,
    pub kernel: i32,
    pub stride: i32,
    pub dilation: i32,
    pub before: i32,
    pub after: i32,
    /// As divisors.
    pub outputs: [u32; 3],
    pub by_dilation: [u32; 3],
}

impl WindowAxis {
    /// Each of so many pixels is a window.
    pub fn pointwise(len: usize) -> Self {
        let (outputs, by_dilation) = (crate::divisor(len), crate::divisor(1));
        Self {
            len: len as i32,
            kernel: 1,
            stride: 1,
            dilation: 1,
            before: 0,
            after: 0,
            outputs,
            by_dilation,
        }
    }
}

impl AnyWindows {
    pub fn kernel(&self) -> &[usize] {
        &self.all.kernel[MAX_AXES - self.axes..]
    }

    fn on(&self, lens: &[usize]) -> Result<[WindowAxis; MAX_AXES]> {
        let (mut axes, all) = ([WindowAxis::pointwise(1); MAX_AXES], &self.all);
        for (number, (i, &len)) in (MAX_AXES - self.axes..).zip(lens).enumerate() {
            let refuse = |problem| {
                Err(Error::invalid_argument("windows", format!("along axis {number} {problem}")))
            };
            let own @ [kernel, stride, dilation, before, after] =
                [all.kernel, all.stride, all.dilation, all.before, all.after].map(|it| it[i]);
            let reach = kernel.saturating_sub(1).saturating_mul(dilation).saturating_add(1);
            if own[..3].contains(&0) || own.iter().chain([&len, &reach]).any(|&it| it > MAX_LEN) {
                return refuse(format!(
                    "have the kernel {kernel}, the stride {stride}, the dilation {dilation} and the padding \
                     {before} + {after}, on {len} elements; the first three start at 1, and the limit for all is 2²⁸"
                ));
            }
            let padded = before + len + after;
            if reach > padded {
                return refuse(format!(
                    "span {reach} elements, but the input has {len}, or {padded} with its padding"
                ));
            }
            let last = (padded - reach) / stride;
            let has_more = all.rounds_up
                && last * stride + reach < padded
                && (last + 1) * stride < before + len;
            let [len, kernel, stride, before, after] =
                [len, kernel, stride, before, after].map(|it| it as i32);
            let [outputs, by_dilation] =
                [last + 1 + usize::from(has_more), dilation].map(crate::divisor);
            axes[i] = WindowAxis {
                len,
                kernel,
                stride,
                dilation: dilation as i32,
                before,
                after,
                outputs,
                by_dilation,
            };
        }
        Ok(axes)
    }

    /// For an `x` of `[images, …, channels]`, and a `y` that must have so many channels.
    pub fn check(
        &self,
        x: &[usize],
        y: &[usize],
        channels: usize,
    ) -> Result<[WindowAxis; MAX_AXES]> {
        if x.len() != self.axes + 2 {
            let problem = format!(
                "is {x:?}; it needs one axis of images, {} for the windows, and one of channels",
                self.axes
            );
            return Err(Error::invalid_argument("x", problem));
        }
        let axes = self.on(&x[1..=self.axes])?;
        let outputs = axes[MAX_AXES - self.axes..].iter().map(|axis| axis.outputs[0] as usize);
        let due = || [x[0]].into_iter().chain(outputs.clone()).chain([channels]);
        if !due().eq(y.iter().copied()) {
            let problem =
                format!("is {y:?}; with `x` {x:?} it must be {:?}", Vec::from_iter(due()));
            return Err(Error::invalid_argument("y", problem));
        }
        if outputs.fold(x[0], usize::saturating_mul) > MAX_PIXELS {
            return Err(Error::invalid_argument("y", format!("is {y:?}; the limit is 2³⁰ pixels")));
        }
        Ok(axes)
    }
}

/// A shape with axes of length 1 after the first, up to `RANK`.
pub fn raised<const RANK: usize>(shape: &[usize]) -> [usize; RANK] {
    std::array::from_fn(|i| match (i + shape.len()).checked_sub(RANK) {
        _ if i == 0 => shape[0],
        Some(own @ 1..) => shape[own],
        _ => 1,
    })
}
