//! Convolution and pooling, against references that try every tap.

mod convolution;
mod pool;

use tilekit::ops::Windows;
use tilekit::testing::*;

#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub len: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: [usize; 2],
}

impl Axis {
    /// The output is as long as the input.
    pub fn same(len: usize, kernel: usize) -> Self {
        Self { len, kernel, stride: 1, dilation: 1, padding: [kernel / 2, (kernel - 1) / 2] }
    }

    pub fn any() -> impl Strategy<Value = Self> {
        ([0..=9usize, 1..=3, 1..=3, 1..=2], [0..=2usize, 0..=2]).prop_map(
            |([more, kernel, stride, dilation], padding)| {
                let len =
                    ((kernel - 1) * dilation + 1).saturating_sub(padding[0] + padding[1]) + more;
                Self { len, kernel, stride, dilation, padding }
            },
        )
    }

    /// The windows that fit, and with `rounds_up` one more if those leave something over and it starts in the input.
    pub fn outputs(self, rounds_up: bool) -> usize {
        let (end, reach) =
            (self.padding[0] + self.len + self.padding[1], (self.kernel - 1) * self.dilation + 1);
        let whole = (0..).take_while(|i| i * self.stride + reach <= end).count();
        let leaves = (whole - 1) * self.stride + reach < end;
        whole + usize::from(rounds_up && leaves && whole * self.stride < self.padding[0] + self.len)
    }

    /// It is negative in the first padding.
    pub fn place(self, output: usize, tap: usize) -> isize {
        (output * self.stride + tap * self.dilation) as isize - self.padding[0] as isize
    }
}

pub fn windows<const N: usize>(axes: [Axis; N]) -> Windows<N> {
    let windows = Windows::new(axes.map(|it| it.kernel)).stride(axes.map(|it| it.stride));
    let [before, after] = [0, 1].map(|side| axes.map(|it| it.padding[side]));
    windows.dilation(axes.map(|it| it.dilation)).uneven_padding(before, after)
}

/// Each tap of a window in row-major order, with its pixel if the input has it.
pub fn taps<const N: usize>(
    axes: [Axis; N],
    output: &[usize],
) -> Vec<(Vec<usize>, Option<Vec<usize>>)> {
    let all = Array::from_fn(axes.map(|it| it.kernel), |tap| {
        let inside = |i: usize| {
            usize::try_from(axes[i].place(output[i], tap[i])).ok().filter(|&it| it < axes[i].len)
        };
        (tap.to_vec(), (0..N).map(inside).collect())
    });
    all.as_slice().to_vec()
}

pub fn shape(first: usize, middle: &[usize], last: usize) -> Vec<usize> {
    [&[first], middle, &[last]].concat()
}

#[derive(Debug, Clone, Copy)]
pub enum Lie {
    ChannelsLast,
    ChannelsFirst,
    Any,
}

impl Lie {
    pub const ALL: &[Self] = &[Self::ChannelsLast, Self::ChannelsFirst, Self::Any];

    pub fn of(self, shape: &[usize]) -> Placement {
        let product = |lens: &[usize]| lens.iter().product::<usize>().max(1) as isize;
        let last = shape.len() - 1;
        let stride = |axis: usize| match axis {
            0 => product(&shape[1..]),
            _ if axis == last => product(&shape[1..last]),
            _ => product(&shape[axis + 1..last]),
        };
        match self {
            Self::ChannelsLast => packed(shape).offset(0),
            Self::ChannelsFirst => packed(shape).strides(Vec::from_iter((0..=last).map(stride))),
            Self::Any => strided(shape),
        }
    }
}
