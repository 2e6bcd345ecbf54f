//! Launches a kernel on each platform, and prints how that went. A test links it statically.

use rocm_tests::{Blend, BlendArgs};
use tilekit::prelude::*;

fn main() {
    for name in ["cuda", "rocm", "cpu"] {
        let run = |device| Blend::run_on(&device, BlendArgs::new(&[1], &mut [2]));
        match Device::open(name).and_then(run) {
            Ok(()) => println!("{name} works"),
            Err(error) => println!("{error}"),
        }
    }
}
