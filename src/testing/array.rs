//! Host arrays for references.

use std::ops::Index;

use super::Real;
use crate::element::Element;

/// Row-major host data with a shape, indexed as `array[[row, column]]` or `array[at]`.
///
/// It shares no code with the views that kernels get, so a fault in those cannot hide itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Array<T> {
    shape: Vec<usize>,
    elements: Vec<T>,
}

impl<T> Array<T> {
    /// Calls `element` with each index, in row-major order.
    pub fn from_fn(shape: impl AsRef<[usize]>, mut element: impl FnMut(&[usize]) -> T) -> Self {
        Self::filled(shape.as_ref(), &mut element)
    }

    /// Compiled once for a type, whatever the closure.
    fn filled(shape: &[usize], element: &mut dyn FnMut(&[usize]) -> T) -> Self {
        let mut elements = Vec::with_capacity(shape.iter().product());
        for_each_index(shape, &mut |at| elements.push(element(at)));
        Self { shape: shape.to_vec(), elements }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements in row-major order.
    pub fn as_slice(&self) -> &[T] {
        &self.elements
    }

    /// The element at an index, to compute a reference with.
    #[track_caller]
    pub fn at(&self, index: impl AsRef<[usize]>) -> Real
    where
        T: Element,
    {
        self[index].into()
    }

    /// Every element, to compute a reference with.
    pub fn reals(&self) -> Array<Real>
    where
        T: Element,
    {
        Array::from_fn(&self.shape, |at| self.at(at))
    }

    /// One result for each line of elements along `axis`. That axis is left out of the shape.
    #[track_caller]
    pub fn reduce_lanes<R>(&self, axis: usize, mut reduce: impl FnMut(&[T]) -> R) -> Array<R>
    where
        T: Copy,
    {
        assert!(axis < self.shape.len(), "the shape {:?} has no axis {axis}", self.shape);
        let len = self.shape[axis];
        Array::from_fn(without(&self.shape, axis), |at| {
            let mut index = [&at[..axis], &[0], &at[axis..]].concat();
            let element = |position| {
                index[axis] = position;
                self[&index]
            };
            reduce(&(0..len).map(element).collect::<Vec<_>>())
        })
    }

    /// Replaces each line of elements along `axis` by one as long, as a scan or a softmax does.
    #[track_caller]
    pub fn map_lanes<R: Copy>(&self, axis: usize, map: impl FnMut(&[T]) -> Vec<R>) -> Array<R>
    where
        T: Copy,
    {
        let lanes = self.reduce_lanes(axis, map);
        let len = self.shape[axis];
        assert!(lanes.elements.iter().all(|it| it.len() == len), "a lane must keep its length");
        Array::from_fn(&self.shape, |at| lanes[without(at, axis)][at[axis]])
    }
}

impl<T, I: AsRef<[usize]>> Index<I> for Array<T> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: I) -> &T {
        &self.elements[row_major(&self.shape, index.as_ref())]
    }
}

#[track_caller]
fn row_major(shape: &[usize], index: &[usize]) -> usize {
    assert!(index.len() == shape.len(), "the index {index:?} does not fit the shape {shape:?}");
    let mut position = 0;
    for axis in 0..shape.len() {
        assert!(index[axis] < shape[axis], "the index {index:?} is outside the shape {shape:?}");
        position = position * shape[axis] + index[axis];
    }
    position
}

fn without(axes: &[usize], axis: usize) -> Vec<usize> {
    [&axes[..axis], &axes[axis + 1..]].concat()
}

pub(super) fn for_each_index(shape: &[usize], visit: &mut dyn FnMut(&[usize])) {
    let mut index = vec![0; shape.len()];
    for _ in 0..shape.iter().product::<usize>() {
        visit(&index);
        for axis in (0..shape.len()).rev() {
            index[axis] = (index[axis] + 1) % shape[axis];
            if index[axis] != 0 {
                break;
            }
        }
    }
}
