//! What `#[kernel]` and `#[functor]` implement, and the constant functions that they pick an
//! instance with. A launch pays nothing for the choice.

use std::fmt::Display;

use tilekit_model::wire::Wire;

use crate::image::Instance;

/// A kernel's link to its images.
///
/// # Safety
/// Only `#[kernel]` implements this. A launch loads and runs the code that it names.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel",
    note = "mark the struct `#[kernel(source = \"device/….hpp\")]`, and bound its type parameters by `Element`"
)]
pub unsafe trait Compiled {
    /// Without parameters, such as `Scale`.
    const NAME: &'static str;
    /// The largest block that its launch bounds allow.
    const MAX_THREADS: u32;
    /// The names of the instances that were built.
    const INSTANCES: &'static [&'static str];

    /// This instance, if it was built.
    fn instance() -> Option<&'static Instance>;

    /// With parameters, such as `Scale<f64>`.
    fn name() -> String;
}

/// A type marked [`#[functor]`](macro@crate::functor). A skeleton's trait extends it.
///
/// # Safety
/// Only that attribute implements this. A launch loads and runs the code that it names.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a functor",
    note = "mark the struct `#[functor(source = \"device/….hpp\")]`, and bound its type parameters by `Element`"
)]
pub unsafe trait Functor {
    /// Without parameters, such as `Saxpy`.
    const NAME: &'static str;
    /// The names of the instances that were built.
    const INSTANCES: &'static [&'static str];
    /// This instance in each instance of each of its skeletons; none if it was not built.
    #[doc(hidden)]
    const ENTRIES: &'static [Entry];
    /// What a skeleton's key is mixed with among those entries: an adapter's own key.
    #[doc(hidden)]
    const ADAPTER: u64 = 0;

    /// With parameters, such as `Saxpy<f64>`.
    fn name() -> String;
}

/// One row of the table that the build writes.
#[derive(Debug)]
pub struct Entry {
    /// The key of the kernel that is launched.
    pub kernel: u64,
    /// The place among a skeleton's instances; 0 for any other kernel.
    pub position: usize,
    /// The fingerprint of the arguments that the C++ was compiled for.
    pub args: u64,
    /// The code.
    pub instance: &'static Instance,
}

impl Entry {
    /// Stops the compilation if Rust's arguments are not those that the C++ was compiled for.
    pub const fn check(&self, args: &Wire) {
        assert!(
            self.args == args.fingerprint.0,
            "the build and the compiler read this kernel's arguments differently: name their \
             types plainly, with no macro that rewrites them and no type of another crate"
        );
    }
}

/// The place of the first test that holds.
pub const fn first_true(tests: &[bool]) -> Option<usize> {
    let mut place = 0;
    while place < tests.len() {
        if tests[place] {
            return Some(place);
        }
        place += 1;
    }
    None
}

/// One instance's rows of a table.
pub const fn entries_at(table: &[&'static [Entry]], place: Option<usize>) -> &'static [Entry] {
    match place {
        Some(place) if place < table.len() => table[place],
        _ => &[],
    }
}

/// The code of an ordinary kernel, which has one row or none.
pub const fn only_instance(entries: &[Entry]) -> Option<&'static Instance> {
    match entries {
        [entry] => Some(entry.instance),
        _ => None,
    }
}

/// The code of one instance of a skeleton, among a functor's rows.
pub const fn skeleton_instance(
    mut entries: &[Entry],
    kernel: u64,
    position: Option<usize>,
    args: &Wire,
) -> Option<&'static Instance> {
    while let ([entry, rest @ ..], Some(position)) = (entries, position) {
        if entry.kernel == kernel && entry.position == position {
            entry.check(args);
            return Some(entry.instance);
        }
        entries = rest;
    }
    None
}

/// `Scale<f32, 4>`.
pub fn instance_name(name: &str, values: &[&dyn Display]) -> String {
    let values: Vec<_> = values.iter().map(ToString::to_string).collect();
    if values.is_empty() { name.into() } else { format!("{name}<{}>", values.join(", ")) }
}
