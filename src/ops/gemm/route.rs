//! The variants and configurations of a product, and the kernel that each leads to.

use std::cell::Cell;

use super::cost::{FITTED, Product};
use super::epilogue::EpilogueFn;
use super::problem::Outline;
use super::{few, hopper, portable, small, thin};
use crate::Tiling;
use crate::prelude::*;

/// Split-K on sm_90, for few tiles and a long k.
const HOPPER_SPLIT: Variant = Variant::specialized("hopper-split");
const HOPPER: Variant = hopper::VARIANT;
/// A thin, shallow or small product, on sm_80 and later.
const FEW: Variant = Variant::specialized("few");
/// The plain CPU device's own.
const HOST: Variant = Variant::specialized("host");
const PORTABLE_SPLIT: Variant = Variant::portable("portable-split");
const PORTABLE: Variant = portable::VARIANT;
pub(super) const VARIANTS: &[Variant] =
    &[HOPPER_SPLIT, HOPPER, FEW, HOST, PORTABLE_SPLIT, PORTABLE];

#[derive(Clone, Copy)]
pub(super) enum Route {
    Hopper(Tiling),
    Small { rows: usize },
    Few(few::Plan),
    Thin { is_a_thin: bool },
    Host,
    Portable { splits: usize },
    Wide,
}

/// The quickest way of two variants, each with its time.
#[derive(Clone, Copy)]
struct Estimates {
    few: Option<(few::Plan, f32)>,
    portable: (usize, f32),
}

impl Estimates {
    fn of<F: EpilogueFn>(outline: &Outline, device: &Device) -> Self {
        type Question = (Product, [usize; 2], bool);
        thread_local! {
            /// A launch asks more than once.
            static LAST: Cell<Option<(Question, Estimates)>> = const { Cell::new(None) };
        }
        fn least<T>(times: impl Iterator<Item = (T, f32)>) -> Option<(T, f32)> {
            times.min_by(|a, b| a.1.total_cmp(&b.1))
        }
        let question @ (product, tile @ [m, n], takes_few) = (
            outline.product::<F::Input>(device.info()),
            portable::tile::<F>(device).unwrap_or([128; 2]),
            few::applies::<F>(outline, device),
        );
        if let Some((_, known)) = LAST.get().filter(|(asked, _)| *asked == question) {
            return known;
        }
        let plans = takes_few.then(|| few::plans(&product)).into_iter().flatten();
        let splits = portable::splits(&product, tile);
        let portable =
            least(splits.map(|it| (it, product.tiles([m, n, it], &FITTED)))).unwrap_or((1, 0.0));
        let few =
            least(plans.map(|it| (it, product.few(it, &FITTED)))).filter(|it| it.1 < portable.1);
        let estimates = Self { few, portable };
        LAST.set(Some((question, estimates)));
        estimates
    }
}

/// `few`, where it beats `hopper` too.
pub(super) fn preferred<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<Variant> {
    if small::rows::<F>(outline, device).is_some() {
        return Some(FEW);
    }
    let tilings = hopper::tilings::<F>(outline, device)?;
    let (_, few) = Estimates::of::<F>(outline, device).few?;
    let own = tilings.microseconds(tilings.best(None));
    (few < outline.product::<F::Input>(device.info()).hopper(own, &FITTED)).then_some(FEW)
}

impl Route {
    pub fn of<F: EpilogueFn>(variant: Variant, outline: &Outline, device: &Device) -> Option<Self> {
        let tiling = |splits| hopper::tilings::<F>(outline, device).map(|it| it.best(splits));
        match variant {
            HOPPER_SPLIT => tiling(None).filter(|it| it.splits > 1).map(Self::Hopper),
            HOPPER => tiling(Some(1)).map(Self::Hopper),
            FEW => match small::rows::<F>(outline, device) {
                Some(rows) => Some(Self::Small { rows }),
                None => Estimates::of::<F>(outline, device).few.map(|(plan, _)| Self::Few(plan)),
            },
            HOST => device
                .info()
                .is_plain_cpu()
                .then(|| Self::thin(outline, device).unwrap_or(Self::Host)),
            PORTABLE_SPLIT => {
                let (splits, _) = Estimates::of::<F>(outline, device).portable;
                (splits > 1).then_some(Self::Portable { splits })
            }
            PORTABLE => {
                Some(Self::wide::<F>(outline, device).unwrap_or(Self::Portable { splits: 1 }))
            }
            _ if variant.is_configured() => Self::all::<F>(outline, device)
                .into_iter()
                .find(|route| route.name::<F>(outline, device) == variant),
            _ => None,
        }
    }

    /// Where it is the faster.
    fn wide<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<Self> {
        let (usual, wide) = (portable::tile::<F>(device)?, portable::wide_tile::<F>(device)?);
        let product = outline.product::<F::Input>(device.info());
        portable::is_wide_faster(&product, usual, wide).then_some(Self::Wide)
    }

    fn thin(outline: &Outline, device: &Device) -> Option<Self> {
        thin::is_a_thin(outline, device).map(|is_a_thin| Self::Thin { is_a_thin })
    }

    /// All that the kernels' rules choose among.
    fn all<F: EpilogueFn>(outline: &Outline, device: &Device) -> Vec<Self> {
        let mut routes = Vec::new();
        if small::rows::<F>(outline, device).is_some() {
            routes.extend([16, 32].map(|rows| Self::Small { rows }));
        }
        let tilings = hopper::tilings::<F>(outline, device).map_or(Vec::new(), |it| it.all());
        routes.extend(tilings.into_iter().map(Self::Hopper));
        routes.extend(Self::thin(outline, device));
        let product = outline.product::<F::Input>(device.info());
        if few::applies::<F>(outline, device) {
            routes.extend(few::plans(&product).map(Self::Few));
        }
        let splits = portable::tile::<F>(device)
            .into_iter()
            .flat_map(|tile| portable::splits(&product, tile));
        routes.extend(splits.map(|splits| Self::Portable { splits }));
        routes.extend(portable::wide_tile::<F>(device).map(|_| Self::Wide));
        routes
    }

    fn name<F: EpilogueFn>(&self, outline: &Outline, device: &Device) -> Variant {
        match *self {
            Self::Hopper(tiling @ Tiling { m, n, cluster_m, cluster_n, splits }) => {
                let stages =
                    hopper::tilings::<F>(outline, device).map_or(0, |it| it.stages(tiling));
                HOPPER.configured(
                    &["m", "n", "stages", "cluster-m", "cluster-n", "split"],
                    [m, n, stages, cluster_m, cluster_n, splits].map(|it| it as u32),
                )
            }
            Self::Small { rows } => {
                FEW.configured(&["m", "n"], [rows, small::COLS].map(|it| it as u32))
            }
            Self::Few(plan) => FEW.configured(&["m", "warps", "split"], plan.map(|it| it as u32)),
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
            Self::Wide => {
                let [rows, cols] = portable::wide_tile::<F>(device).unwrap_or_default();
                PORTABLE.configured(&["m", "n", "split"], [rows, cols, 1].map(|it| it as u32))
            }
        }
    }
}

pub(super) fn configurations<F: EpilogueFn>(outline: &Outline, device: &Device) -> Vec<Variant> {
    Route::all::<F>(outline, device).iter().map(|route| route.name::<F>(outline, device)).collect()
}
