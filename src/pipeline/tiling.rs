//! Choosing the tile of a kernel that names its operands, by a model of its time.

use std::cell::Cell;

use super::cost::{self, FITTED};
use super::exports::Exports;
use crate::prelude::*;
use crate::runtime::Role;
use crate::{ArgName, Layout};

const SHORT_STEPS: usize = 12;
/// Beside each line of a stage, shifting needs one.
const WORD_BYTES: usize = 16;

/// How one launch cuts its output and its k.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiling {
    /// The rows of a block's tile: a multiple of 16 if A is K-major, and else of 64.
    pub m: usize,
    /// Its columns: a multiple of the policy's `n_step` if all operands are K-major, and else of 64.
    pub n: usize,
    /// The blocks of a cluster, with tiles below each other, that share B: 1 or 2.
    pub cluster_m: usize,
    /// Those side by side, which share A. It is 1 if the other is 2.
    pub cluster_n: usize,
    /// The parts of k.
    pub splits: usize,
    /// Whether operands with no gaps, whose rows TMA cannot take, are read where they lie and shifted in
    /// shared memory. Else they are first copied. It takes a policy that says `shifts`, and no cluster.
    pub shifts: bool,
}

impl Tiling {
    /// With no cluster, splits or shifts.
    pub fn new(m: usize, n: usize) -> Self {
        Self { m, n, cluster_m: 1, cluster_n: 1, splits: 1, shifts: false }
    }
}

/// How an operand can reach shared memory, as far as its strides tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Path {
    Tma,
    ShiftedOrCopied,
    Copied,
}

/// The tilings of one product on one device, from [`Pipelined::tilings`](super::Pipelined::tilings).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tilings {
    /// The matrices, and their m, n and k.
    sizes: [usize; 4],
    are_k_major: [bool; 2],
    paths: [Path; 2],
    output_bytes: usize,
    exports: Exports,
    has_clusters: bool,
    multiprocessors: usize,
    max_shared_bytes: usize,
}

/// Of an operand with k last: the way in which it is read, copied or not.
fn is_k_major(layout: &Layout) -> bool {
    !matches!((layout.shape(), layout.strides()), ([.., len, _], [.., 1, step]) if *len > 1 && *step != 1)
}

fn path(layout: &Layout, is_k_major: bool, element_bytes: usize) -> Path {
    let layout = layout.distinct_matrices();
    let layout = if is_k_major { layout } else { layout.transposed() };
    let is_aligned = |(axis, (&len, &stride)): (usize, (&usize, &isize))| match axis + 1 {
        _ if len <= 1 => true,
        rank if rank == layout.shape().len() => stride == 1,
        _ => stride > 0 && (stride as usize).is_multiple_of(WORD_BYTES / element_bytes),
    };
    if layout.shape().iter().zip(layout.strides()).enumerate().all(is_aligned) {
        Path::Tma
    } else if layout.is_packed() && !layout.shape().contains(&0) {
        Path::ShiftedOrCopied
    } else {
        Path::Copied
    }
}

impl Tilings {
    /// `b` has k last.
    pub(super) fn of_layouts(
        a: &Layout,
        b: &Layout,
        output_bytes: usize,
        exports: Exports,
        device: &DeviceInfo,
    ) -> Option<Self> {
        let ((batch, &[m, k]), &[n, _]) = (a.shape().split_last_chunk()?, b.shape().last_chunk()?);
        let sizes = [batch.iter().fold(1, |all: usize, &len| all.saturating_mul(len)), m, n, k];
        Some(Self::new(sizes, [a, b].map(is_k_major), [a, b], output_bytes, exports, device))
    }

    pub(super) fn of_arguments(
        args: &dyn OpArgs,
        [outer, inner, m, n]: [usize; 4],
        exports: Exports,
        device: &DeviceInfo,
    ) -> Result<Self> {
        let (mut are_k_major, mut k, mut output_bytes) = ([false; 2], 0, 1);
        let (mut layouts, mut operands) = ([Layout::line(0); 2], 0);
        args.visit(ArgName::named("args"), &mut |_, region| {
            if let Some(role @ (Role::A | Role::B)) = region.role {
                layouts[usize::from(role == Role::B)] = region.layout();
                operands += 1;
            }
            match region.role {
                Some(Role::A) => {
                    are_k_major[0] |= is_k_major(&region.layout());
                    k = region.layout().shape().last().copied().unwrap_or(0);
                }
                // All Bs are read in one order.
                Some(Role::B) => are_k_major[1] |= is_k_major(&region.layout()),
                Some(Role::Output) => output_bytes = output_bytes.max(region.element_size),
                _ => {}
            }
            Ok(())
        })?;
        let sizes = [outer.saturating_mul(inner), m, n, k];
        let all = Self::new(sizes, are_k_major, layouts.each_ref(), output_bytes, exports, device);
        // The kernel may pick either of two that have one role.
        Ok(if operands == 2 { all } else { all.without_shifts() })
    }

