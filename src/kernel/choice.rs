//! Which variant a launch takes.

use super::Variant;
use crate::error::{Error, Result};
use crate::runtime::Device;

/// What an op says of some arguments. As a trait object, so that choosing is compiled once for all ops.
pub(super) trait Choices {
    /// The variant that it prefers, and all of them.
    fn order(&self, device: &Device) -> (Option<Variant>, &'static [Variant]);
    fn applies(&self, variant: Variant, device: &Device) -> bool;
    fn configure(&self, device: &Device) -> Vec<Variant>;
}

impl dyn Choices + '_ {
    #[inline]
    fn usable(&self, device: &Device) -> impl Iterator<Item = Variant> {
        let (first, all) = self.order(device);
        let rest = all.iter().copied().filter(move |&variant| Some(variant) != first);
        let in_order = first.into_iter().chain(rest);
        in_order.filter(|&it| it.can_run_on(device.info()) && self.applies(it, device))
    }

    pub fn variants(&self, device: &Device) -> Vec<Variant> {
        self.usable(device).collect()
    }

    pub fn configurations(&self, device: &Device) -> Vec<Variant> {
        self.configure(device).into_iter().filter(|it| it.can_run_on(device.info())).collect()
    }

    #[inline]
    pub fn choose(&self, device: &Device, forced: Option<Variant>) -> Result<Variant> {
        let chosen = match forced {
            Some(it) if it.is_configured() => {
                self.configurations(device).into_iter().find(|&own| own == it)
            }
            _ => self.usable(device).find(|&variant| forced.is_none_or(|it| it == variant)),
        };
        chosen.ok_or_else(|| self.refusal(device, forced))
    }

    #[cold]
    fn refusal(&self, device: &Device, forced: Option<Variant>) -> Error {
        let Some(forced) = forced else {
            return Error::unsupported(format!("no variant takes these arguments on {device}"));
        };
        let problem = if forced.is_configured() {
            format!(
                "is `{forced}`, which is not among the `configurations` of these arguments on {device}"
            )
        } else {
            let usable: Vec<_> = self.usable(device).map(Variant::name).collect();
            format!("is `{forced}`, but these arguments on {device} allow {usable:?}")
        };
        Error::invalid_argument("variant", problem)
    }
}
