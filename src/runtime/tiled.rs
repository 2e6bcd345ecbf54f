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

/// The A of a product, `[…, m, k]`, for a kernel that names its `operands`. It is a [`Tiled`] of which
/// sm_90 takes either of the last two axes as the contiguous one. In C++ it is `tilekit::TiledA<T>`.
#[derive(Debug, Clone, Copy)]
pub struct TiledA<'a, T>(View<'a, T>);

/// The same for a B, `[…, k, n]`. In C++ it is `tilekit::TiledB<T>`.
#[derive(Debug, Clone, Copy)]
pub struct TiledB<'a, T>(View<'a, T>);

/// Which of those four it is. The region of a B has k last, as that of an A does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Input,
    Output,
    A,
    B,
}

impl<'a, T> From<View<'a, T>> for Tiled<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self(view)
    }
}

impl<'a, T> From<View<'a, T>> for TiledA<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self(view)
    }
}

impl<'a, T: Pod> From<View<'a, T>> for TiledB<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self(view.t())
    }
}

impl<'a, T> From<ViewMut<'a, T>> for TiledMut<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self(view)
    }
}

macro_rules! tiled {
    ($($name:ident $role:ident),*) => {$(
        impl<T: Pod> $name<'_, T> {
            /// The two batch axes, the rows and the columns. An axis that the view lacks has length 1.
            pub fn dims(&self) -> [usize; 4] {
                last_axes(self.given().shape(), 1)
            }

            fn given(&self) -> Layout {
                let layout = *self.0.layout();
                if Role::$role == Role::B { layout.transposed() } else { layout }
            }

            /// Refuses other [`dims`](Self::dims), with an error about the argument of that name.
            pub fn check_dims(&self, argument: &str, wanted: [usize; 4]) -> Result<()> {
                if self.dims() == wanted {
                    return Ok(());
                }
                let lacking = wanted.iter().take(AXES.saturating_sub(self.0.rank().max(2)));
                let wanted = &wanted[lacking.take_while(|&&len| len == 1).count()..];
                let problem = format!("is {:?}; it must be {wanted:?}", self.given().shape());
                Err(Error::invalid_argument(argument, problem))
            }

            pub(crate) fn region(&self) -> Region<'_> {
                Region { role: Some(Role::$role), ..self.0.region() }
            }

            pub(crate) fn lower_to(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
                lower(self.region(), cx, out)
            }
        }
    )*};
}
tiled!(Tiled Input, TiledMut Output, TiledA A, TiledB B);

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

impl Layout {
    /// Without the repeats of matrices that are broadcast.
    pub(crate) fn distinct_matrices(&self) -> Self {
        let repeats = |&axis: &usize| self.strides()[axis] == 0 && self.shape()[axis] > 1;
        let repeated = (0..self.shape().len().saturating_sub(2)).filter(repeats);
        repeated.fold(*self, |layout, axis| layout.narrowed(axis, 0..1).1)
    }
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

    /// The same elements, as numbers of their size.
    #[cfg(feature = "tiles")]
    pub(crate) fn view<U: Pod>(&self) -> View<'a, U> {
        assert_eq!(size_of::<U>(), self.element_size);
        View::new(self.place, self.layout())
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
    /// Their height for each `Role`.
    pub box_rows: [usize; 4],
    /// Whether it reads each with its last two axes swapped.
    pub swaps: [bool; 4],
    /// Whether it shifts the rows of each into place, so that they may start anywhere.
    pub shifts: [bool; 4],
    pub stand_ins: Option<&'a StandIn<'a>>,
}

impl<'a> TileLaunch<'a> {
    pub fn swaps(&self, region: &Region<'_>) -> bool {
        region.role.is_some_and(|role| self.swaps[role as usize])
    }

    /// In the order in which the kernel reads it.
    fn as_read(&self, region: &Region<'_>) -> Layout {
        let layout = region.layout().distinct_matrices();
        if self.swaps(region) { layout.transposed() } else { layout }
    }

    /// Whether a kernel's copies take a tiled operand where it lies.
    pub fn takes(&self, region: &Region<'_>) -> bool {
        region.role.is_some_and(|role| self.shifts[role as usize]) || self.is_aligned(region)
    }

    /// Only TMA stops within a pack.
    fn is_aligned(&self, region: &Region<'_>) -> bool {
        let layout = self.as_read(region);
        let [.., cols] = last_axes(layout.shape(), 1);
        tensor_map::fault_of(&region.with_layout(&layout)).is_none()
            && (self.box_bytes > 0 || (cols * region.element_size).is_multiple_of(16))
    }

    /// The memory that the kernel gets for an argument.
    #[inline]
    pub fn source_of(&self, region: Region<'a>) -> Region<'a> {
        let stands_in = |StandIn { original, .. }: &&StandIn<'_>| {
            let key = |it: &Region<'_>| (it.place.address, it.device().is_some(), it.element_size);
            region.role == original.role
                && key(original) == key(&region)
                && original.layout().axes().eq(region.layout().axes())
        };
        let mut all = std::iter::successors(self.stand_ins, |it| it.others);
        all.find(stands_in).map_or(region, |it| Region { role: region.role, ..it.copy })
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
    let is_taken = cx.tiles.takes(&source);
    if !source.writable && !given.is_empty() && !is_taken {
        let problem = "must have contiguous rows of whole, aligned packs of 16 bytes, unless its \
                       kernel is launched by `Pipelined`, which copies it";
        return Err(Error::invalid_argument("a tiled input", problem));
    }
    let (map, rest) = out.split_at_mut(out.len() - size_of::<WireTiled>());
    let has_map = by_tma && cx.tiles.is_aligned(&source);
    if has_map {
        let rows = given.role.map_or(0, |role| cx.tiles.box_rows[role as usize]);
        let tile = [rows, cx.tiles.box_bytes / source.element_size];
        tensor_map::encode(cx, &source.with_layout(&cx.tiles.as_read(&source)), tile, map)?;
    }
    let (shape, strides) =
        (last_axes(given.layout().shape(), 1), last_axes(source.layout().strides(), 1));
    let wire = WireTiled {
        address: cx.address(&source),
        // An axis of one element, or of an empty operand, may have any stride. It gets one that is aligned and
        // no broadcast.
        strides: std::array::from_fn(|axis| match shape[axis] == 1 || shape.contains(&0) {
            true => [16, 16, 16, 1][axis],
            false => strides[axis],
        }),
        shape: shape.map(|len| len as i32),
        has_map: has_map.into(),
    };
    rest.copy_from_slice(bytemuck::bytes_of(&wire));
    Ok(())
}