    fn without_shifts(self) -> Self {
        let paths = self.paths.map(|it| if it == Path::Tma { it } else { Path::Copied });
        Self { paths, ..self }
    }

    fn new(
        sizes: [usize; 4],
        are_k_major: [bool; 2],
        layouts: [&Layout; 2],
        output_bytes: usize,
        exports: Exports,
        device: &DeviceInfo,
    ) -> Self {
        let element_bytes = (exports.box_bytes / exports.tile[2].max(1)).clamp(1, 8) as usize;
        // Only 16-bit operands can be read the other way.
        let [a, b] = are_k_major.map(|it| it || element_bytes != 2);
        // A group starts at any row, and TMA's boxes start at whole packs of their inner axis.
        let are_k_major = [a || exports.gathers != 0 || exports.has_groups != 0, b];
        let all = Self {
            // A launch refuses what is larger.
            sizes: sizes.map(|len| len.clamp(1, 1 << 31)),
            are_k_major,
            paths: [0, 1].map(|i| path(layouts[i], are_k_major[i], element_bytes)),
            output_bytes: output_bytes.min(16),
            exports,
            has_clusters: device.max_cluster_blocks > 1 && exports.gathers == 0,
            multiprocessors: device.multiprocessors as usize,
            max_shared_bytes: device.max_shared_bytes,
        };
        if exports.shifting_stages > 0 { all } else { all.without_shifts() }
    }

    /// The quickest by the model: with so many splits, or with as many as it finds best if a second
    /// launch adds them.
    pub fn best(&self, splits: Option<usize>) -> Tiling {
        type Question = (Tilings, Option<usize>);
        thread_local! {
            /// A launch asks more than once, with splits and without.
            static LAST: [Cell<Option<(Question, Tiling)>>; 2] = const { [const { Cell::new(None) }; 2] };
        }
        LAST.with(|last| {
            let (last, question) = (&last[usize::from(splits.is_some())], (*self, splits));
            let known = last.get().filter(|(asked, _)| *asked == question);
            let tiling = known.map_or_else(|| self.search(splits), |(_, tiling)| tiling);
            last.set(Some((question, tiling)));
            tiling
        })
    }

    /// All that are worth trying.
    pub fn all(&self) -> Vec<Tiling> {
        let mut all = Vec::new();
        self.each(None, |tiling| all.push(tiling));
        all
    }

    /// As many as fit.
    pub fn stages(&self, tiling: Tiling) -> usize {
        let room = self.max_shared_bytes.saturating_sub(self.fixed_bytes(tiling));
        (room / self.ring_bytes(tiling).max(1)).min(self.exports.stages as usize)
    }

    pub(super) fn shared_bytes(&self, tiling: Tiling) -> usize {
        self.fixed_bytes(tiling) + self.stages(tiling) * self.ring_bytes(tiling)
    }

    /// Whether A and B are.
    pub(super) fn shifted(&self, tiling: Tiling) -> [bool; 2] {
        self.paths.map(|path| tiling.shifts && path == Path::ShiftedOrCopied)
    }

    /// For each stage.
    fn ring_bytes(&self, tiling: Tiling) -> usize {
        let [a, b] = self.shifted(tiling).map(usize::from);
        let lines = (a * tiling.m).saturating_add(b * tiling.n);
        self.stage_bytes(tiling).saturating_add(lines.saturating_mul(WORD_BYTES))
    }

    fn has_stages(&self, tiling: Tiling) -> bool {
        // A stage of gathered rows is handed over a step late.
        let least =
            if tiling.shifts { self.exports.shifting_stages } else { 2 + self.exports.gathers };
        self.stages(tiling) >= least.max(2) as usize
    }

    /// A tile of few steps is over before its stores are, unless they can all wait in shared memory.
    pub(super) fn boxes(&self, tiling: Tiling) -> usize {
        let is_short =
            self.sizes[3] <= SHORT_STEPS * self.exports.tile[2] as usize && tiling.splits == 1;
        let is_wide =
            tiling.n.saturating_mul(self.output_bytes) > 2 * self.exports.box_bytes as usize;
        if is_short && is_wide && self.stage_bytes(tiling) <= 48 << 10 { 4 } else { 2 }
    }

    /// wgmma reads 64 rows of A however few are used, and those may pass the last stage's end.
    fn fixed_bytes(&self, tiling: Tiling) -> usize {
        let Exports { box_bytes, box_rows: [_, box_rows], tile: [rows, ..], shared_bytes, .. } =
            self.exports;
        let read = tiling.m.div_ceil(64).saturating_mul(64 * box_bytes as usize);
        let staging = self.boxes(tiling) * (rows / 16 * box_rows * box_bytes) as usize;
        read.saturating_sub(self.stage_bytes(tiling))
            .saturating_add(shared_bytes as usize + staging)
    }

    fn stage_bytes(&self, Tiling { m, n, .. }: Tiling) -> usize {
        let rows = n.saturating_mul(self.exports.fitted_products as usize).saturating_add(m);
        rows.saturating_mul(self.exports.box_bytes as usize)
    }

