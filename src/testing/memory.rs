//! A case's operands, and their memory on the device under test.

use std::any::Any;
use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;

use super::Array;
use super::Item;
use super::operand::Guarded;
use crate::error::Result;
use crate::runtime::{Buffer, Slice, SliceMut, View, ViewMut};

/// An operand that the op reads. It derefs to its values, for the reference to use.
pub struct Input<T> {
    pub(super) number: usize,
    pub(super) operand: Rc<Guarded<T>>,
    pub(super) values: Array<T>,
}

impl<T> Deref for Input<T> {
    type Target = Array<T>;

    fn deref(&self) -> &Array<T> {
        &self.values
    }
}

/// An operand that the op writes.
pub struct Output<T> {
    pub(super) number: usize,
    pub(super) operand: Rc<Guarded<T>>,
}

#[derive(Default)]
enum Loan<'a> {
    Idle(&'a mut dyn Any),
    Shared(&'a dyn Any),
    #[default]
    Exclusive,
}

/// Fresh copies of a case's operands on one device, to build an op's arguments from.
///
/// Its methods panic, which fails the test, if an output is taken twice or a slice is asked of an
/// operand that is not [`packed`](super::packed).
pub struct Memory<'a>(Vec<Cell<Loan<'a>>>);

impl<'a> Memory<'a> {
    pub(super) fn new(buffers: &'a mut [Box<dyn Any>]) -> Self {
        Self(buffers.iter_mut().map(|buffer| Cell::new(Loan::Idle(&mut **buffer))).collect())
    }

    /// An input as a view.
    #[track_caller]
    pub fn view<T: Item>(&self, input: &Input<T>) -> View<'a, T> {
        let Guarded { name, placed, span, .. } = &*input.operand;
        let buffer = match self.0[input.number].take() {
            Loan::Idle(buffer) => buffer,
            Loan::Shared(buffer) => buffer,
            Loan::Exclusive => unreachable!("only outputs are lent exclusively"),
        };
        self.0[input.number].set(Loan::Shared(buffer));
        let buffer: &Buffer<T> = buffer.downcast_ref().expect("the input is of this case");
        let view = buffer.slice(span.clone());
        placeable(name, view.and_then(|it| it.view_strided(&placed.shape, &placed.strides)))
    }

    /// An output as a view.
    #[track_caller]
    pub fn view_mut<T: Item>(&self, output: &Output<T>) -> ViewMut<'a, T> {
        let Guarded { name, placed, span, .. } = &*output.operand;
        let Loan::Idle(buffer) = self.0[output.number].take() else {
            panic!("the output `{name}` is taken twice");
        };
        let buffer: &mut Buffer<T> = buffer.downcast_mut().expect("the output is of this case");
        let view = buffer.slice_mut(span.clone());
        placeable(name, view.and_then(|it| it.view_strided_mut(&placed.shape, &placed.strides)))
    }

    /// An input as a slice.
    #[track_caller]
    pub fn slice<T: Item>(&self, input: &Input<T>) -> Slice<'a, T> {
        gapless(&input.operand.name, self.view(input).to_slice())
    }

    /// An output as a slice.
    #[track_caller]
    pub fn slice_mut<T: Item>(&self, output: &Output<T>) -> SliceMut<'a, T> {
        gapless(&output.operand.name, self.view_mut(output).into_slice())
    }
}

#[track_caller]
fn placeable<V>(name: &str, view: Result<V>) -> V {
    match view {
        Ok(view) => view,
        Err(error) => panic!("`{name}` cannot be placed so: {error}"),
    }
}

#[track_caller]
fn gapless<S>(name: &str, slice: Option<S>) -> S {
    let Some(slice) = slice else {
        panic!("`{name}` is strided; place it with `packed`, or take it as a view");
    };
    slice
}
