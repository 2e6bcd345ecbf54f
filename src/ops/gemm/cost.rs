//! Models of the kernels' times, less what every launch costs. The benchmark's `fit` program finds
//! their constants, so this file depends on nothing.

/// In microseconds on an H100. Where there are three, they are for elements of 2, 4 and 8 bytes.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Constants {
    pub per_megabyte: f32,
    /// A second launch that adds splits, each split, and each million sums.
    pub finish: [f32; 3],
    /// A padded copy, and each megabyte of it.
    pub copy: [f32; 2],
    /// What `hopper` takes beyond its own model, and beyond the others' start.
    pub hopper_start: f32,
    /// Of a warp of `few`: its start, a step, what elements add to that, each warp that shares its tile,
    /// and 16 rows of results in packs and in elements.
    pub few_wait: [[f32; 6]; 3],
    /// The warps that a multiprocessor holds.
    pub few_warps: f32,
    /// A multiprocessor's time for 32 rows of a step: in packs, shifted ones, runs across k, and elements.
    pub few_loads: [[f32; 4]; 3],
    /// And for 16 rows' products in a step.
    pub few_products: [f32; 3],
    /// For a warp's 16 rows of sums, and a tile's 16 rows of results in packs and in elements.
    pub few_tile: [[f32; 3]; 3],
    /// Of a block of `portable`: its start, and its wait for a step. The fourth is for the small tile.
    pub tiles_wait: [[f32; 2]; 4],
    /// A multiprocessor's time for a million multiply-adds, and for a kilobyte in packs and in elements.
    pub tiles_step: [[f32; 3]; 4],
    /// And for a thousand results, in packs and in elements.
    pub tiles_results: [[f32; 2]; 4],
    /// Of `hopper` for `f64`, with small tiles and large: its start, a step, and a tile's results in
    /// packs and in elements.
    pub doubles: [[f32; 4]; 2],
}

pub const FITTED: Constants = Constants {
    per_megabyte: 0.416,
    finish: [2.8, 0.00536, 1.75],
    copy: [2.55, 0.981],
    hopper_start: 2.44,
    few_wait: [
        [0.873, 0.925, 0.93, 0.157, 6.46e-5, 0.115],
        [1.16, 0.983, 0.14, 0.249, 0.000674, 0.469],
        [0.484, 0.722, 0.195, 0.192, 0.461, 1.85],
    ],
    few_warps: 16.0,
    few_loads: [
        [0.0379, 0.00101, 0.00024, 0.126],
        [0.0313, 0.096, 0.0192, 0.0716],
        [0.0245, 0.07, 0.0297, 0.0253],
    ],
    few_products: [0.00414, 0.0403, 0.04],
    few_tile: [[0.00264, 2.67e-5, 0.0751], [0.000268, 0.00019, 0.000364], [0.0664, 0.0213, 0.0193]],
    tiles_wait: [[4.25, 0.774], [4.02, 1.03], [4.65, 0.891], [4.51, 0.343]],
    tiles_step: [
        [0.497, 0.0081, 0.02],
        [4.67, 0.00633, 0.0406],
        [4.61, 0.00035, 0.00991],
        [5.15, 0.00724, 0.0207],
    ],
    tiles_results: [[0.0639, 0.663], [0.265, 0.45], [0.342, 0.802], [0.293, 0.706]],
    doubles: [[1.16, 0.7, 0.694, 2.1], [4.03, 1.25, 1.41, 7.07]],
};

/// How an operand lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// In rows of whole packs along k.
    Packs,
    /// Otherwise along k.
    AlongK,
    AcrossK,
}

/// What a time depends on. No address is among it, as the choice sets the order of the sums.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Product {
    /// The matrices, and their m, n and k.
    pub sizes: [usize; 4],
    pub element_bytes: usize,
    pub access: [Access; 2],
    /// Whether TMA takes each input where it lies.
    pub suit_tma: [bool; 2],
    pub multiprocessors: usize,
}

/// Times that overlap, but not perfectly.
pub fn overlapped(times: &[f32]) -> f32 {
    times.iter().map(|time| time.powi(3)).sum::<f32>().cbrt()
}

impl Product {
    fn class(&self) -> usize {
        self.element_bytes.ilog2() as usize - 1
    }

    fn megabytes(&self, rows: usize, cols: usize) -> f32 {
        self.sizes[0] as f32 * rows as f32 * cols as f32 * self.element_bytes as f32 * 1e-6
    }

    fn memory(&self, it: &Constants) -> f32 {
        let [_, m, n, k] = self.sizes;
        it.per_megabyte * (self.megabytes(m + n, k) + self.megabytes(m, n))
    }

    fn finish(&self, splits: usize, it: &Constants) -> f32 {
        let [batches, m, n, _] = self.sizes.map(|len| len as f32);
        let sums = batches * m * n.max(8.0) * 1e-6 * (self.element_bytes as f32 / 4.0).max(1.0);
        if splits > 1 {
            it.finish[0] + splits as f32 * (it.finish[1] + it.finish[2] * sums)
        } else {
            0.0
        }
    }

    pub fn copies(&self, are_copied: [bool; 2], it: &Constants) -> f32 {
        let [_, m, n, k] = self.sizes;
        let copied = [m, n].into_iter().zip(are_copied).filter(|(_, is_copied)| *is_copied);
        copied.map(|(rows, _)| it.copy[0] + it.copy[1] * self.megabytes(rows, k)).sum()
    }

    pub fn tiles_of(&self, [rows, cols]: [usize; 2], [m, n]: [usize; 2]) -> f32 {
        self.sizes[0] as f32 * m.div_ceil(rows) as f32 * n.div_ceil(cols) as f32
    }

