//! Declarations as users write them. The macros and the build read them with this one parser.

mod declaration;
mod instances;
mod record;

pub use declaration::{Bound, Declaration, Role};
pub use instances::{Argument, Value, parameter_name};
pub use record::{Repr, cpp_identifier, field_name};

/// The folder of `OUT_DIR` in which the build leaves what the macros include.
pub const OUTPUT_FOLDER: &str = "tilekit";
