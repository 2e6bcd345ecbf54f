//! The back ends, behind one private trait.

mod interface;

pub(crate) use interface::*;
