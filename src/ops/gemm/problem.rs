//! The operands of a product, and the one form in which the kernels take them.

use super::cost::{Access, Product};
use crate::ops::axes::planned_multiprocessors;
use crate::ops::axes::{Axes, Axis, PACK_BYTES};
use crate::prelude::*;
use crate::{Layout, MAX_RANK};

/// `a` is `[…, m, k]`, `b` is `[…, k, n]` and `c` is `[…, m, n]`.
#[derive(Debug, OpArgs)]
pub struct Operands<'a, T: Element, O: Element> {
    pub a: View<'a, T>,
    pub b: View<'a, T>,
    pub c: ViewMut<'a, O>,
    pub allows_tf32: bool,
}

/// Operands with the same few axes for the batch, in which `b` has k last, as `a` does.
pub struct Problem<'a, T, O> {
    pub a: View<'a, T>,
    pub b: View<'a, T>,
    pub c: ViewMut<'a, O>,
    pub sizes: Sizes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sizes {
    pub batches: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Sizes {
    /// In all the matrices of the output.
    pub fn tiles(self, [rows, cols]: [usize; 2]) -> usize {
        self.batches * self.m.div_ceil(rows) * self.n.div_ceil(cols)
    }
}

/// The layouts of a [`Problem`].
pub(super) struct Outline {
    pub a: Layout,
    pub b: Layout,
    pub c: Layout,
    pub sizes: Sizes,
    pub allows_tf32: bool,
}

/// Whether an operand with k last is denser along its rows.
pub(super) fn is_across_k(layout: &Layout) -> bool {
    matches!((layout.shape(), layout.strides()), (&[.., rows, _], &[.., step, along])
        if along.abs() != 1 && rows > 1 && step.abs() < along.abs())
}

impl Outline {
    /// For the models, which cap what no memory holds.
    pub fn product<T>(&self, device: &DeviceInfo) -> Product {
        let (Sizes { batches, m, n, k }, pack_len) = (self.sizes, PACK_BYTES / size_of::<T>());
        let [a, b] = [&self.a, &self.b].map(|layout| {
            let last = layout.shape().len() - 1;
            let [(rows, step), (_, along)] = [last - 1, last]
                .map(|axis| (layout.shape()[axis], layout.strides()[axis].unsigned_abs()));
            if is_across_k(layout) {
                return (Access::AcrossK, step == 1 && along.is_multiple_of(pack_len));
            }
            let is_aligned = along == 1 && (rows == 1 || step.is_multiple_of(pack_len));
            (
                if is_aligned && k.is_multiple_of(pack_len) {
                    Access::Packs
                } else {
                    Access::AlongK
                },
                is_aligned,
            )
        });
        Product {
            sizes: [batches, m, n, k].map(|len| len.clamp(1, 1 << 40)),
            element_bytes: size_of::<T>(),
            access: [a.0, b.0],
            suit_tma: [a.1, b.1],
            multiprocessors: planned_multiprocessors(device),
        }
    }
}

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;

impl<'a, T: Element, O: Element> Operands<'a, T, O> {
    pub fn check(&self) -> Result<()> {
        let (a, b, c) = (*self.a.layout(), *self.b.layout(), *self.c.layout());
        let ([m, k], [inner, n]) = (matrix("a", &a)?, matrix("b", &b)?);
        if k != inner {
            let problem = format!("is {a} and `b` is {b}; the inner dimensions must match");
            return Err(Error::invalid_argument("a", problem));
        }
        if matrix("c", &c)? != [m, n] {
            let problem = format!("is {c}, but `a` is {a} and `b` is {b}, which make {m} × {n}");
            return Err(Error::invalid_argument("c", problem));
        }
        self.batched("a", &a).and(self.batched("b", &b)).map(drop)
    }

    /// An input's layout with the leading axes of `c`.
    fn batched(&self, name: &str, input: &Layout) -> Result<Layout> {
        let (mut shape, rank) = ([0; MAX_RANK], self.c.rank());
        shape[..rank].copy_from_slice(self.c.shape());
        shape[rank - 2..rank].copy_from_slice(&matrix(name, input)?);
        input.broadcast(&shape[..rank]).map_err(|_| {
            let c = self.c.layout();
            let problem = format!("is {input} and `c` is {c}; the leading axes must broadcast");
            Error::invalid_argument(name, problem)
        })
    }

    /// The operands have been checked. Matrices of `a` that share one `b` become one tall matrix, if
    /// their strides allow; either way the rows of `c` keep their order.
    pub(super) fn outline(&self) -> Result<Outline> {
        let (a, b) = (self.batched("a", self.a.layout())?, self.batched("b", self.b.layout())?);
        let (c, last) = (self.c.layout(), self.c.rank() - 1);
        let lines = [&a.strides()[..last], &b.strides()[..last - 1], &c.strides()[..last]];
        let mut batch = Axes::new(&c.shape()[..last], lines).merged();
        let rows = match batch.0.last() {
            Some(axis) if axis.strides[B] == 0 => batch.0.remove(batch.0.len() - 1),
            _ => Axis { len: 1, strides: [0; 3] },
        };
        let batch = batch.padded(2);
        let cols =
            Axis { len: c.shape()[last], strides: [0, b.strides()[last], c.strides()[last]] };
        let depth =
            Axis { len: a.shape()[last], strides: [a.strides()[last], b.strides()[last - 1], 0] };
        let layout = |operand, matrix: [Axis<3>; 2]| {
            Axes(batch.0.iter().copied().chain(matrix).collect()).layout(operand)
        };
        Ok(Outline {
            a: layout(A, [rows, depth])?,
            b: layout(B, [cols, depth])?,
            c: layout(C, [rows, cols])?,
            sizes: Sizes { batches: batch.count(), m: rows.len, n: cols.len, k: depth.len },
            allows_tf32: self.allows_tf32,
        })
    }

    pub(super) fn into_problem(self, outline: &Outline) -> Result<Problem<'a, T, O>> {
        let Outline { a, b, c, sizes, .. } = *outline;
        // SAFETY: the outline is that of these operands, with inputs broadcast and axes joined.
        let (a, b, c) =
            unsafe { (self.a.rearranged(a)?, self.b.rearranged(b)?, self.c.rearranged(c)?) };
        Ok(Problem { a, b, c, sizes })
    }
}

fn matrix(name: &str, layout: &Layout) -> Result<[usize; 2]> {
    layout.shape().last_chunk().copied().ok_or_else(|| {
        let problem = format!("is {:?}; it needs at least two axes", layout.shape());
        Error::invalid_argument(name, problem)
    })
}
