//! The variants and configurations of a product, and the kernel that each leads to.

use std::cell::Cell;

use super::cost::{FITTED, Product};
use super::epilogue::EpilogueFn;
use super::portable::Size;
use super::problem::Outline;
use super::{doubles, few, gemv, hopper, portable, shallow, slim, small, thin};
use crate::Tiling;
use crate::prelude::*;

/// Split-K on sm_90, for few tiles and a long k.
const HOPPER_SPLIT: Variant = Variant::specialized("hopper-split");
const HOPPER: Variant = hopper::VARIANT;
const FEW: Variant = few::VARIANT;
/// The plain CPU device's own.
const HOST: Variant = Variant::specialized("host");
const PORTABLE_SPLIT: Variant = Variant::portable("portable-split");
const PORTABLE: Variant = portable::VARIANT;
pub(super) const VARIANTS: &[Variant] =
    &[HOPPER_SPLIT, HOPPER, FEW, HOST, PORTABLE_SPLIT, PORTABLE];

#[derive(Clone, Copy)]
pub(super) enum Route {
    Hopper(Tiling),
    Doubles(doubles::Plan),
    Gemv,
    Small { rows: usize },
    Shallow,
    Slim,
    Few(few::Plan),
    Thin { is_a_thin: bool },
    Host,
    Portable { size: Size, splits: usize },
}

/// The tiles that take splits, and that the model knows.
const SPLIT_SIZES: [Size; 2] = [Size::Usual, Size::Small];

/// The quickest way of some variants, each with its time.
#[derive(Clone, Copy)]
struct Estimates {
    few: Option<(few::Plan, f32)>,
    portable: ((Size, usize), f32),
    /// The better tile with no splits.
    whole: Size,
    /// `hopper`'s for `f64`, with any splits and with none.
    doubles: Option<[(doubles::Plan, f32); 2]>,
}

impl Estimates {
    fn of<F: EpilogueFn>(outline: &Outline, device: &Device) -> Self {
        type Question = (Product, [Option<[usize; 2]>; 2], bool, Option<[[usize; 2]; 2]>);
        thread_local! {
            /// A launch asks more than once.
            static LAST: Cell<Option<(Question, Estimates)>> = const { Cell::new(None) };
        }
        fn least<T>(times: impl Iterator<Item = (T, f32)>) -> Option<(T, f32)> {
            times.min_by(|a, b| a.1.total_cmp(&b.1))
        }
        let question @ (product, tiles, takes_few, double_tiles) = (
            outline.product::<F::Input>(device.info()),
            SPLIT_SIZES.map(|size| portable::tile::<F>(size, device)),
            few::applies::<F>(outline, device),
            doubles::tiles::<F>(outline, device),
        );
        if let Some((_, known)) = LAST.get().filter(|(asked, _)| *asked == question) {
            return known;
        }
        let plans = takes_few.then(|| few::plans(&product)).into_iter().flatten();
        let ways =
            SPLIT_SIZES.into_iter().zip(tiles).filter_map(|(size, tile)| Some((size, tile?)));
        let times = ways.flat_map(|(size, tile @ [m, n])| {
            let time = move |splits| ((size, splits), product.tiles([m, n, splits], &FITTED));
            portable::splits(&product, tile).map(time)
        });
        let times = Vec::from_iter(times);
        let portable = least(times.iter().copied()).unwrap_or(((Size::Usual, 1), 0.0));
        let whole = least(times.into_iter().filter(|((_, splits), _)| *splits == 1));
        let whole = whole.map_or(Size::Usual, |((size, _), _)| size);
        let few =
            least(plans.map(|it| (it, product.few(it, &FITTED)))).filter(|it| it.1 < portable.1);
        let doubles = double_tiles.and_then(|tiles| {
            let times =
                || doubles::plans(&product, tiles).map(|it| (it, product.doubles(it, &FITTED)));
            Some([least(times())?, least(times().filter(|([.., splits], _)| *splits == 1))?])
        });
        let estimates = Self { few, portable, whole, doubles };
        LAST.set(Some((question, estimates)));
        estimates
    }
}

/// `few`, or for `f64` also `portable`, where it beats `hopper`.
pub(super) fn preferred<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<Variant> {
    if Route::short::<F>(outline, device).is_some() {
        return Some(FEW);
    }
    if doubles::tiles::<F>(outline, device).is_some() {
        let Estimates { few, portable: ((_, splits), time), doubles, .. } =
            Estimates::of::<F>(outline, device);
        let portable = (if splits > 1 { PORTABLE_SPLIT } else { PORTABLE }, time);
        let (variant, time) = few.map_or(portable, |(_, time)| (FEW, time));
        return (time < doubles?[0].1).then_some(variant);
    }
    let tilings = hopper::tilings::<F>(outline, device)?;
    let (_, few) = Estimates::of::<F>(outline, device).few?;
    let own = tilings.microseconds(tilings.best(None));
    (few < FITTED.hopper_start + own).then_some(FEW)
}

