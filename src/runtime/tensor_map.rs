//! Views as TMA takes them.

use bytemuck::Pod;

use super::{Lowering, Region, View, ViewMut};
use crate::backend::{TENSOR_MAP_AXES, TensorMapFields};
use crate::error::{Error, Result};

/// A view and the shape of its tiles, for TMA on sm_90 and later cards to read. In C++
/// it is `tilekit::TensorMap<T>`.
///
/// A tile whose rows are 32, 64 or 128 bytes lands in shared memory with the swizzle of that width.
/// A launch on any other device but `cpu-checked-sm90` is an error.
#[derive(Debug, Clone, Copy)]
pub struct TensorMap<'a, T> {
    view: View<'a, T>,
    tile: [usize; 2],
}

/// A [`TensorMap`] to write. In C++ it is `tilekit::TensorMapMut<T>`.
#[derive(Debug)]
pub struct TensorMapMut<'a, T> {
    view: ViewMut<'a, T>,
    tile: [usize; 2],
}

impl<'a, T: Pod> TensorMap<'a, T> {
    /// `tile` is the rows and columns of the last two axes that one copy moves: up to 256 each, and
    /// a multiple of 16 bytes across.
    ///
    /// The view has 2 to 4 axes, of 1 to 2³¹ - 1 elements. Its last is contiguous, and its start and
    /// its other strides are positive multiples of 16 bytes.
    pub fn new(view: View<'a, T>, tile: [usize; 2]) -> Result<Self> {
        check(&view.region(), tile).map(|()| Self { view, tile })
    }

    /// Whether `new` takes this view.
    pub fn takes(view: &View<'_, T>) -> bool {
        fault_of(&view.region()).is_none()
    }

    pub(crate) fn region(&self) -> Region<'_> {
        self.view.region()
    }

    pub(crate) fn encode(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
        encode(cx, &self.region(), self.tile, out)
    }
}

impl<'a, T: Pod> TensorMapMut<'a, T> {
    /// See [`TensorMap::new`]. A row is also a multiple of 16 bytes, as TMA writes no less.
    pub fn new(view: ViewMut<'a, T>, tile: [usize; 2]) -> Result<Self> {
        let cols = view.shape().last().map_or(0, |cols| cols % 16);
        if !(cols * size_of::<T>()).is_multiple_of(16) {
            let problem =
                format!("is {:?}; a row to write must be a multiple of 16 bytes", view.shape());
            return Err(Error::invalid_argument("view", problem));
        }
        // SAFETY: what lies past the end of a row is no part of its last 16 bytes.
        unsafe { Self::for_whole_tiles(view, tile) }
    }

    /// The same for rows of any length.
    ///
    /// # Safety
    /// Unless rows are a multiple of 16 bytes, no tile is stored across the end of one.
    pub unsafe fn for_whole_tiles(view: ViewMut<'a, T>, tile: [usize; 2]) -> Result<Self> {
        check(&view.region(), tile).map(|()| Self { view, tile })
    }

    pub(crate) fn tag(&mut self, tagger: super::Tagger) {
        self.view.tag(tagger);
    }

    pub(crate) fn region(&self) -> Region<'_> {
        self.view.region()
    }

    pub(crate) fn encode(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
        encode(cx, &self.region(), self.tile, out)
    }
}

/// What TMA needs, and this view lacks.
pub(super) fn fault_of(region: &Region<'_>) -> Option<&'static str> {
    let (layout, size) = (region.layout(), region.element_size);
    let (shape, last) = (layout.shape(), layout.shape().len().saturating_sub(1));
    // The stride of an axis with one element is never used.
    let mut steps = layout.strides().iter().enumerate().filter(|(axis, _)| shape[*axis] > 1);
    let is_aligned = |stride: isize| {
        let bytes = usize::try_from(stride).map(|stride| stride.saturating_mul(size));
        bytes.is_ok_and(|bytes| (1..1 << 40).contains(&bytes) && bytes.is_multiple_of(16))
    };
    if ![1, 2, 4, 8].contains(&size) {
        Some("elements of 1, 2, 4 or 8 bytes")
    } else if !(2..=TENSOR_MAP_AXES).contains(&shape.len()) {
        Some("2 to 4 axes")
    } else if !shape.iter().all(|len| (1..1 << 31).contains(len)) {
        Some("axes of 1 to 2³¹ - 1 elements")
    } else if region.misalignment() != 0 {
        Some("a start at a multiple of 16 bytes")
    } else if !steps.all(|(axis, &step)| if axis == last { step == 1 } else { is_aligned(step) }) {
        Some("a contiguous last axis, and other strides that are positive multiples of 16 bytes")
    } else {
        None
    }
}

fn check(region: &Region<'_>, tile: [usize; 2]) -> Result<()> {
    if let Some(need) = fault_of(region) {
        let layout = region.layout();
        let problem =
            format!("is {layout} at the strides {:?}; a tensor map needs {need}", layout.strides());
        return Err(Error::invalid_argument("view", problem));
    }
    let fits = tile.iter().all(|len| (1..=256).contains(len));
    if !fits || !(tile[1] * region.element_size).is_multiple_of(16) {
        let problem =
            format!("is {tile:?}; each side is 1 to 256, and a row a multiple of 16 bytes");
        return Err(Error::invalid_argument("tile", problem));
    }
    Ok(())
}

pub(super) fn encode(
    cx: &Lowering<'_>,
    region: &Region<'_>,
    tile: [usize; 2],
    out: &mut [u8],
) -> Result<()> {
    let (layout, element_size) = (region.layout(), region.element_size);
    let mut fields = TensorMapFields {
        address: cx.address(region),
        element_size,
        shape: [1; _],
        stride_bytes: [16; _],
        tile: [1; _],
    };
    for (axis, (&len, &stride)) in layout.shape().iter().zip(layout.strides()).rev().enumerate() {
        if len > 1 {
            fields.shape[axis] = len as u64;
            fields.stride_bytes[axis] = (stride as usize * element_size) as u64;
        }
    }
    fields.tile[..2].copy_from_slice(&[tile[1] as u32, tile[0] as u32]);
    let bytes = cx.stream.device().context().call(|backend| backend.encode_tensor_map(&fields))?;
    out.copy_from_slice(&bytes);
    Ok(())
}
