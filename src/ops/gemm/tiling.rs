//! Choosing the Hopper kernel's tile, by a model of its time.

use std::cell::Cell;

use super::problem::Sizes;

/// The values of k in a stage.
pub const STEP: usize = 64;

/// What the choice depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Demand {
    pub sizes: Sizes,
    pub may_split: bool,
    pub has_clusters: bool,
    /// A tile's columns are a multiple of this.
    pub width_unit: usize,
    pub output_bytes: usize,
    pub multiprocessors: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiling {
    pub rows: usize,
    pub cols: usize,
    /// The blocks of a cluster that share a tile of `a`, and of `b`.
    pub multicast: [usize; 2],
    pub splits: usize,
}

impl Tiling {
    pub fn best(demand: Demand) -> Self {
        thread_local! {
            /// A launch asks more than once.
            static LAST: Cell<Option<(Demand, Tiling)>> = const { Cell::new(None) };
        }
        let known = LAST.get().filter(|(asked, _)| *asked == demand).map(|(_, tiling)| tiling);
        let tiling = known.unwrap_or_else(|| demand.search());
        LAST.set(Some((demand, tiling)));
        tiling
    }
}

impl Demand {
    fn search(&self) -> Tiling {
        let m = self.sizes.m;
        // Where blocks can share `b`, that has always been the better one to share.
        let is_promising = |it: &Tiling| it.multicast != if m > it.rows { [2, 1] } else { [1, 2] };
        let mut best = (f32::INFINITY, Tiling { rows: 64, cols: 64, multicast: [1, 1], splits: 1 });
        self.each_tiling(is_promising, |tiling, tiles| {
            let time = self.microseconds(tiling, tiles);
            if time < best.0 {
                best = (time, tiling);
            }
        });
        best.1
    }

    /// Visits each tiling whose tile and cluster are `wanted`, with its tiles for each split of k.
    pub fn each_tiling(
        &self,
        wanted: impl Fn(&Tiling) -> bool,
        mut visit: impl FnMut(Tiling, usize),
    ) {
        let Sizes { m, n, k, .. } = self.sizes;
        let clusters = if self.has_clusters { &[[1, 1], [1, 2], [2, 1]][..] } else { &[[1, 1]] };
        for rows in [64, 128].into_iter().filter(|rows| m > rows - 64) {
            for cols in (1..=n.min(256).div_ceil(self.width_unit)).map(|it| it * self.width_unit) {
                let wholes =
                    clusters.iter().map(|&multicast| Tiling { rows, cols, multicast, splits: 1 });
                for whole in wholes.filter(&wanted) {
                    let tiles = self.tiles(whole);
                    visit(whole, tiles);
                    let most = (self.multiprocessors / tiles).min(k / (4 * STEP));
                    for splits in
                        [most, most / 2].into_iter().filter(|&it| self.may_split && it > 1)
                    {
                        visit(Tiling { splits, ..whole }, tiles);
                    }
                }
            }
        }
    }

    /// For each split of k, with those that only fill a cluster.
    fn tiles(&self, Tiling { rows, cols, multicast: [a, b], .. }: Tiling) -> usize {
        let Sizes { batches, m, n, .. } = self.sizes;
        batches * m.div_ceil(rows * b) * b * n.div_ceil(cols * a) * a
    }

    /// Less what every launch costs. The constants are fitted to timings on an H100.
    fn microseconds(&self, tiling: Tiling, tiles: usize) -> f32 {
        let (Sizes { batches, m, n, k }, Tiling { rows, cols, multicast, splits }) =
            (self.sizes, tiling);
        let waves = (tiles * splits).div_ceil(self.multiprocessors);
        let busy = (tiles * splits) as f32 / (waves * self.multiprocessors) as f32;
        let (height, width) = (rows as f32 / 128.0, cols as f32 / 256.0);
        let fetched = [rows.min(m.next_multiple_of(16)), cols].map(|rows| rows as f32);
        let from_cache = fetched[0] / multicast[0] as f32 + fetched[1] / multicast[1] as f32;

        // A step waits for the slowest of the tensor cores, their reads of shared memory, the copies
        // into it, and the cache that all blocks share. Traffic in the last slows all the others too.
        let by_units = 0.539 * height * width;
        let by_reads = 0.027 + 0.0844 * height * (1.0 + 4.0 * width);
        let by_copies = 0.00102 * (fetched[0] + fetched[1]);
        let by_cache = 0.00043 * from_cache * busy * if k % STEP == 0 { 1.0 } else { 4.2 };
        let step = by_units.max(by_reads).max(by_copies).max(by_cache) + 0.53 * by_cache;

        let stores = if (n * self.output_bytes).is_multiple_of(16) { 1.82 } else { 5.07 };
        let odd_box = if cols.is_multiple_of(64) { 0.0 } else { 0.4 };
        let tile =
            k.div_ceil(splits * STEP) as f32 * step + 0.18 + stores * height * width + odd_box;
        let on_chip = waves as f32 * tile;
        let memory = 0.764e-6 * batches as f32 * (m + n) as f32 * k as f32;
        let cluster = if multicast == [1, 1] { 0.0 } else { 0.35 };
        let finish = 2.15 + splits as f32 * (0.07 + 1.56e-6 * (batches * m * n) as f32);
        // The two overlap, but not perfectly.
        (on_chip.powi(3) + memory.powi(3)).cbrt()
            + odd_box
            + cluster
            + if splits > 1 { finish } else { 0.0 }
    }
}
