//! Property tests of ops, on every device present. It needs the feature `testing`.
//!
//! A test names its inputs, gives a reference for each output, and launches. The kit draws sizes,
//! offsets, strides and values, surrounds every operand with guard bytes, forces each variant on
//! each device, compares every element, and shrinks a failure to its smallest case.
//!
//! ```
//! use tilekit::ops::*;
//! use tilekit::testing::*;
//!
//! Property::new().check(lengths(0..=2000), |case, len| {
//!     let a = case.input::<f32>("a", packed([len]), Values::any());
//!     let b = case.input::<f32>("b", packed([len]), Values::any());
//!     let c = case.output::<f32>("c", packed([len]), |at| a.at(at) + b.at(at));
//!     case.launch::<VectorAdd<f32>>(|on| {
//!         VectorAddArgs::new(on.slice(&a), on.slice(&b), on.slice_mut(&c))
//!     })
//! });
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TILEKIT_DEVICE` | Tests on this device alone. |
//! | `TILEKIT_SEED` | Draws other cases, or those of a failure's report. The default is 0. |
//! | `TILEKIT_CASES` | The number of cases of every property. |

mod array;
mod case;
mod coverage;
mod devices;
mod expected;
mod format;
mod item;
mod memory;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operand;
mod placement;
mod profile;
mod property;
mod real;
mod recipe;
mod shrink;
mod sizes;
mod trial;
mod values;
mod waivers;

pub use array::Array;
pub use case::{Case, Outcome};
pub use devices::devices;
pub use expected::{Expected, Reference};
pub use item::Item;
pub use memory::{Input, Memory, Output};
pub use placement::{Placement, packed, rows, strided};
pub use profile::{LineTraffic, Profile, profile};
pub use property::Property;
pub use proptest;
pub use proptest::strategy::{Just, Strategy};
pub use real::Real;
pub use sizes::{lengths, non_empty_shapes, offsets, shapes};
pub use values::{Values, elements, special_values};
pub use waivers::allow_races;
