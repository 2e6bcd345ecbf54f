//! Compiles the kernel that the checker is timed on.

fn main() {
    tilekit_build::compile();
}
