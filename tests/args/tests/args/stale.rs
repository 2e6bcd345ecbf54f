//! An image that was built for other arguments is refused when it is loaded.
//!
//! The build never leaves one, so these kernels are tied to their images by hand.

use std::sync::LazyLock;

use args_tests::fields::{Echo, Largest, LargestArgs};
use args_tests::instances::LookUp;
use tilekit::__private::{Compiled, Functor, Instance};
use tilekit::prelude::*;

use crate::{assert_says, stream};

/// Takes [`Largest`]'s arguments, and has its symbol or else that of [`Echo`].
struct Stale<const OWN_SYMBOL: bool>;

// SAFETY: the images are the build's, and none of their kernels runs.
unsafe impl<const OWN_SYMBOL: bool> Compiled for Stale<OWN_SYMBOL> {
    const NAME: &'static str = "Stale";
    const MAX_THREADS: u32 = 1;
    const INSTANCES: &'static [&'static str] = &["Stale"];

    fn instance() -> Option<&'static Instance> {
        static IN_ANOTHER_IMAGE: LazyLock<Instance> = LazyLock::new(|| Instance {
            program: LookUp::ENTRIES[0].instance.program,
            ..*Largest::instance().unwrap()
        });
        // A copy, as a device checks each instance only once.
        static ANOTHER_ENTRY: LazyLock<Instance> =
            LazyLock::new(|| Instance { ..*Echo::instance().unwrap() });
        Some(if OWN_SYMBOL { &IN_ANOTHER_IMAGE } else { &ANOTHER_ENTRY })
    }

    fn name() -> String {
        Self::NAME.into()
    }
}

// SAFETY: its grid is empty, so no code runs even if it loads.
unsafe impl<const OWN_SYMBOL: bool> TiledKernel for Stale<OWN_SYMBOL> {
    type Args<'a> = LargestArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(0))
    }
}

fn launch<const OWN_SYMBOL: bool>() -> Result<()> {
    let stream = stream();
    let mut particles = stream.zeros(1)?;
    let args = LargestArgs { particles: particles.as_slice_mut(), steps: [0.0; _] };
    Stale::<OWN_SYMBOL>::launch(&stream, args)
}

#[test]
fn an_image_without_the_symbol_of_these_arguments_is_refused() {
    assert_says(launch::<true>(), &["stale", "no `tilekit_Largest_", "rebuild"]);
}

#[test]
fn an_entry_that_takes_another_size_is_refused() {
    assert_says(launch::<false>(), &["stale", "Rust passes 4096", "rebuild"]);
}
