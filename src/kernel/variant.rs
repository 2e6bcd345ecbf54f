//! The name of one of an op's ways of doing its work.

use std::fmt;

use crate::device_info::DeviceInfo;

const MAX_SETTINGS: usize = 6;

/// One of an op's ways of doing its work.
///
/// A variant may leave choices to the op's own rule, such as a tile. One that is
/// [`configured`](Self::configured) fixes them, and shows them after its name:
/// `hopper,m=128,n=256,stages=4,cluster-m=2,cluster-n=1,split=1`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variant {
    name: &'static str,
    portable: bool,
    labels: &'static [&'static str],
    values: [u32; MAX_SETTINGS],
}

impl Variant {
    /// The only variant of an op that has one.
    pub const DEFAULT: Self = Self::portable("default");

    /// A variant that runs on every device, the checked ones included.
    pub const fn portable(name: &'static str) -> Self {
        Self { name, portable: true, labels: &[], values: [0; _] }
    }

    /// A variant that needs one architecture's own features. Of the checked devices, only
    /// `cpu-checked-sm90` gets it.
    pub const fn specialized(name: &'static str) -> Self {
        Self { portable: false, ..Self::portable(name) }
    }

    /// This variant with up to six settings, for [`Launch::configure`](super::Launch::configure).
    pub fn configured<const N: usize>(
        self,
        labels: &'static [&'static str; N],
        values: [u32; N],
    ) -> Self {
        const { assert!(N <= MAX_SETTINGS, "a configuration has at most six settings") };
        let mut all = [0; MAX_SETTINGS];
        all[..N].copy_from_slice(&values);
        Self { labels, values: all, ..self }
    }

    /// Its name, which is unique within the op. A configuration has that of its variant.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// Whether it runs on every device.
    pub const fn is_portable(self) -> bool {
        self.portable
    }

    /// Whether it has any settings.
    pub const fn is_configured(self) -> bool {
        !self.labels.is_empty()
    }

    /// The value of one of its settings.
    pub fn setting(self, label: &str) -> Option<u32> {
        Some(self.values[self.labels.iter().position(|known| *known == label)?])
    }

    pub(crate) fn can_run_on(self, device: &DeviceInfo) -> bool {
        self.portable || !device.checked || device.poses_as_card()
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        let mut settings = self.labels.iter().zip(self.values);
        settings.try_for_each(|(label, value)| write!(f, ",{label}={value}"))
    }
}

impl fmt::Debug for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.to_string();
        f.debug_struct("Variant").field("name", &name).field("portable", &self.portable).finish()
    }
}
