//! Views that a kernel cuts into tiles.

use bytemuck::{Pod, Zeroable};

use super::region::Extent;
use super::{Lowering, Region, Tagger, View, ViewMut, tensor_map};
use crate::error::{Error, Result};
use crate::layout::Layout;

/// A kernel's coordinates have 32 bits and a sign, and go a little past the edges.
const MAX_AXIS: usize = 1 << 30;
const AXES: usize = 4;

/// An input of the tile layer: a view of 2 to 4 axes, each of up to 2³⁰ elements. In C++ it is
/// `tilekit::Tiled<T>`.
///
/// It is read where it lies if its last axis is contiguous, and its start and its other strides are
/// positive multiples of 16 bytes, or 0 along a batch axis. Without TMA, a row must also be a multiple
/// of 16 bytes. `Pipelined` copies any other first.
#[derive(Debug, Clone, Copy)]
pub struct Tiled<'a, T>(View<'a, T>);

/// An output of the tile layer: a view of 2 to 4 axes, at any strides. In C++ it is
/// `tilekit::TiledMut<T>`.
#[derive(Debug)]
pub struct TiledMut<'a, T>(ViewMut<'a, T>);

impl<'a, T> From<View<'a, T>> for Tiled<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self(view)
    }
}

impl<'a, T> From<ViewMut<'a, T>> for TiledMut<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self(view)
    }
}

macro_rules! tiled {
    ($($name:ident)*) => {$(
        impl<T: Pod> $name<'_, T> {
            /// The two batch axes, the rows and the columns. An axis that the view lacks has length 1.
            pub fn dims(&self) -> [usize; 4] {
                last_axes(self.0.shape(), 1)
            }

            /// Refuses other [`dims`](Self::dims), with an error about the argument of that name.
            pub fn check_dims(&self, argument: &str, wanted: [usize; 4]) -> Result<()> {
                if self.dims() == wanted {
                    return Ok(());
                }
                let lacking = wanted.iter().take(AXES.saturating_sub(self.0.rank().max(2)));
                let wanted = &wanted[lacking.take_while(|&&len| len == 1).count()..];
                let problem = format!("is {:?}; it must be {wanted:?}", self.0.shape());
                Err(Error::invalid_argument(argument, problem))
            }

            pub(crate) fn region(&self) -> Region<'_> {
                Region { is_tiled: true, ..self.0.region() }
            }

            pub(crate) fn lower_to(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
                lower(self.region(), cx, out)
            }
        }
    )*};
}
tiled!(Tiled TiledMut);

impl<T: Pod> TiledMut<'_, T> {
    pub(crate) fn tag(&mut self, tagger: Tagger) {
        self.0.tag(tagger);
    }
}

fn last_axes<N: Copy>(values: &[N], absent: N) -> [N; AXES] {
    std::array::from_fn(|axis| {
        (values.len() + axis).checked_sub(AXES).map_or(absent, |i| values[i])
    })
}

impl<'a> Region<'a> {
    /// Refuses a tiled operand that is past the limits.
    pub(crate) fn check_tiled(&self, argument: impl ToString) -> Result<()> {
        let layout = self.layout();
        let shape = layout.shape();
        if (2..=AXES).contains(&shape.len()) && shape.iter().all(|&len| len <= MAX_AXIS) {
            return Ok(());
        }
        let problem = format!("is {shape:?}; a tiled operand has 2 to 4 axes, each of up to 2³⁰");
        Err(Error::invalid_argument(argument.to_string(), problem))
    }

    /// Whether a kernel's copies take a tiled input where it lies. Only TMA stops within a pack.
    pub(crate) fn is_readable(&self, by_tma: bool) -> bool {
        let [.., cols] = last_axes(self.layout().shape(), 1);
        self.suits_tma() && (by_tma || (cols * self.element_size).is_multiple_of(16))
    }

    fn suits_tma(&self) -> bool {
        tensor_map::fault_of(&self.with_layout(&self.distinct())).is_none()
    }

