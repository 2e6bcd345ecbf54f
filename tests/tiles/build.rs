//! Compiles the echoing kernels.

fn main() {
    tilekit_build::compile();
}
