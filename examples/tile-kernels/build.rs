fn main() {
    tilekit_build::compile();
}
