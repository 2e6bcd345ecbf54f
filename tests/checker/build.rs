//! Compiles the kernels.

fn main() {
    tilekit_build::compile()
}
