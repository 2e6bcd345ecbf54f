//! The operands of a product with scales or groups, and their checks.

use bytemuck::Pod;

use super::grain::Grain;
use crate::DataType;
use crate::prelude::*;

/// The side of the blocks that the kernel has scales for.
pub const SCALE_BLOCK: i32 = 128;
const BLOCK: usize = SCALE_BLOCK as usize;
/// So many products of -128 by itself fit an `i32`.
const MAX_INTEGER_K: usize = (1 << 17) - 1;
/// Of any axis.
const MAX_LEN: usize = 1 << 30;

/// `a` is `[m, k]` and `c` is `[m, n]`. `b` is `[k, n]`, or with `sizes` it is `[groups, k, n]`.
#[derive(Debug, OpArgs)]
pub struct Factors<'a, T: Storage + Pod, O: Storage + Pod> {
    pub a: View<'a, T>,
    pub b: View<'a, T>,
    pub sizes: Option<Slice<'a, i32>>,
    pub c: ViewMut<'a, O>,
    pub a_scales: Option<(View<'a, f32>, Grain)>,
    pub b_scales: Option<(View<'a, f32>, Grain)>,
    pub multiplies: bool,
}

/// The scales that checked operands have, by how the kernel applies them.
#[derive(Default)]
pub struct Scales<'a> {
    /// `[m]`.
    pub rows: Option<View<'a, f32>>,
    /// `[groups]`.
    pub groups: Option<View<'a, f32>>,
    /// `[groups, n]`.
    pub columns: Option<View<'a, f32>>,
    /// `[m, blocks of k]`.
    pub a_blocks: Option<View<'a, f32>>,
    /// `[groups, blocks of k, blocks of n]`.
    pub b_blocks: Option<View<'a, f32>>,
}

/// The m, n and k of matrices that make a product.
pub fn check_matrices(a: &[usize], b: (&str, &[usize]), c: &[usize]) -> Result<[usize; 3]> {
    let matrix = |name: &str, shape: &[usize]| match *shape {
        [rows, cols] if rows.max(cols) <= MAX_LEN => Ok([rows, cols]),
        _ => {
            let problem =
                format!("is {shape:?}; it must be a matrix, with up to 2³⁰ rows and columns");
            Err(Error::invalid_argument(name, problem))
        }
    };
    let (name, [m, k], [inner, n]) = (b.0, matrix("a", a)?, matrix(b.0, b.1)?);
    if k != inner {
        let problem =
            format!("is {m} × {k} and `{name}` is {inner} × {n}; the inner dimensions must match");
        return Err(Error::invalid_argument("a", problem));
    }
    if c != [m, n] {
        let problem = format!(
            "is {c:?}, but `a` is {m} × {k} and `{name}` is {k} × {n}, which make {m} × {n}"
        );
        return Err(Error::invalid_argument("c", problem));
    }
    Ok([m, n, k])
}

impl<'a, T: Storage + Pod, O: Storage + Pod> Factors<'a, T, O> {
    pub fn new(
        a: View<'a, T>,
        b: View<'a, T>,
        sizes: Option<Slice<'a, i32>>,
        c: ViewMut<'a, O>,
    ) -> Self {
        Self { a, b, sizes, c, a_scales: None, b_scales: None, multiplies: true }
    }

    pub fn check(&self) -> Result<Scales<'a>> {
        let (groups, b) = match (self.sizes, self.b.shape()) {
            (None, b) => (1, b),
            (Some(sizes), [groups @ (1..), b @ ..]) if b.len() == 2 && *groups == sizes.len() => {
                (*groups, b)
            }
            (Some(sizes), b) => {
                let problem = format!(
                    "is {b:?} and `sizes` has {}; it needs a matrix for each group, and at least one",
                    sizes.len()
                );
                return Err(Error::invalid_argument("b", problem));
            }
        };
        let [m, n, k] = check_matrices(self.a.shape(), ("b", b), self.c.shape())?;
        let has_bytes = size_of::<T>() == 1;
        let refuse = |name, grain: Grain, own: &str| {
            let built = if has_bytes { own } else { own.split(" or ").next().unwrap_or(own) };
            let problem = format!("is by {grain:?}; a product of {} takes {built}", T::TYPE);
            Err(Error::invalid_argument(name, problem))
        };
        let mut scales = Scales::default();
        if let Some((view, grain)) = self.a_scales {
            let shape = grain.check(("a_scales", view.shape()), 1, [m, k]);
            match grain {
                Grain::Tensor | Grain::Row => {
                    scales.rows = Some(view.reshape([shape?[1]])?.broadcast([m])?)
                }
                Grain::Block(1, BLOCK) if has_bytes => {
                    scales.a_blocks = Some(view.reshape(&shape?[1..])?)
                }
                _ => return refuse("a_scales", grain, "Tensor, Row or Block(1, 128)"),
            }
        }
        if let Some((view, grain)) = self.b_scales {
            let shape = grain.check(("b_scales", view.shape()), groups, [k, n]);
            match grain {
                Grain::Tensor => scales.groups = Some(view.reshape([shape?[0]])?),
                Grain::Column => scales.columns = Some(view.reshape([shape?[0], n])?),
                Grain::Block(BLOCK, BLOCK) if has_bytes => {
                    scales.b_blocks = Some(view.reshape(shape?)?)
                }
                _ => return refuse("b_scales", grain, "Tensor, Column or Block(128, 128)"),
            }
        }
        if O::TYPE == DataType::I32 && (self.a_scales.is_some() || self.b_scales.is_some()) {
            return Err(Error::invalid_argument("c", "is of i32, which takes no scales"));
        }
        if scales.sums_integers::<T>() && k > MAX_INTEGER_K {
            let problem =
                format!("is {m} × {k}; past a k of {MAX_INTEGER_K}, a sum of i8 can overflow");
            return Err(Error::invalid_argument("a", problem));
        }
        Ok(scales)
    }
}

impl Scales<'_> {
    /// Whether all of k goes into one `i32`.
    pub fn sums_integers<T: Storage>(&self) -> bool {
        T::TYPE == DataType::I8 && self.a_blocks.is_none() && self.b_blocks.is_none()
    }
}

/// The setters of arguments whose `operands` are [`Factors`].
macro_rules! scale_setters {
    () => {
        /// Multiplies `a` by these: by `Tensor`, `Row` or, for 8 bits, `Block(1, 128)`.
        pub fn a_scales(mut self, scales: impl Into<View<'a, f32>>, grain: Grain) -> Self {
            self.operands.a_scales = Some((scales.into(), grain));
            self
        }

        /// Multiplies each `[k, n]` matrix of `b` by its own of these: by `Tensor`, `Column` or, for 8
        /// bits, `Block(128, 128)`.
        pub fn b_scales(mut self, scales: impl Into<View<'a, f32>>, grain: Grain) -> Self {
            self.operands.b_scales = Some((scales.into(), grain));
            self
        }
    };
}
pub(in crate::ops) use scale_setters;
