use tilekit::jit::{Module, Source};
use tilekit::prelude::*;

fn main() -> Result<()> {
    Module::compile(&Device::best()?, &Source::new("empty.cu", "")).map(drop)
}
