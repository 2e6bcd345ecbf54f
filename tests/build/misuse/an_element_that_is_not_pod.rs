use tilekit::prelude::*;
use tilekit::testing::special_values;

#[derive(Debug, Clone, Copy, KernelArgs)]
struct Particle {
    mass: f32,
}

fn main() {
    special_values::<Particle>();
}
