//! The variants of a product with scales or groups, and the choice of its tile.

use std::cell::Cell;

use crate::prelude::*;
use crate::{Layout, Pipelined, TileFn, Tiling, Tilings};

pub const HOPPER: Variant = Variant::specialized("hopper");
pub const PORTABLE: Variant = Variant::portable("portable");
pub const VARIANTS: &[Variant] = &[HOPPER, PORTABLE];

/// No split of `portable` has fewer steps.
const SHORTEST_SPLIT: usize = 4;
/// Uneven groups waste about half a warpgroup's rows each.
const WASTED_ROWS: usize = 24;

/// On an H100: the least for a step that waits for its product, for each 128 columns; and a launch that adds splits.
const PROMOTION_US: f32 = 0.3;
const FINISH_US: f32 = 3.0;

/// What narrows the choice.
#[derive(Clone, Copy, PartialEq)]
pub struct Needs {
    pub has_groups: bool,
    pub may_split: bool,
    pub promotes: bool,
    /// No tile may start within a block of so many columns and go past its end.
    pub block_cols: usize,
}

/// A product as its tile depends on it. `a` is `[m, k]`, and `b` is `[groups, k, n]`.
pub struct Outline {
    pub a: Layout,
    pub b: Layout,
    pub output_bytes: usize,
    pub needs: Needs,
}

impl Outline {
    /// Groups are taken for as many matrices of their mean size.
    fn tilings<K: TileFn>(&self, device: &Device) -> Option<Tilings> {
        let (&[m, k], &[groups, _, n]) = (self.a.shape(), self.b.shape()) else { return None };
        let used = groups.min(m).max(1);
        let rows = match self.needs.has_groups {
            true => (m / used + WASTED_ROWS).next_multiple_of(64),
            false => m,
        };
        let a = Layout::strided(&[used, rows, k], &[0, self.a.strides()[0], self.a.strides()[1]]);
        let b = Layout::strided(&[used, k, n], self.b.strides());
        Pipelined::<K>::tilings(&a.ok()?, &b.ok()?, self.output_bytes, device)
    }

    fn allows(&self, tiling: &Tiling) -> bool {
        let Needs { has_groups, may_split, block_cols, .. } = self.needs;
        (tiling.n.is_multiple_of(block_cols) || block_cols.is_multiple_of(tiling.n))
            && (tiling.splits == 1 || may_split)
            && (tiling.cluster_m == 1 || !has_groups)
    }

    /// The model knows only steps whose products overlap.
    fn least_microseconds(&self, tiling: Tiling, device: &Device) -> f32 {
        let (&[m, k], &[.., n], true) = (self.a.shape(), self.b.shape(), self.needs.promotes)
        else {
            return 0.0;
        };
        let blocks = (m.div_ceil(tiling.m) * n.div_ceil(tiling.n)).saturating_mul(tiling.splits);
        let waves = blocks.div_ceil(device.info().multiprocessors as usize) as f32;
        let products =
            k.div_ceil(128).div_ceil(tiling.splits) as f32 * (tiling.n as f32 / 128.0).max(0.9);
        waves * products * PROMOTION_US + if tiling.splits > 1 { FINISH_US } else { 0.0 }
    }

    /// The policy's tile, with the splits that fill the device and with none.
    fn portable<K: TileFn>(&self, device: &Device) -> Option<[Tiling; 2]> {
        let policy = Pipelined::<K>::policy(PORTABLE, device)?;
        let (&[m, k], &[.., n]) = (self.a.shape(), self.b.shape()) else { return None };
        let tiles = (m.div_ceil(policy.m) * n.div_ceil(policy.n)).max(1);
        let most = if self.needs.may_split { k / policy.k / SHORTEST_SPLIT } else { 1 };
        let room = crate::ops::axes::planned_multiprocessors(device.info()) * policy.min_blocks;
        let whole = Tiling::new(policy.m, policy.n);
        Some([Tiling { splits: (room / tiles).min(most).max(1), ..whole }, whole])
    }

    /// That of a variant, or of one of the configurations. `None` if the device lacks its code.
    pub fn tiling<K: TileFn>(&self, variant: Variant, device: &Device) -> Option<Tiling> {
        if variant.is_configured() {
            let mut all = self.configurations::<K>(device).into_iter();
            return all.find(|(name, _)| *name == variant).map(|(_, tiling)| tiling);
        }
        if variant == PORTABLE {
            return Some(self.portable::<K>(device)?[0]);
        }
        Some(self.choice::<K>(device)?.0)
    }

    /// The tile of `hopper`, and its time by the model.
    pub fn choice<K: TileFn>(&self, device: &Device) -> Option<(Tiling, f32)> {
        type Known = (Tilings, Needs, (Tiling, f32));
        thread_local! {
            /// A layer is launched again and again.
            static LAST: Cell<Option<Known>> = const { Cell::new(None) };
        }
        let tilings = self.tilings::<K>(device)?;
        if let Some((.., known)) = LAST.get().filter(|it| (it.0, it.1) == (tilings, self.needs)) {
            return Some(known);
        }
        let usual = tilings.best((!self.needs.may_split).then_some(1));
        let timed = |tiling| {
            (tiling, tilings.microseconds(tiling).max(self.least_microseconds(tiling, device)))
        };
        let others = || tilings.all().into_iter().filter(|it| self.allows(it)).map(timed);
        let best = match self.allows(&usual) && timed(usual).1 == tilings.microseconds(usual) {
            true => timed(usual),
            false => others().min_by(|a, b| a.1.total_cmp(&b.1))?,
        };
        LAST.set(Some((tilings, self.needs, best)));
        Some(best)
    }

    pub fn configurations<K: TileFn>(&self, device: &Device) -> Vec<(Variant, Tiling)> {
        let hopper = self.tilings::<K>(device).map_or(Vec::new(), |it| it.all());
        let hopper = hopper.into_iter().filter(|it| self.allows(it)).map(|it| {
            let values = [it.m, it.n, it.cluster_m, it.cluster_n, it.splits].map(|it| it as u32);
            (HOPPER.configured(&["m", "n", "cluster-m", "cluster-n", "split"], values), it)
        });
        let portable = self.portable::<K>(device).into_iter().flatten().map(|it| {
            let values = [it.m, it.n, it.splits].map(|it| it as u32);
            (PORTABLE.configured(&["m", "n", "split"], values), it)
        });
        let mut all = Vec::from_iter(hopper.chain(portable));
        all.dedup();
        all
    }
}

/// The pipeline that a variant or a configuration runs on.
pub fn pipeline_of(variant: Variant) -> Variant {
    if variant.is_portable() { PORTABLE } else { HOPPER }
}

/// Whether the device has the pipeline. `portable` goes on to the error that says why it has no code.
pub fn applies<K: TileFn>(variant: Variant, device: &Device) -> bool {
    variant == PORTABLE || Pipelined::<K>::policy(variant, device).is_some()
}

/// A [`Tiling`] among a kernel's arguments.
#[derive(Clone, Copy, KernelArgs)]
pub struct ChosenTile {
    values: [u32; 5],
}

impl ChosenTile {
    pub fn new(it: Tiling) -> Self {
        Self { values: [it.m, it.n, it.cluster_m, it.cluster_n, it.splits].map(|it| it as u32) }
    }

    pub fn get(self) -> Tiling {
        let [m, n, cluster_m, cluster_n, splits] = self.values.map(|it| it as usize);
        Tiling { cluster_m, cluster_n, splits, ..Tiling::new(m, n) }
    }
}