    /// For `hopper`'s kernel of `f64`, with that tile.
    pub fn doubles(&self, [rows, cols, splits]: [usize; 3], it: &Constants) -> f32 {
        let ([_, m, n, k], blocks) = (self.sizes, self.tiles_of([rows, cols], self.sides(rows)));
        let [start, step, results @ ..] = it.doubles[usize::from(cols > 64)];
        let rounds = (blocks * splits as f32 / self.multiprocessors as f32).ceil();
        // A warp leaves out the fragments that lie past an edge.
        let used = m.min(rows).next_multiple_of(64) as f32 / rows as f32
            * (n.min(cols / 2).next_multiple_of(16) as f32 / (cols / 2) as f32);
        let steps = k.div_ceil(2048 / rows).div_ceil(splits) as f32;
        let tile = steps * step * used.max(0.5) + results[usize::from(splits == 1 && n % 2 == 1)];
        start
            + overlapped(&[rounds * tile, self.memory(it)])
            + self.finish(splits, it)
            + self.copies(self.suit_tma.map(|suits| !suits), it)
    }

    /// Whether `few`'s tiles of so many rows lie across the product.
    pub fn swaps([m, n]: [usize; 2], rows: usize) -> bool {
        rows < 32 && n <= rows && m > n
    }

    /// The lengths along their rows and their columns.
    pub fn sides(&self, rows: usize) -> [usize; 2] {
        let [_, m, n, _] = self.sizes;
        if Self::swaps([m, n], rows) { [n, m] } else { [m, n] }
    }

    /// For tiles of `rows` by 32, with so many `warps` each.
    pub fn few(&self, [rows, warps, splits]: [usize; 3], it: &Constants) -> f32 {
        let ([_, m, n, k], class, sides) = (self.sizes, self.class(), self.sides(rows));
        let bytes = k * self.element_bytes;
        let steps = bytes.div_ceil(2048 / rows).div_ceil(splits);
        // An index into `few_loads`. The first and last steps have no neighbours to shift in.
        let way = |operand: usize| match (self.access[operand], self.suit_tma[operand]) {
            (Access::Packs, _) => 0,
            (Access::AlongK, _) if bytes > 512 && self.element_bytes * rows <= 64 => 1,
            (Access::AcrossK, true) => 2,
            _ => 3,
        };
        let ways = if Self::swaps([m, n], rows) { [1, 0] } else { [0, 1] }.map(way);
        let teams = self.tiles_of([rows, 32], sides) * splits as f32;
        let teams = (teams / self.multiprocessors as f32).ceil();
        let (height, depth) = (rows as f32 / 16.0, bytes.div_ceil(64).min(32 / rows) as f32 / 2.0);
        let in_elements = usize::from(splits == 1 && !(n * self.element_bytes).is_multiple_of(16));
        let filled = [sides[0].min(rows), sides[1].min(32)].map(|len| len as f32 / 32.0);
        let used = 2.0 * filled[0] * filled[1];

        let [start, step, slower, sharing, results @ ..] = it.few_wait[class];
        let slow_ways = ways.iter().filter(|&&way| way != 0).count() as f32;
        let turns = steps.div_ceil(warps) as f32;
        let resident = (it.few_warps / warps as f32).floor().max(1.0);
        let waits = (teams / resident).ceil()
            * (start
                + turns * (step + slower * slow_ways * depth * height)
                + sharing * warps as f32
                + results[in_elements] * used / warps as f32);

        let loads = [0, 1].map(|side| filled[side].max(0.25) * it.few_loads[class][ways[side]]);
        let step = loads[0] + loads[1] + height * it.few_products[class];
        let [sums, results @ ..] = it.few_tile[class];
        let work = teams
            * (steps as f32 * step * depth
                + height * warps as f32 * sums
                + used * results[in_elements]);
        overlapped(&[waits, work, self.memory(it)]) + self.finish(splits, it)
    }

    /// For the portable kernel, with that tile.
    pub fn tiles(&self, [rows, cols, splits]: [usize; 3], it: &Constants) -> f32 {
        let ([_, m, n, k], class) = (self.sizes, self.class());
        let steps = (k * self.element_bytes).div_ceil(128).div_ceil(splits) as f32;
        let blocks = self.tiles_of([rows, cols], [m, n]) * splits as f32;
        let blocks = (blocks / self.multiprocessors as f32).ceil();
        // The small tile has constants of its own.
        let kind = if cols == 32 { 3 } else { class };
        let waits = (blocks / [2.0, 3.0, 2.0, 4.0][kind]).ceil()
            * (it.tiles_wait[kind][0] + steps * it.tiles_wait[kind][1]);

        // Work on what lies past an edge is mostly left out.
        let used = [
            (m, rows, if class == 2 { 16 } else { 32 }),
            (n, cols, if class == 0 { cols } else { 16 }),
        ]
        .map(|(len, tile, unit)| if len < tile { len.next_multiple_of(unit) } else { tile } as f32);
        let [products, in_packs, in_elements] = it.tiles_step[kind];
        let load = |rows: usize, access| {
            rows as f32 / 8.0
                * if class == 0 || access == Access::Packs { in_packs } else { in_elements }
        };
        let step = overlapped(&[
            products * used[0] * used[1] * (128 / self.element_bytes) as f32 * 1e-6,
            load(rows, self.access[0]) + load(cols, self.access[1]),
        ]);
        let is_odd = splits == 1 && !n.is_multiple_of(if class == 0 { 8 } else { 2 });
        let work = blocks
            * (steps * step
                + it.tiles_results[kind][usize::from(is_odd)] * used[0] * used[1] * 1e-3);
        let copies = self.copies(self.access.map(|it| class == 0 && it != Access::Packs), it);
        overlapped(&[waits, work, self.memory(it)]) + self.finish(splits, it) + copies
    }
}
