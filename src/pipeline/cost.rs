//! A model of the time of pipeline/fitted.hpp. The benchmark's `fit` program finds its constants, so
//! this file depends on nothing.

/// In microseconds on an H100. A whole tile is 128 × 256.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Constants {
    /// The tensor cores' time for a whole tile's step.
    pub products: f32,
    /// A step's reads of shared memory: a fixed part, and that of 128 rows of A.
    pub reads: [f32; 2],
    /// TMA's time for a row of a step.
    pub copy: f32,
    /// The cache's for such a row in every block, its factor where k is not whole steps, and the share
    /// by which it slows the rest.
    pub cache: [f32; 3],
    /// A tile's start, a whole tile's stores in aligned rows and in others, and a last box that is cut.
    pub tile: [f32; 4],
    /// For a megabyte of inputs, and of outputs; and the share that the first gains when B is cut into
    /// boxes of 32 rows, not 64.
    pub memory: [f32; 3],
    /// Its start, and the share that it loses for each share of tiles that only fill one.
    pub cluster: [f32; 2],
    /// A second launch that adds splits, each split, and each million sums.
    pub finish: [f32; 3],
    /// A launch that makes padded copies, each copy, and each megabyte.
    pub padding: [f32; 3],
    /// Shifting's start, a step of it, each row of that, and the share by which it slows the rest.
    pub shifting: [f32; 4],
}

pub const FITTED: Constants = Constants {
    products: 0.539,
    reads: [0.027, 0.0844],
    copy: 0.00102,
    cache: [0.00043, 4.2, 0.53],
    tile: [0.18, 1.82, 5.07, 0.4],
    memory: [0.382, 0.2, 0.07],
    cluster: [0.55, 0.25],
    finish: [2.91, 0.00144, 3.65],
    padding: [2.7, 0.4, 0.886],
    shifting: [0.48, 0.2, 0.0098, 0.087],
};

/// What the time depends on.
pub struct Launch {
    /// The matrices, and their m, n and k.
    pub sizes: [usize; 4],
    /// Its m and n, and a step's k, which has 128 bytes.
    pub tile: [usize; 3],
    pub cluster: [usize; 2],
    pub splits: usize,
    /// Of A and B.
    pub shifted: [bool; 2],
    pub copied: [bool; 2],
    pub products: usize,
    pub output_bytes: usize,
    pub multiprocessors: usize,
}

impl Launch {
    /// For each split of k, with those that only fill a cluster.
    pub fn tiles(&self) -> usize {
        let along = |axis: usize| {
            self.sizes[1 + axis].div_ceil(self.tile[axis] * self.cluster[axis]) * self.cluster[axis]
        };
        self.sizes[0].saturating_mul(along(0) * along(1))
    }

    /// Less what every launch costs.
    pub fn microseconds(&self, it: &Constants) -> f32 {
        let Self { sizes: [batches, m, n, k], tile: [rows, cols, depth], splits, products, .. } =
            *self;
        let blocks = self.tiles().saturating_mul(splits);
        let waves = blocks.div_ceil(self.multiprocessors) as f32;
        let busy = blocks as f32 / (waves * self.multiprocessors as f32);
        let fetched = [rows, cols * products].map(|rows| rows as f32);
        let (height, width) = (rows.div_ceil(64) as f32 / 2.0, fetched[1] / 256.0);
        let from_cache = fetched[0] / self.cluster[1] as f32 + fetched[1] / self.cluster[0] as f32;

        // A step waits for the slowest of the tensor cores, their reads of shared memory, the copies
        // into it, and the cache that all blocks share. Traffic in the last slows all the others too.
        let by_units = it.products * height * width;
        let by_reads = it.reads[0] + it.reads[1] * height * (1.0 + 4.0 * width);
        let by_copies = it.copy * (fetched[0] + fetched[1]);
        let by_cache =
            it.cache[0] * from_cache * busy * if k % depth == 0 { 1.0 } else { it.cache[1] };
        // Reads that the copies hide still take some of their turns in shared memory.
        let shared = by_copies + 0.02 * by_reads;
        let step = by_units.max(by_reads).max(shared).max(by_cache) + it.cache[2] * by_cache;
        let [a, b] = [0, 1].map(|i| if self.shifted[i] { fetched[i] } else { 0.0 });
        let (step, shifting) = match a.max(b) {
            0.0 => (step, 0.0),
            rows => {
                let slowed = step + it.shifting[3] * it.shifting[2] * (a + b);
                (slowed.max(it.shifting[1] + it.shifting[2] * rows), it.shifting[0])
            }
        };

        let stores = it.tile[if (n * self.output_bytes).is_multiple_of(16) { 1 } else { 2 }];
        let cut_box = if cols.is_multiple_of(64) { 0.0 } else { it.tile[3] };
        let steps = k.div_ceil(depth).div_ceil(splits) as f32;
        let on_chip = waves * (steps * step + it.tile[0] + stores * height * width + cut_box);
        let [inputs, outputs] =
            [(m + n * products) as f32 * (k * 128 / depth) as f32, (m * n) as f32]
                .map(|it| it * batches as f32 * 1e-6);
        let narrow = 1.0 + it.memory[2] * n.min(64).saturating_sub(cols) as f32 / 32.0;
        let memory =
            it.memory[0] * narrow * inputs + it.memory[1] * outputs * self.output_bytes as f32;
        let fillers = self.tiles() as f32 / Self { cluster: [1, 1], ..*self }.tiles() as f32 - 1.0;
        let cluster = if self.cluster == [1, 1] {
            0.0
        } else {
            it.cluster[0] + it.cluster[1] * fillers * on_chip
        };
        let finish = it.finish[0] + splits as f32 * (it.finish[1] + it.finish[2] * outputs);
        let copies = [m, n * products].into_iter().zip(self.copied).filter(|it| it.1);
        let share = |rows: usize| inputs * rows as f32 / (m + n * products) as f32;
        let copies = copies.map(|(rows, _)| it.padding[1] + it.padding[2] * share(rows));
        let padding = copies.reduce(|a, b| a + b).map_or(0.0, |all| it.padding[0] + all);
        // The two overlap, but not perfectly.
        (on_chip.powi(3) + memory.powi(3)).cbrt()
            + cut_box
            + shifting
            + padding
            + cluster
            + if splits > 1 { finish } else { 0.0 }
    }
}
