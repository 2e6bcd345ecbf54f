//! Compiles the built-in ops, as any user's package compiles its own.

fn main() {
    tilekit_build::compile();
}