    pub(super) fn are_k_major(&self) -> [bool; 2] {
        self.are_k_major
    }

    /// What a tile's rows and its columns are multiples of.
    fn units(&self) -> [usize; 2] {
        let [a, b] = self.are_k_major;
        [if a { 16 } else { 64 }, if a && b { self.exports.n_step as usize } else { 64 }]
    }

    pub(super) fn checked(&self, tiling: Tiling) -> Result<Tiling> {
        let ([m, n, _], [unit_m, unit_n]) = (self.exports.tile.map(|it| it as usize), self.units());
        let fits =
            |len: usize, unit, most| (unit..=most).contains(&len) && len.is_multiple_of(unit);
        let is_right = fits(tiling.m, unit_m, m)
            && fits(tiling.n, unit_n, n)
            && self.clusters().contains(&[tiling.cluster_m, tiling.cluster_n])
            && (!tiling.shifts
                || (self.exports.shifting_stages > 0 && tiling.cluster_m * tiling.cluster_n == 1))
            && self.has_stages(tiling);
        is_right.then_some(tiling).ok_or_else(|| {
            let problem = format!(
                "is {tiling:?}; these operands take multiples of {unit_m} × {unit_n} up to {m} × {n} \
                 that leave room for two stages, in clusters of {:?}; shifts need four, no cluster, and a \
                 policy that says `shifts`",
                self.clusters()
            );
            Error::invalid_argument("tiling", problem)
        })
    }

    fn clusters(&self) -> &'static [[usize; 2]] {
        if self.has_clusters { &[[1, 1], [2, 1], [1, 2]] } else { &[[1, 1]] }
    }

    fn search(&self, splits: Option<usize>) -> Tiling {
        let least = Tiling { splits: splits.unwrap_or(1), ..Tiling::new(64, 64) };
        let mut best = (f32::INFINITY, least);
        self.each(splits, |tiling| {
            // Where blocks can share B, that has always been the better one to share.
            if 1 == if self.sizes[1] > tiling.m { tiling.cluster_n } else { tiling.cluster_m } {
                let time = self.microseconds(tiling);
                best = if time < best.0 { (time, tiling) } else { best };
            }
        });
        best.1
    }

    fn each(&self, splits: Option<usize>, mut visit: impl FnMut(Tiling)) {
        let ([_, rows, cols, depth], [unit_m, unit_n]) = (self.sizes, self.units());
        let [most_m, most_n, step] = self.exports.tile.map(|it| it as usize);
        // A warpgroup takes as long for fewer rows, so only the matrix's end cuts one short.
        for m in (64..=most_m).step_by(64).filter(|m| rows > m - 64) {
            let m = m.min(rows.next_multiple_of(unit_m));
            for n in (unit_n..=cols.next_multiple_of(unit_n).min(most_n)).step_by(unit_n) {
                let shifting =
                    self.paths.contains(&Path::ShiftedOrCopied).then_some(([1, 1], true));
                let ways = self.clusters().iter().map(|&it| (it, false)).chain(shifting);
                for ([cluster_m, cluster_n], shifts) in ways {
                    let whole =
                        Tiling { m, n, cluster_m, cluster_n, splits: splits.unwrap_or(1), shifts };
                    if !self.has_stages(whole) {
                        continue;
                    }
                    visit(whole);
                    let (steps, mut last) =
                        (depth.div_ceil(step), splits.map_or(1, |_| usize::MAX));
                    // As many as fill half of the device, all of it, or a few rounds.
                    for halves in [1, 2, 4, 6] {
                        let most = steps / if halves > 2 { 32 } else { 4 };
                        let parts =
                            (halves * self.multiprocessors / 2 / self.launch(whole).tiles())
                                .min(most);
                        // So that none is empty.
                        let parts = steps.div_ceil(steps.div_ceil(parts.max(1)));
                        if parts > last {
                            visit(Tiling { splits: parts, ..whole });
                            last = parts;
                        }
                    }
                }
            }
        }
    }

    /// The model's time, less what every launch costs. Its constants are fitted to timings on an H100.
    pub fn microseconds(&self, tiling: Tiling) -> f32 {
        self.launch(tiling).microseconds(&FITTED)
    }

    fn launch(&self, tiling: Tiling) -> cost::Launch {
        let (Tiling { m, n, cluster_m, cluster_n, splits, .. }, shifted) =
            (tiling, self.shifted(tiling));
        cost::Launch {
            shifted,
            copied: [0, 1].map(|i| self.paths[i] != Path::Tma && !shifted[i]),
            sizes: self.sizes,
            tile: [m, n, self.exports.tile[2] as usize].map(|len| len.clamp(1, 256)),
            cluster: [cluster_m, cluster_n].map(|len| len.clamp(1, 2)),
            splits: splits.max(1),
            products: self.exports.fitted_products as usize,
            output_bytes: self.output_bytes,
            multiprocessors: self.multiprocessors,
        }
    }
}
