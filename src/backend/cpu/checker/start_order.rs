//! The order in which a checked device starts the clusters of a grid. No card promises any.

use crate::geometry::{Dim3, Plan};

/// `TILEKIT_SEED`, which the test kit draws its cases from too.
pub fn seed() -> Result<u64, String> {
    let Some(text) = std::env::var_os("TILEKIT_SEED").filter(|text| !text.is_empty()) else {
        return Ok(0);
    };
    let number = text.to_string_lossy().trim().parse();
    number.map_err(|error| format!("TILEKIT_SEED is {text:?}, but must be a whole number: {error}"))
}

/// Steps through the clusters by a stride that is coprime with their count, so a long grid needs no
/// table. It never starts with the first.
pub struct StartOrder {
    grid: Dim3,
    cluster: Dim3,
    count: u64,
    left: u64,
    next: u64,
    stride: u64,
}

impl StartOrder {
    pub fn new(plan: &Plan, seed: u64) -> Self {
        let (grid, cluster) = (plan.grid, plan.cluster);
        let count = grid.count() / cluster.count();
        let mut rng = fastrand::Rng::with_seed(seed ^ count.rotate_left(32));
        let next = rng.u64(1..count.max(2)) % count;
        // A stride of 1 would start nearly every block just after the one before it.
        let strides = rng.u64(2..count.max(3))..;
        let stride = strides.into_iter().find(|&stride| gcd(stride, count) == 1).unwrap_or(1);
        Self { grid, cluster, count, left: count, next, stride }
    }

    pub fn cluster_blocks(&self) -> usize {
        self.cluster.count() as usize
    }

    /// The numbers of the next cluster's blocks, by rank.
    pub fn next_cluster(&mut self) -> Option<impl Iterator<Item = u64> + use<>> {
        self.left = self.left.checked_sub(1)?;
        let number = self.next;
        self.next = (number + self.stride) % self.count;
        let [grid, size] = [self.grid, self.cluster].map(|extent| extent.axes().map(u64::from));
        let corner = split(number, [0, 1, 2].map(|axis| grid[axis] / size[axis]));
        Some((0..self.cluster.count()).map(move |rank| {
            let within = split(rank, size);
            let [x, y, z] = [0, 1, 2].map(|axis| corner[axis] * size[axis] + within[axis]);
            x + grid[0] * (y + grid[1] * z)
        }))
    }
}

fn split(number: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [number % width, number / width % height, number / width / height]
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(grid: Dim3, cluster: Dim3, seed: u64) -> Vec<u64> {
        let mut order = StartOrder::new(&Plan { cluster, ..Plan::new(grid, Dim3::x(1)) }, seed);
        std::iter::from_fn(|| order.next_cluster()).flatten().collect()
    }

    #[test]
    fn every_block_starts_once_and_the_first_is_not_first() {
        for (count, seed) in (1..40).flat_map(|count| [(count, 0), (count, 7)]) {
            let mut started = blocks(Dim3::x(count), Dim3::x(1), seed);
            assert_eq!(started[0] == 0, count == 1);
            started.sort();
            assert_eq!(started, Vec::from_iter(0..count.into()));
        }
        assert_ne!(blocks(Dim3::x(30), Dim3::x(1), 0), blocks(Dim3::x(30), Dim3::x(1), 1));
    }

    #[test]
    fn a_clusters_blocks_start_together_by_rank() {
        assert_eq!(blocks(Dim3::xy(4, 2), Dim3::xy(2, 2), 0), [2, 3, 6, 7, 0, 1, 4, 5]);
    }
}
