//! Where an operand's elements lie in its buffer.

use fastrand::Rng;

use super::array::for_each_index;
use super::recipe::Recipe;

/// An operand's shape, and how much freedom the kit has in laying it out. It is made by [`packed`],
/// [`rows`] or [`strided`]; what is left open is drawn for each case, and shrinks to row-major.
#[derive(Debug, Clone)]
pub struct Placement {
    pub(super) shape: Vec<usize>,
    strides: Strides,
    offset: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
enum Strides {
    Packed,
    Rows,
    Any,
    Given(Vec<isize>),
}

/// Row-major with no gaps, at any offset: for a slice.
pub fn packed(shape: impl AsRef<[usize]>) -> Placement {
    Placement { shape: shape.as_ref().to_vec(), strides: Strides::Packed, offset: None }
}

/// As [`strided`], but the last axis keeps a stride of 1.
pub fn rows(shape: impl AsRef<[usize]>) -> Placement {
    Placement { strides: Strides::Rows, ..packed(shape) }
}

/// At any offset and strides: padded, permuted, stepped, reversed, and for an input whose values are
/// drawn, broadcast.
pub fn strided(shape: impl AsRef<[usize]>) -> Placement {
    Placement { strides: Strides::Any, ..packed(shape) }
}

impl Placement {
    /// Fixes how many elements the lowest lies past a 256-byte boundary.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset: Some(offset), ..self }
    }

    /// Fixes the strides, in elements.
    #[track_caller]
    pub fn strides(self, strides: impl AsRef<[isize]>) -> Self {
        let (shape, strides) = (&self.shape, strides.as_ref().to_vec());
        assert!(strides.len() == shape.len(), "the strides {strides:?} do not fit {shape:?}");
        Self { strides: Strides::Given(strides), ..self }
    }

    pub(super) fn resolve(self, recipe: Recipe) -> Placed {
        let Self { shape, strides, offset } = self;
        let strides = match strides {
            Strides::Given(strides) => strides,
            Strides::Packed => draw_strides(&shape, 0, Recipe::default()),
            Strides::Any => draw_strides(&shape, shape.len(), recipe),
            Strides::Rows => {
                let recipe = Recipe { stepped: false, ..recipe };
                draw_strides(&shape, shape.len().saturating_sub(1), recipe)
            }
        };
        Placed { shape, strides, offset: offset.unwrap_or(recipe.offset) }
    }
}

/// Only the first `free` axes may be moved, reversed or broadcast.
fn draw_strides(shape: &[usize], free: usize, recipe: Recipe) -> Vec<isize> {
    // Each choice is drawn whether or not it is used, so that shrinking one keeps the others.
    let mut rng = Rng::with_seed(recipe.seed);
    let (mut step, gap) = (rng.usize(2..=3), rng.usize(1..=5));
    let [repeated, reversed, also_padded] = [(); 3].map(|()| rng.u8(..));
    let mut slowest_first: Vec<_> = (0..shape.len()).collect();
    if recipe.permuted {
        rng.shuffle(&mut slowest_first[..free]);
    }
    let among = |set: u8, axis: usize| axis < free && set >> (axis % 8) & 1 == 1;
    if !recipe.stepped {
        step = 1;
    }
    let mut strides = vec![0; shape.len()];
    for (place, &axis) in slowest_first.iter().rev().enumerate() {
        if recipe.broadcast && among(repeated, axis) {
            continue;
        }
        let sign = if recipe.flipped && among(reversed, axis) { -1 } else { 1 };
        strides[axis] = sign * step as isize;
        step *= shape[axis].max(1);
        if place == 0 && recipe.pitched {
            step = step.next_multiple_of(16);
        }
        if recipe.padded && (place == 0 || among(also_padded, axis)) {
            step += gap;
        }
    }
    strides
}

/// A placement with nothing left open.
#[derive(Debug, Clone)]
pub(super) struct Placed {
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub offset: usize,
}

impl Placed {
    /// How far each element lies above the lowest, in row-major order.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = Vec::new();
        for_each_index(&self.shape, &mut |index| {
            let mut position = 0;
            for (axis, &stride) in self.strides.iter().enumerate() {
                let steps =
                    if stride < 0 { self.shape[axis] - 1 - index[axis] } else { index[axis] };
                position += steps * stride.unsigned_abs();
            }
            positions.push(position);
        });
        positions
    }
}
