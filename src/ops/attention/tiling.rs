//! Choosing the kernel's instance, and how many splits the keys get.

use super::family::Family;
use super::outline::Outline;
use super::tiles::{HOPPER, Instance, PORTABLE};
use crate::TilePolicy;
use crate::ops::axes::planned_multiprocessors;
use crate::prelude::*;

/// No split has fewer keys.
const SHORTEST_SPLIT: usize = 256;
/// But for `f32`, whose steps take many times as long.
const SHORTEST_FLOAT_SPLIT: usize = 24;

#[derive(Clone, Copy)]
pub struct Tiling {
    pub instance: Instance,
    pub splits: usize,
}

impl Tiling {
    /// The quickest by an estimate, or `None` if the pipeline cannot take the problem.
    pub fn hopper<K: Family>(
        family: K,
        outline: &Outline,
        device: &Device,
        may_split: bool,
    ) -> Option<Self> {
        let multiprocessors = device.info().multiprocessors as usize;
        let costs = hopper_tilings(family, outline, device, may_split)
            .map(|(it, keys)| (it, it.cost(keys, outline, multiprocessors)));
        costs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(tiling, _)| tiling)
    }

    pub fn suits_hopper(outline: &Outline) -> bool {
        let &Outline { all_heads, rows, keys, widths, .. } = outline;
        outline.has_dense_bias && ![all_heads, rows, keys, widths[0], widths[1]].contains(&0)
    }

    /// Tall tiles, where they are mostly full and two go to each multiprocessor.
    pub fn portable<K: Family>(family: K, outline: &Outline, device: &Device) -> Self {
        let [short, tall] = portable_instances(outline);
        let is_full = 8 * outline.rows.next_multiple_of(short.rows)
            >= 7 * outline.rows.next_multiple_of(tall.rows);
        let is_many = outline.tiles(tall.rows) >= 2 * device.info().multiprocessors as usize;
        // There the short tile's floats go through the tensor cores for doubles.
        let is_slower = size_of::<K::Element>() == 4 && device.info().arch == "sm_90";
        let is_tall = is_full
            && is_many
            && !is_slower
            && outline.is_dense
            && outline.has_dense_bias
            && family.policy(tall, device).is_some();
        Self { instance: if is_tall { tall } else { short }, splits: 1 }
    }

    /// Whether a head is one short tile of a few steps, or few such tiles are all there is. Those start
    /// sooner than Hopper's, and several share a multiprocessor.
    pub fn is_tiny<K: Family>(family: K, outline: &Outline, device: &Device) -> bool {
        let [short, _] = portable_instances(outline);
        let is_few = outline.tiles(short.rows) <= device.info().multiprocessors as usize;
        let fits = |it: TilePolicy| outline.rows <= short.rows && outline.keys <= 3 * it.k;
        family.policy(short, device).is_some_and(|it| fits(it) || (is_few && outline.keys <= it.m))
    }

    /// As many splits as run at one time.
    pub fn portable_split<K: Family>(family: K, outline: &Outline, device: &Device) -> Self {
        let [instance, _] = portable_instances(outline);
        let is_slow = size_of::<K::Element>() == 4 && !device.info().is_plain_cpu();
        let shortest = if is_slow { SHORTEST_FLOAT_SPLIT } else { SHORTEST_SPLIT };
        let most = if outline.widths[1] == 0 { 1 } else { outline.keys / shortest };
        let each = family.policy(instance, device).map_or(0, |it| it.min_blocks.max(2));
        let splits =
            each * planned_multiprocessors(device.info()) / outline.tiles(instance.rows).max(1);
        Self { instance, splits: splits.min(most).max(1) }
    }

    /// All that those rules choose among, with their names.
    pub fn all<K: Family>(
        family: K,
        outline: &Outline,
        device: &Device,
    ) -> impl Iterator<Item = (Self, Variant)> {
        let most = Self::portable_split(family, outline, device);
        let splits = [most, Self { splits: most.splits / 2, ..most }];
        let portable = (portable_instances(outline).into_iter())
            .take(if outline.is_dense && outline.has_dense_bias { 2 } else { 1 })
            .map(|instance| Self { instance, splits: 1 })
            .chain(splits.into_iter().filter(|it| it.splits > 1));
        let hopper = hopper_tilings(family, outline, device, true).map(|(tiling, _)| tiling);
        hopper.chain(portable).filter_map(move |it| {
            let policy = family.policy(it.instance, device)?;
            let values = [policy.m, policy.k, policy.stages, it.splits].map(|value| value as u32);
            Some((it, it.instance.pipeline.configured(&["m", "n", "stages", "split"], values)))
        })
    }

    /// On sm_90, in the time that two warpgroups take for a step.
    fn cost(self, keys_per_step: usize, outline: &Outline, multiprocessors: usize) -> f64 {
        // More warpgroups hide more of the softmax, which is most of a narrow head's time.
        let (step, start) = match self.instance.rows {
            128 => (1.0, 1.7),
            192 => (1.0, 2.5),
            _ if self.instance.width == 64 => (0.95, 2.3),
            _ => (0.8, 3.3),
        };
        let waves = (outline.tiles(self.instance.rows) * self.splits).div_ceil(multiprocessors);
        let mut steps = outline.keys.div_ceil(keys_per_step).div_ceil(self.splits) as f64;
        if outline.is_causal && outline.rows == outline.keys && waves > 1 {
            // A tile has half the keys on average, and its masked steps take half as long again.
            steps = steps / 2.0 + (self.instance.rows / keys_per_step) as f64;
        }
        // Joining takes a launch, and a trip through memory for each split of each row.
        let partials = outline.all_heads * outline.rows * self.splits;
        let merge = if self.splits > 1 { 3.0 + partials as f64 / 2e3 } else { 0.0 };
        waves as f64 * (steps * step + start) + merge
    }
}

fn portable_instances(outline: &Outline) -> [Instance; 2] {
    let short = Instance::serving(PORTABLE, outline);
    [short, Instance { rows: 128, is_tuned: true, ..short }]
}

/// Each with the keys of its step.
fn hopper_tilings<K: Family>(
    family: K,
    outline: &Outline,
    device: &Device,
    may_split: bool,
) -> impl Iterator<Item = (Tiling, usize)> {
    let &Outline { keys, width, .. } = outline;
    let has_tuned = outline.is_dense && outline.folds_scale;
    let heights: &[_] = match width {
        _ if !Tiling::suits_hopper(outline) => &[],
        _ if !has_tuned => &[128],
        32 => &[128, 256],
        64 => &[128, 192, 256],
        _ => &[128],
    };
    // With many tiles a split gains little, and its scratch memory would be large.
    let is_few = outline.tiles(128) <= 4 * device.info().multiprocessors as usize;
    let most = if may_split && is_few { (keys / SHORTEST_SPLIT).clamp(1, 64) } else { 1 };
    let tilings = heights.iter().flat_map(move |&rows| {
        (1..=if rows == 128 { most } else { 1 }).map(move |splits| {
            let is_tuned = has_tuned && splits == 1;
            Tiling { instance: Instance { pipeline: HOPPER, width, rows, is_tuned }, splits }
        })
    });
    tilings.filter_map(move |it| Some((it, family.policy(it.instance, device)?.k)))
}