impl Route {
    pub fn of<F: EpilogueFn>(variant: Variant, outline: &Outline, device: &Device) -> Option<Self> {
        let tiling = |splits| hopper::tilings::<F>(outline, device).map(|it| it.best(splits));
        match variant {
            HOPPER_SPLIT | HOPPER if size_of::<F::Input>() == size_of::<f64>() => {
                let [(any, _), (whole, _)] = Estimates::of::<F>(outline, device).doubles?;
                if variant == HOPPER { Some(whole) } else { (any != whole).then_some(any) }
                    .map(Self::Doubles)
            }
            HOPPER_SPLIT => tiling(None).filter(|it| it.splits > 1).map(Self::Hopper),
            HOPPER => tiling(Some(1)).map(Self::Hopper),
            FEW => Self::short::<F>(outline, device).or_else(|| {
                Estimates::of::<F>(outline, device).few.map(|(plan, _)| Self::Few(plan))
            }),
            HOST => device
                .info()
                .is_plain_cpu()
                .then(|| Self::thin(outline, device).unwrap_or(Self::Host)),
            PORTABLE_SPLIT => {
                let ((size, splits), _) = Estimates::of::<F>(outline, device).portable;
                (splits > 1).then_some(Self::Portable { size, splits })
            }
            PORTABLE => {
                let size = Self::wide::<F>(outline, device);
                let size = size.unwrap_or_else(|| Estimates::of::<F>(outline, device).whole);
                Some(Self::Portable { size, splits: 1 })
            }
            _ if variant.is_configured() => Self::all::<F>(outline, device)
                .into_iter()
                .find(|route| route.name::<F>(outline, device) == variant),
            _ => None,
        }
    }

    /// One of `few`'s kernels for a single kind of product, where it is the fastest.
    fn short<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<Self> {
        (gemv::is_faster::<F>(outline, device).then_some(Self::Gemv))
            .or_else(|| slim::is_faster::<F>(outline, device).then_some(Self::Slim))
            .or_else(|| small::rows::<F>(outline, device).map(|rows| Self::Small { rows }))
            .or_else(|| shallow::is_faster::<F>(outline, device).then_some(Self::Shallow))
            .or_else(|| {
                let product = outline.product::<F::Input>(device.info());
                let plan = few::for_one_round(&product, device.info());
                plan.filter(|_| few::applies::<F>(outline, device)).map(Self::Few)
            })
    }

    /// Where it is the faster.
    fn wide<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<Size> {
        let [usual, wide] = [Size::Usual, Size::Wide].map(|size| portable::tile::<F>(size, device));
        let product = outline.product::<F::Input>(device.info());
        portable::is_wide_faster(&product, usual?, wide?).then_some(Size::Wide)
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
        routes.extend(gemv::applies::<F>(outline, device).then_some(Self::Gemv));
        routes.extend(shallow::applies::<F>(outline, device).then_some(Self::Shallow));
        routes.extend(slim::applies::<F>(outline, device).then_some(Self::Slim));
        let tilings = hopper::tilings::<F>(outline, device).map_or(Vec::new(), |it| it.all());
        routes.extend(tilings.into_iter().map(Self::Hopper));
        routes.extend(Self::thin(outline, device));
        let product = outline.product::<F::Input>(device.info());
        if let Some(tiles) = doubles::tiles::<F>(outline, device) {
            routes.extend(doubles::plans(&product, tiles).map(Self::Doubles));
        }
        if few::applies::<F>(outline, device) {
            routes.extend(few::plans(&product).map(Self::Few));
        }
        for size in [Size::Usual, Size::Small, Size::Wide] {
            let tile = portable::tile::<F>(size, device);
            let splits = tile.into_iter().flat_map(|tile| portable::splits(&product, tile));
            let splits = splits.filter(|&splits| splits == 1 || SPLIT_SIZES.contains(&size));
            routes.extend(splits.map(|splits| Self::Portable { size, splits }));
        }
        routes
    }

    fn name<F: EpilogueFn>(&self, outline: &Outline, device: &Device) -> Variant {
        match *self {
            Self::Hopper(tiling @ Tiling { m, n, cluster_m, cluster_n, splits, shifts }) => {
                let stages =
                    hopper::tilings::<F>(outline, device).map_or(0, |it| it.stages(tiling));
                let values = [m, n, stages, cluster_m, cluster_n, splits].map(|it| it as u32);
                let [m, n, stages, _, _, splits] = values;
                match shifts {
                    true => HOPPER.configured(
                        &["m", "n", "stages", "shift", "split"],
                        [m, n, stages, 1, splits],
                    ),
                    false => HOPPER.configured(
                        &["m", "n", "stages", "cluster-m", "cluster-n", "split"],
                        values,
                    ),
                }
            }
            Self::Doubles(plan) => {
                HOPPER.configured(&["m", "n", "split"], plan.map(|it| it as u32))
            }
            Self::Gemv => FEW.configured(&["m", "n"], [1, gemv::GEMV_ROWS as u32]),
            Self::Small { rows } => {
                FEW.configured(&["m", "n"], [rows, small::COLS].map(|it| it as u32))
            }
            Self::Shallow => FEW.configured(
                &["m", "n"],
                [shallow::STRIP_ROWS, shallow::width::<F::Output>()].map(|it| it as u32),
            ),
            Self::Slim => slim::name(),
            Self::Few(plan) => few::name(plan),
            // Under this name, the checked devices can be made to run it.
            Self::Thin { is_a_thin } => {
                let (few, strip) = (thin::MAX_THIN_ROWS as u32, thin::STRIP as u32);
                let [m, n] = if is_a_thin { [few, strip] } else { [strip, few] };
                PORTABLE.configured(&["m", "n", "split"], [m, n, 1])
            }
            Self::Host => HOST,
            Self::Portable { size, splits } => {
                let [rows, cols] = portable::tile::<F>(size, device).unwrap_or_default();
                PORTABLE.configured(&["m", "n", "split"], [rows, cols, splits].map(|it| it as u32))
            }
        }
    }
}

pub(super) fn configurations<F: EpilogueFn>(outline: &Outline, device: &Device) -> Vec<Variant> {
    Route::all::<F>(outline, device).iter().map(|route| route.name::<F>(outline, device)).collect()
}
