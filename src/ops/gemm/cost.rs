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
    /// Of a warp of `direct`: its start, and a step in packs and in elements.
    pub direct_wait: [f32; 3],
    /// The warps that a multiprocessor holds, for tiles of 16 and of 32 rows.
    pub direct_warps: [[f32; 2]; 3],
    /// A multiprocessor's time for 32 rows of a step, in each `Access`.
    pub direct_loads: [[f32; 3]; 3],
    /// And for 16 rows' products in a step.
    pub direct_products: [f32; 3],
    /// For a warp's 16 rows of sums, a tile's 16 rows of results, and those in unaligned rows.
    pub direct_tile: [f32; 3],
    /// Of `shallow`: a block's wait, and a multiprocessor's time for a thousand elements of its strips,
    /// multiply-adds, results, and results in unaligned rows.
    pub shallow: [[f32; 5]; 3],
    /// Of a block of `portable`: its start, and its wait for a step.
    pub tiles_wait: [[f32; 2]; 3],
    /// A multiprocessor's time for a million multiply-adds, and for a kilobyte in packs and in elements.
    pub tiles_step: [[f32; 3]; 3],
    /// And for a thousand results.
    pub tiles_results: [f32; 3],
}

pub const FITTED: Constants = Constants {
    per_megabyte: 0.428,
    finish: [3.05, 0.0733, 1.05],
    copy: [4.83, 0.77],
    hopper_start: 3.9,
    direct_wait: [2.76, 1.2, 0.368],
    direct_warps: [[19.6, 7.67], [20.8, 9.2], [16.0, 10.3]],
    direct_loads: [[0.0355, 0.2, 0.21], [0.0184, 0.0931, 0.0533], [0.0117, 0.0199, 0.0502]],
    direct_products: [0.0413, 0.08, 0.029],
    direct_tile: [0.0585, 0.00847, 0.304],
    shallow: [
        [2.91, 0.463, 0.0111, 0.0219, 0.232],
        [3.09, 0.875, 0.0117, 0.196, 0.178],
        [2.8, 0.482, 0.0229, 0.343, 0.222],
    ],
    tiles_wait: [[5.49, 0.352], [3.93, 0.963], [4.21, 0.9]],
    tiles_step: [[0.0651, 0.02, 0.02], [4.49, 0.00896, 0.0416], [4.94, 0.00266, 0.0244]],
    tiles_results: [0.248, 0.246, 0.32],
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
fn overlapped(times: &[f32]) -> f32 {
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

    fn copies(&self, are_copied: [bool; 2], it: &Constants) -> f32 {
        let [_, m, n, k] = self.sizes;
        let copied = [m, n].into_iter().zip(are_copied).filter(|(_, is_copied)| *is_copied);
        copied.map(|(rows, _)| it.copy[0] + it.copy[1] * self.megabytes(rows, k)).sum()
    }

    fn tiles_of(&self, [rows, cols]: [usize; 2], [m, n]: [usize; 2]) -> f32 {
        self.sizes[0] as f32 * m.div_ceil(rows) as f32 * n.div_ceil(cols) as f32
    }

    /// Given what its pipeline's model says.
    pub fn hopper(&self, own: f32, it: &Constants) -> f32 {
        it.hopper_start + own + self.copies(self.suit_tma.map(|fits| !fits), it)
    }

    /// For tiles of `rows` of the thinner side by 32, with so many `warps` each.
    pub fn direct(&self, [rows, warps, splits]: [usize; 3], it: &Constants) -> f32 {
        let ([_, m, n, k], class) = (self.sizes, self.class());
        let [thin, wide] = if m <= n { self.access } else { [self.access[1], self.access[0]] };
        let steps = (k * self.element_bytes).div_ceil(128).div_ceil(splits);
        let teams = self.tiles_of([rows, 32], [m.min(n), m.max(n)]) * splits as f32;
        let teams = (teams / self.multiprocessors as f32).ceil();
        let by_elements = [thin, wide].iter().filter(|it| **it != Access::Packs).count() as f32;
        let step = it.direct_wait[1] + it.direct_wait[2] * by_elements / 2.0;
        let rounds = (teams * warps as f32 / it.direct_warps[class][rows / 32]).max(1.0);
        let waits = rounds * (it.direct_wait[0] + steps.div_ceil(warps) as f32 * step);

        let (loads, height) = (it.direct_loads[class], rows as f32 / 16.0);
        let filled = |len: usize, most: usize| len.min(most).next_multiple_of(8) as f32 / 32.0;
        let depth = (k * self.element_bytes).div_ceil(64).min(2) as f32 / 2.0;
        let step = filled(m.min(n), rows) * loads[thin as usize]
            + filled(m.max(n), 32) * loads[wide as usize]
            + height * it.direct_products[class];
        let results =
            it.direct_tile[if (n * self.element_bytes).is_multiple_of(16) { 1 } else { 2 }];
        let work = teams
            * (steps as f32 * step * depth + height * (warps as f32 * it.direct_tile[0] + results));
        overlapped(&[waits, work, self.memory(it)]) + self.finish(splits, it)
    }

    pub fn shallow(&self, tile @ [rows, cols]: [usize; 2], it: &Constants) -> f32 {
        let ([_, m, n, k], [wait, strips, products, aligned, unaligned]) =
            (self.sizes, it.shallow[self.class()]);
        let blocks = (self.tiles_of(tile, [m, n]) / self.multiprocessors as f32).ceil();
        let results = if (n * self.element_bytes).is_multiple_of(16) { aligned } else { unaligned };
        let loads = (rows.max(cols) * k) as f32;
        let each = strips * loads + (rows * cols) as f32 * (k as f32 * products + results);
        let waits = (blocks / 6.0).max(1.0) * wait * (1.0 + (loads / 512.0).ceil() / 4.0);
        overlapped(&[waits, blocks * each * 1e-3, self.memory(it)])
    }

    /// For the portable kernel, with that tile.
    pub fn tiles(&self, [rows, cols, splits]: [usize; 3], it: &Constants) -> f32 {
        let ([_, m, n, k], class) = (self.sizes, self.class());
        let steps = (k * self.element_bytes).div_ceil(128).div_ceil(splits) as f32;
        let blocks = self.tiles_of([rows, cols], [m, n]) * splits as f32;
        let blocks = (blocks / self.multiprocessors as f32).ceil();
        let waits = (blocks / if class == 1 { 3.0 } else { 2.0 }).ceil()
            * (it.tiles_wait[class][0] + steps * it.tiles_wait[class][1]);

        // Work on what lies past an edge is mostly left out.
        let used = [
            (m, rows, if class == 2 { 64 } else { 32 }),
            (n, cols, if class == 0 { cols } else { 16 }),
        ]
        .map(|(len, tile, unit)| if len < tile { len.next_multiple_of(unit) } else { tile } as f32);
        let [products, in_packs, in_elements] = it.tiles_step[class];
        let load = |rows: usize, access| {
            rows as f32 / 8.0
                * if class == 0 || access == Access::Packs { in_packs } else { in_elements }
        };
        let step = overlapped(&[
            products * used[0] * used[1] * (128 / self.element_bytes) as f32 * 1e-6,
            load(rows, self.access[0]) + load(cols, self.access[1]),
        ]);
        let work = blocks * (steps * step + it.tiles_results[class] * used[0] * used[1] * 1e-3);
        let copies = self.copies(self.access.map(|it| class == 0 && it != Access::Packs), it);
        overlapped(&[waits, work, self.memory(it)]) + self.finish(splits, it) + copies
    }
}
