//! The variants and configurations of a product, and the kernel that each leads to.

use super::epilogue::EpilogueFn;
use super::problem::Outline;
use super::tiling::Tiling;
use super::{few, hopper, portable, thin};
use crate::prelude::*;

/// A small product, on sm_80 and later.
const FEW: Variant = Variant::specialized("few");
/// Split-K on sm_90, for few tiles and a long k.
const HOPPER_SPLIT: Variant = Variant::specialized("hopper-split");
const HOPPER: Variant = Variant::specialized("hopper");
/// The plain CPU device's own.
const HOST: Variant = Variant::specialized("host");
const PORTABLE_SPLIT: Variant = Variant::portable("portable-split");
const PORTABLE: Variant = portable::VARIANT;
pub(super) const VARIANTS: &[Variant] =
    &[FEW, HOPPER_SPLIT, HOPPER, HOST, PORTABLE_SPLIT, PORTABLE];

pub(super) enum Route {
    Few { rows: usize },
    Hopper(Tiling),
    Thin { is_a_thin: bool },
    Host,
    Portable { splits: usize },
}

impl Route {
    pub fn of<F: EpilogueFn>(variant: Variant, outline: &Outline, device: &Device) -> Option<Self> {
        let tiling = |may_split| hopper::demand::<F>(outline, device, may_split).map(Tiling::best);
        match variant {
            FEW => few::rows::<F>(outline, device).map(|rows| Self::Few { rows }),
            HOPPER_SPLIT => tiling(true).filter(|it| it.splits > 1).map(Self::Hopper),
            HOPPER => tiling(false).map(Self::Hopper),
            HOST => device
                .info()
                .is_plain_cpu()
                .then(|| Self::thin(outline, device).unwrap_or(Self::Host)),
            PORTABLE_SPLIT => {
                let splits = portable::splits::<F>(outline.sizes, device);
                (splits > 1).then_some(Self::Portable { splits })
            }
            PORTABLE => Some(Self::Portable { splits: 1 }),
            _ if variant.is_configured() => Self::all::<F>(outline, device)
                .into_iter()
                .find(|route| route.name::<F>(outline, device) == variant),
            _ => None,
        }
    }

    fn thin(outline: &Outline, device: &Device) -> Option<Self> {
        thin::is_a_thin(outline, device).map(|is_a_thin| Self::Thin { is_a_thin })
    }

    /// All that the kernels' rules choose among.
    fn all<F: EpilogueFn>(outline: &Outline, device: &Device) -> Vec<Self> {
        let mut routes = Vec::new();
        if few::rows::<F>(outline, device).is_some() {
            routes.extend([16, 32].map(|rows| Self::Few { rows }));
        }
        if let Some(demand) = hopper::demand::<F>(outline, device, true) {
            demand.each_tiling(|_| true, |tiling, _| routes.push(Self::Hopper(tiling)));
        }
        routes.extend(Self::thin(outline, device));
        let most = portable::splits::<F>(outline.sizes, device);
        let splits = [most, most / 2].into_iter().filter(|&splits| splits > 1);
        routes.extend([1].into_iter().chain(splits).map(|splits| Self::Portable { splits }));
        routes
    }

    fn name<F: EpilogueFn>(&self, outline: &Outline, device: &Device) -> Variant {
        match *self {
            Self::Few { rows } => {
                FEW.configured(&["m", "n"], [rows, few::COLS].map(|it| it as u32))
            }
            Self::Hopper(tiling @ Tiling { rows, cols, multicast: [across, down], splits }) => {
                let stages = hopper::stages(&outline.a, outline.sizes, tiling, device.info());
                HOPPER.configured(
                    &["m", "n", "stages", "cluster-m", "cluster-n", "split"],
                    [rows, cols, stages, down, across, splits].map(|it| it as u32),
                )
            }
            // Under this name, the checked devices can be made to run it.
            Self::Thin { is_a_thin } => {
                let (few, strip) = (thin::MAX_THIN_ROWS as u32, thin::STRIP as u32);
                let [m, n] = if is_a_thin { [few, strip] } else { [strip, few] };
                PORTABLE.configured(&["m", "n", "split"], [m, n, 1])
            }
            Self::Host => HOST,
            Self::Portable { splits } => {
                let [rows, cols] = portable::tile::<F>(device).unwrap_or_default();
                PORTABLE.configured(&["m", "n", "split"], [rows, cols, splits].map(|it| it as u32))
            }
        }
    }
}

pub(super) fn configurations<F: EpilogueFn>(outline: &Outline, device: &Device) -> Vec<Variant> {
    Route::all::<F>(outline, device).iter().map(|route| route.name::<F>(outline, device)).collect()
}
