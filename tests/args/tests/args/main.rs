//! Arguments as kernels see them, on whichever device `TILEKIT_DEVICE` names.

mod composite;
mod fields;
mod instances;
mod stale;

use std::sync::LazyLock;

use tilekit::prelude::*;

fn stream() -> Stream {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::best().unwrap());
    DEVICE.stream().unwrap()
}

#[track_caller]
fn assert_says(result: Result<()>, parts: &[&str]) {
    let message = result.expect_err("it should have been refused").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