    /// The same elements, as numbers of their size.
    #[cfg(feature = "tiles")]
    pub(crate) fn view<U: Pod>(&self) -> View<'a, U> {
        assert_eq!(size_of::<U>(), self.element_size);
        View::new(self.place, self.layout())
    }

    /// Without the repeats of matrices that are broadcast.
    fn distinct(&self) -> Layout {
        let layout = self.layout();
        let repeats = |&axis: &usize| layout.strides()[axis] == 0 && layout.shape()[axis] > 1;
        let repeated = (0..layout.shape().len() - 2).filter(repeats);
        repeated.fold(layout, |layout, axis| layout.narrowed(axis, 0..1).1)
    }

    fn with_layout(&self, layout: &'a Layout) -> Self {
        Self { extent: Extent::Strided(layout), ..*self }
    }
}

/// A copy that a launch reads in place of a tiled input, and the launch's other such copies.
#[derive(Clone, Copy)]
pub(crate) struct StandIn<'a> {
    pub original: Region<'a>,
    pub copy: Region<'a>,
    pub others: Option<&'a StandIn<'a>>,
}

/// What a pipeline adds to the launch of its kernel.
#[derive(Clone, Copy, Default)]
pub(crate) struct TileLaunch<'a> {
    /// The width of the tensor maps' boxes; 0 for no maps.
    pub box_bytes: usize,
    /// Their height for inputs and for outputs.
    pub box_rows: [usize; 2],
    pub stand_ins: Option<&'a StandIn<'a>>,
}

impl<'a> TileLaunch<'a> {
    /// The memory that the kernel gets for an argument.
    #[inline]
    pub fn source_of(&self, region: Region<'a>) -> Region<'a> {
        let stands_in = |StandIn { original, .. }: &&StandIn<'_>| {
            let key = |it: &Region<'_>| (it.place.address, it.device().is_some(), it.element_size);
            region.is_tiled
                && !region.writable
                && key(original) == key(&region)
                && original.layout().axes().eq(region.layout().axes())
        };
        let mut all = std::iter::successors(self.stand_ins, |it| it.others);
        all.find(stands_in).map_or(region, |it| it.copy)
    }
}

/// What follows the tensor map in the twin.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WireTiled {
    address: usize,
    strides: [isize; AXES],
    shape: [i32; AXES],
    has_map: u64,
}

fn lower(given: Region<'_>, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
    given.check_tiled("a tiled operand")?;
    let source = cx.tiles.source_of(given);
    let by_tma = cx.tiles.box_bytes > 0;
    if !source.writable && !given.is_empty() && !source.is_readable(by_tma) {
        let problem = "must have contiguous rows of whole, aligned packs of 16 bytes, unless its \
                       kernel is launched by `Pipelined`, which copies it";
        return Err(Error::invalid_argument("a tiled input", problem));
    }
    let (map, rest) = out.split_at_mut(out.len() - size_of::<WireTiled>());
    let has_map = by_tma && source.suits_tma();
    if has_map {
        let rows = cx.tiles.box_rows[usize::from(source.writable)];
        let tile = [rows, cx.tiles.box_bytes / source.element_size];
        tensor_map::encode(cx, &source.with_layout(&source.distinct()), tile, map)?;
    }
    let (shape, strides) =
        (last_axes(given.layout().shape(), 1), last_axes(source.layout().strides(), 1));
    let wire = WireTiled {
        address: cx.address(&source),
        // An axis of one element may have any stride. It gets one that is aligned and no broadcast.
        strides: std::array::from_fn(|axis| match shape[axis] {
            0 | 1 => [16, 16, 16, 1][axis],
            _ => strides[axis],
        }),
        shape: shape.map(|len| len as i32),
        has_map: has_map.into(),
    };
    rest.copy_from_slice(bytemuck::bytes_of(&wire));
    Ok(())
}
