//! The options of a case that force a variant or a configuration.

use anyhow::{Result, ensure};
use tilekit::{Device, Launch, Stream, Variant};

use crate::case::Case;

const VARIANTS: [Variant; 3] =
    [Variant::portable("portable"), Variant::specialized("hopper"), Variant::specialized("few")];
const SETTINGS: [&str; 9] =
    ["m", "n", "warps", "stages", "cluster-m", "cluster-n", "shift", "split", "rounds"];

/// Launches the variant that is forced, or else the op's own choice.
pub fn launch_as<L: Launch>(
    stream: &Stream,
    args: L::Arguments<'_>,
    forced: Option<Variant>,
) -> tilekit::Result<()> {
    match forced {
        Some(variant) => L::launch_variant(stream, args, variant),
        None => L::launch(stream, args),
    }
}

/// A configuration's name is a list of options, and any part of it will do that leaves only one.
#[derive(Clone, Copy)]
pub struct Forced {
    variant: Option<Variant>,
    settings: [Option<usize>; SETTINGS.len()],
}

impl Forced {
    /// Reads the options.
    pub fn of(case: &Case) -> Result<Self> {
        let mut settings = [None; _];
        for (setting, label) in settings.iter_mut().zip(SETTINGS) {
            *setting = case.values(label)?.map(|[value]| value);
        }
        let variant = VARIANTS.into_iter().find(|variant| case.has(variant.name()));
        Ok(Self { variant, settings })
    }

    /// What to launch, where that is not the op's own choice.
    pub fn choose<L: Launch>(
        &self,
        device: &Device,
        args: &L::Arguments<'_>,
    ) -> Result<Option<Variant>> {
        if self.settings == [None; _] {
            let is_portable = self.variant == Some(VARIANTS[0]);
            let usable = if is_portable { L::variants(device, args)? } else { Vec::new() };
            // What the op takes on a card that is no Hopper.
            return Ok(usable
                .into_iter()
                .find(|it| !it.name().starts_with("hopper"))
                .or(self.variant));
        }
        let all = L::configurations(device, args)?;
        let agrees = |it: &Variant| {
            let mut given = SETTINGS.iter().zip(self.settings).filter(|(_, value)| value.is_some());
            self.variant.is_none_or(|variant| variant.name() == it.name())
                && given.all(|(label, value)| it.setting(label).map(|own| own as usize) == value)
        };
        let left = Vec::from_iter(all.iter().copied().filter(agrees));
        let shown = if left.is_empty() { &all } else { &left };
        ensure!(
            left.len() == 1,
            "the options leave {} configurations; choose one of:{}",
            left.len(),
            String::from_iter(shown.iter().map(|variant| format!("\n  {variant}")))
        );
        Ok(Some(left[0]))
    }
}
