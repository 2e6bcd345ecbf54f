//! Which launches share a winner.

use std::fmt::Write;

use crate::backend::ArgName;
use crate::error::Result;
use crate::kernel::{Launch, OpArgs};
use crate::runtime::{Device, Region};

/// The width of the accesses that a fast path makes.
const PACK_BYTES: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub device: String,
    pub op: String,
    pub class: String,
}

impl Key {
    /// It checks the arguments.
    pub fn of<L: Launch>(device: &Device, args: &L::Arguments<'_>) -> Result<Self> {
        let variants = L::variants(device, args)?;
        let mut class = String::new();
        args.visit(ArgName::named("args"), &mut |name, region| {
            _ = write!(class, "{name}[");
            describe(&mut class, &region);
            Ok(())
        })?;
        // Options, such as an axis, show only in which variants take the arguments.
        class.extend(variants.iter().flat_map(|variant| ["/", variant.name()]));
        let info = device.info();
        let device = format!("{} ({}, {} units)", info.name, info.arch, info.multiprocessors);
        Ok(Self { device, op: L::op_name(), class })
    }
}

/// Each length rounded up to a power of two, with `*` on an axis whose elements are neighbours and
/// `0` on one that repeats; then `~` if some run of neighbours is not made of whole, aligned packs.
fn describe(class: &mut String, region: &Region<'_>) {
    let layout = region.layout();
    let mut bytes = region.bytes().start;
    for (axis, (len, stride)) in layout.axes().enumerate() {
        let mark = match stride {
            1 => "*",
            0 => "/0",
            _ => "",
        };
        let separator = if axis == 0 { "" } else { "x" };
        _ = write!(class, "{separator}{}{mark}", len.checked_next_power_of_two().unwrap_or(len));
        // An axis that takes no step may have any stride. Only the low bits count.
        let step = if stride == 1 { len } else { stride.unsigned_abs() };
        bytes |= step.wrapping_mul(region.element_size);
    }
    class.push_str(if bytes.is_multiple_of(PACK_BYTES) { "] " } else { "]~ " });
}
