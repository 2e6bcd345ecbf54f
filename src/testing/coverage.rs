//! Which variants have done work on which devices.

use crate::device_info::DeviceInfo;
use crate::kernel::Variant;
use crate::runtime::Device;

struct Entry {
    op: String,
    variant: Variant,
    device: Device,
    exercised: bool,
}

#[derive(Default)]
pub(super) struct Coverage {
    entries: Vec<Entry>,
    /// Whether any element of any output was compared.
    pub compared: bool,
}

impl Coverage {
    pub fn note(&mut self, op: &str, variant: Variant, device: &Device, exercised: bool) {
        let same = |it: &&mut Entry| it.op == op && it.variant == variant && it.device == *device;
        match self.entries.iter_mut().find(same) {
            Some(entry) => entry.exercised |= exercised,
            None => {
                self.entries.push(Entry {
                    op: op.into(),
                    variant,
                    device: device.clone(),
                    exercised,
                });
            }
        }
    }

    /// What the test has not shown yet.
    pub fn gap(&self, is_due: &dyn Fn(Variant, &DeviceInfo) -> bool) -> Option<String> {
        if !self.compared {
            return Some("no case launched anything with an output element to compare".into());
        }
        let can_run = |it: &&Entry| it.variant.can_run_on(it.device.info());
        let missed = (self.entries.iter().filter(can_run))
            .filter(|it| !it.exercised && is_due(it.variant, it.device.info()))
            .map(|it| format!("\n  `{}` of {} on {}", it.variant, it.op, it.device.info().id))
            .collect::<String>();
        (!missed.is_empty()).then(|| {
            format!(
                "these variants were never exercised:{missed}\ndraw cases that they apply to, or \
                 say where they are due with `Property::variants_due`"
            )
        })
    }
}
