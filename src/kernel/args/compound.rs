//! Arrays, options and tuples as arguments.

use std::marker::PhantomData;

use tilekit_model::wire::{Kind, Wire};

use super::{KernelArgs, OpArgs, holds_no_memory};
use crate::backend::ArgName;
use crate::error::Result;
use crate::runtime::{Lowering, Region, Tagger};

// SAFETY: it visits every element, and has drop glue only if they do.
unsafe impl<T: OpArgs, const N: usize> OpArgs for [T; N] {
    #[inline]
    fn visit<'s>(
        &'s self,
        name: ArgName,
        visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
    ) -> Result<()> {
        let mut elements = self.iter().enumerate();
        elements.try_for_each(|(at, item)| item.visit(name.at(at), visitor))
    }

    fn tag_outputs(&mut self, tagger: Tagger) {
        self.iter_mut().for_each(|item| item.tag_outputs(tagger));
    }
}

// SAFETY: the elements lie back to back, as in C++.
unsafe impl<T: KernelArgs, const N: usize> KernelArgs for [T; N] {
    const WIRE: &'static Wire = {
        assert!(N > 0, "C++ has no arrays of length 0");
        &Wire::new(Kind::Array(T::WIRE, N))
    };
    const IS_PLAIN: bool = T::IS_PLAIN;

    #[inline]
    fn lower(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
        let mut places = self.iter().zip(out.chunks_exact_mut(T::WIRE.size));
        places.try_for_each(|(element, place)| element.lower(cx, place))
    }
}

// SAFETY: it visits the value, and has drop glue only if that does.
unsafe impl<T: OpArgs> OpArgs for Option<T> {
    #[inline]
    fn visit<'s>(
        &'s self,
        name: ArgName,
        visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
    ) -> Result<()> {
        self.as_ref().map_or(Ok(()), |value| value.visit(name, visitor))
    }

    fn tag_outputs(&mut self, tagger: Tagger) {
        self.iter_mut().for_each(|value| value.tag_outputs(tagger));
    }
}

// SAFETY: the twin is the value and then a flag; all zeros is an empty one.
unsafe impl<T: KernelArgs> KernelArgs for Option<T> {
    const WIRE: &'static Wire = &Wire::new(Kind::Optional(T::WIRE));

    #[inline]
    fn lower(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
        let Some(value) = self else { return Ok(()) };
        out[T::WIRE.size] = 1;
        value.lower(cx, &mut out[..T::WIRE.size])
    }
}

holds_no_memory!([T: ?Sized] PhantomData<T>);

// SAFETY: its twin is empty.
unsafe impl<T: ?Sized> KernelArgs for PhantomData<T> {
    const WIRE: &'static Wire = <()>::WIRE;

    #[inline]
    fn lower(&self, _cx: &Lowering<'_>, _out: &mut [u8]) -> Result<()> {
        Ok(())
    }
}

macro_rules! tuple {
    ($($member:ident $index:tt),*) => {
        // SAFETY: it visits every member, and has drop glue only if they do.
        unsafe impl<$($member: OpArgs),*> OpArgs for ($($member,)*) {
            #[inline]
            fn visit<'s>(
                &'s self,
                _name: ArgName,
                _visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
            ) -> Result<()> {
                $(self.$index.visit(_name.at($index), _visitor)?;)*
                Ok(())
            }

            fn tag_outputs(&mut self, _tagger: Tagger) {
                $(self.$index.tag_outputs(_tagger);)*
            }
        }

        // SAFETY: each member is written where `WIRE` places it.
        unsafe impl<$($member: KernelArgs),*> KernelArgs for ($($member,)*) {
            const WIRE: &'static Wire = &Wire::new(Kind::Tuple(&[$($member::WIRE),*]));

            #[inline]
            fn lower(&self, _cx: &Lowering<'_>, _out: &mut [u8]) -> Result<()> {
                $(self.$index.lower(_cx, &mut _out[const { Self::WIRE.member_bytes($index) }])?;)*
                Ok(())
            }
        }
    };
}

tuple!();
tuple!(A 0);
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
