//! The types that floats are quantized to.

use bytemuck::Pod;

use crate::prelude::*;

/// A type that [`Quantize`](super::Quantize) makes: [`e4m3`], [`e5m2`], `i8`, or [`i4x2`], whose views
/// have half as many columns, rounded up.
pub trait Code: Pod + KernelArgs + std::fmt::Debug + sealed::Typed {}

pub(super) mod sealed {
    pub trait Typed {
        const TYPE: super::CodeType;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, KernelArgs)]
pub enum CodeType {
    E4m3,
    E5m2,
    I8,
    I4,
}

macro_rules! codes {
    ($($code:ident $value:ident),*) => {$(
        impl Code for $code {}

        impl sealed::Typed for $code {
            const TYPE: CodeType = CodeType::$value;
        }
    )*};
}

codes!(e4m3 E4m3, e5m2 E5m2, i8 I8, i4x2 I4);

/// Refuses codes that are not those of the floats.
pub(super) fn check_shape<Q: Code>(q: &[usize], (name, floats): (&str, &[usize])) -> Result<()> {
    let per_byte = if Q::TYPE == CodeType::I4 { 2 } else { 1 };
    let last = floats.len().saturating_sub(1);
    let due =
        |(axis, &len): (usize, &usize)| if axis == last { len.div_ceil(per_byte) } else { len };
    let wanted = || floats.iter().enumerate().map(due);
    if q.iter().copied().eq(wanted()) {
        return Ok(());
    }
    let wanted = Vec::from_iter(wanted());
    let problem = format!("is {q:?}, but `{name}` is {floats:?}, so it must be {wanted:?}");
    Err(Error::invalid_argument("q", problem))
}

pub(super) fn bytes_of<Q: Code>(q: ViewMut<'_, Q>) -> Result<ViewMut<'_, u8>> {
    // SAFETY: any byte is a code.
    unsafe { q.reinterpret() }
}
