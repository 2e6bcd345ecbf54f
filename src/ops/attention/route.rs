//! The variants and configurations of attention, and the kernels that each leads to.

use super::decode;
use super::family::Family;
use super::outline::Outline;
use super::plan::{Planned, ROUNDS};
use super::staged::Staged;
use super::tiles::{HOPPER, Instance, PORTABLE};
use super::tiling::Tiling;
use crate::prelude::*;

/// Few queries and many keys, as in decoding.
const HOPPER_SPLIT: Variant = Variant::specialized("hopper-split");
const PORTABLE_SPLIT: Variant = Variant::portable("portable-split");
/// The plain CPU device's choice. `cpu-checked-sm90` can run it too, and so checks it.
const HOST: Variant = Variant::specialized("host");
pub const VARIANTS: &[Variant] = &[HOPPER_SPLIT, HOPPER, PORTABLE_SPLIT, PORTABLE, HOST];

#[derive(Clone, Copy)]
pub enum Route {
    Tiles(Tiling),
    Decode(decode::Plan),
    /// With so many splits of each entry's keys.
    Staged(Staged, usize),
    Planned(Planned),
    Host,
}

/// One problem on one device.
pub struct Router<'a, K> {
    pub family: K,
    pub outline: Outline,
    pub device: &'a Device,
}

impl<K: Family> Router<'_, K> {
    pub fn route(&self, variant: Variant) -> Option<Route> {
        let (family, outline, device) = (self.family, &self.outline, self.device);
        let is_split = |it: &Tiling| it.splits > 1;
        let decoding = |is_split| {
            decode::Plan::best::<K::Element>(outline, device, Some(is_split)).map(Route::Decode)
        };
        match variant {
            _ if variant.is_configured() => self.all().find(|it| it.1 == variant).map(|it| it.0),
            HOST => (device.info().platform == Platform::Cpu).then_some(Route::Host),
            _ if outline.is_ragged => self.ragged(variant).map(Route::Planned),
            HOPPER_SPLIT => {
                Tiling::hopper(family, outline, device, true).filter(is_split).map(Route::Tiles)
            }
            HOPPER => Tiling::hopper(family, outline, device, false).map(Route::Tiles),
            PORTABLE_SPLIT if decoding(false).is_some() => decoding(true),
            PORTABLE_SPLIT => match self.staged() {
                Some(staged) => self.split(staged),
                None => Some(Tiling::portable_split(family, outline, device))
                    .filter(is_split)
                    .map(Route::Tiles),
            },
            PORTABLE => decoding(false)
                .or_else(|| self.staged().map(|staged| Route::Staged(staged, 1)))
                .or_else(|| Some(Route::Tiles(Tiling::portable(family, outline, device)))),
            _ => None,
        }
    }

    pub fn preferred(&self) -> Option<Variant> {
        let portable = |is_split| Some(if is_split { PORTABLE_SPLIT } else { PORTABLE });
        if self.device.info().is_plain_cpu() {
            return Some(HOST);
        }
        if self.outline.is_ragged {
            return None;
        }
        if let Some(plan) = decode::Plan::best::<K::Element>(&self.outline, self.device, None) {
            return portable(plan.is_split());
        }
        match self.staged() {
            Some(staged) => portable(self.split(staged).is_some()),
            None => Tiling::is_tiny(self.family, &self.outline, self.device).then_some(PORTABLE),
        }
    }

    /// All that the rules choose among, with their names.
    pub fn all(&self) -> impl Iterator<Item = (Route, Variant)> {
        let (outline, device) = (&self.outline, self.device);
        let in_rounds = |variant: Variant, plan: Planned| {
            let all = [1, 2, ROUNDS, 8]
                .into_iter()
                .filter(move |&it| plan.staged.is_some() || it == ROUNDS);
            all.map(move |rounds| {
                (
                    Route::Planned(Planned { rounds, ..plan }),
                    variant.configured(&["rounds"], [rounds as u32]),
                )
            })
        };
        let mut all = Vec::new();
        if outline.is_ragged {
            for variant in [HOPPER, PORTABLE] {
                all.extend(
                    self.ragged(variant).into_iter().flat_map(|plan| in_rounds(variant, plan)),
                );
            }
            return all.into_iter();
        }
        all.extend(
            Tiling::all(self.family, outline, device).map(|(it, name)| (Route::Tiles(it), name)),
        );
        all.extend(
            decode::Plan::all::<K::Element>(outline, device)
                .map(|it| (Route::Decode(it), it.name())),
        );
        if let Some(staged) = self.staged() {
            let halves = std::iter::successors(Some(staged.splits(outline)), |&it| {
                (it > 1).then_some(it / 2)
            });
            all.extend(halves.map(|splits| {
                let values = [staged.rows, staged.keys, splits].map(|it| it as u32);
                (Route::Staged(staged, splits), PORTABLE.configured(&["m", "n", "split"], values))
            }));
            all.extend(in_rounds(
                PORTABLE,
                Planned { tiles: None, staged: Some(staged), rounds: ROUNDS },
            ));
        }
        all.into_iter()
    }

    /// The kernel of 16 rows, where it is the one for a batch that is not ragged.
    fn staged(&self) -> Option<Staged> {
        let (outline, device) = (&self.outline, self.device);
        let staged = (!outline.is_dense).then(|| Staged::of(self.family, outline, device))??;
        let has_tiles =
            || self.family.policy(Instance::serving(PORTABLE, outline), device).is_some();
        (outline.queries <= staged.few_queries() || !has_tiles()).then_some(staged)
    }

    /// Entries of different lengths need a plan to be split evenly.
    fn split(&self, staged: Staged) -> Option<Route> {
        let (outline, splits) = (&self.outline, staged.splits(&self.outline));
        if outline.entries > 1 && outline.has_key_lens && outline.keys > 8 * staged.keys {
            return Some(Route::Planned(Planned {
                tiles: None,
                staged: Some(staged),
                rounds: ROUNDS,
            }));
        }
        (splits > 1).then_some(Route::Staged(staged, splits))
    }

    fn ragged(&self, variant: Variant) -> Option<Planned> {
        let (outline, instance) = (&self.outline, Instance::serving(variant, &self.outline));
        let tiles = self.family.policy(instance, self.device).map(|policy| (instance, policy.m));
        let staged = Staged::of(self.family, outline, self.device);
        match variant {
            HOPPER if tiles.is_some() && Tiling::suits_hopper(outline) => {
                Some(Planned { tiles, staged, rounds: ROUNDS })
            }
            // With neither kernel, the launch says why the device has no code.
            PORTABLE => {
                let tiles = tiles.or(staged.is_none().then_some((instance, instance.rows)));
                Some(Planned { tiles, staged, rounds: ROUNDS })
            }
            _ => None,
        }
    }
}
