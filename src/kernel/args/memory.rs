//! Slices, views and tensor maps as arguments. Their twins are in `tilekit/core/args.hpp`.

use bytemuck::{Pod, Zeroable};
use tilekit_model::wire::{Kind, Memory, VIEW_AXES, Wire};

use super::{KernelArgs, OpArgs};
use crate::backend::{ALLOCATION_ALIGNMENT, ArgName};
use crate::error::Result;
use crate::layout::MAX_RANK;
use crate::runtime::{
    DeviceCopy, Lowering, Region, Slice, SliceMut, Tagger, TensorMap, TensorMapMut, Tiled, TiledA,
    TiledB, TiledMut, View, ViewMut,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WireSlice {
    address: usize,
    len: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WireView {
    elements: WireSlice,
    rank: usize,
    /// Each one's length, and the bits of its stride.
    axes: [[usize; 2]; MAX_RANK],
}

static_assertions::const_assert_eq!(MAX_RANK, VIEW_AXES);
static_assertions::const_assert_eq!(size_of::<WireSlice>(), <Slice<u8>>::WIRE.size);
static_assertions::const_assert_eq!(size_of::<WireView>(), <View<u8>>::WIRE.size);

impl WireSlice {
    #[inline]
    fn new(cx: &Lowering<'_>, region: &Region<'_>) -> Self {
        Self { address: cx.address(region), len: region.len() }
    }
}

impl WireView {
    /// Axes past the rank have length 1 and stride 0, so a kernel may loop over all of them.
    #[inline]
    fn new(cx: &Lowering<'_>, region: &Region<'_>) -> Self {
        let layout = region.layout();
        Self {
            elements: WireSlice::new(cx, region),
            rank: layout.shape().len(),
            axes: std::array::from_fn(|axis| match layout.shape().get(axis) {
                Some(&len) => [len, layout.strides()[axis].cast_unsigned()],
                None => [1, 0],
            }),
        }
    }
}

/// The elements are not lowered, so they must lie in memory as the kernel reads them.
const fn wire_of<T: KernelArgs>(memory: Memory) -> Wire {
    assert!(
        T::IS_PLAIN,
        "the elements of a slice or view must lie in memory as C++ lays them out: mark the struct \
         `#[repr(C)]`, and give it no empty fields"
    );
    assert!(
        T::WIRE.align <= ALLOCATION_ALIGNMENT,
        "the elements of a slice or view can be aligned to at most 256 bytes"
    );
    Wire::new(Kind::Memory(memory, T::WIRE))
}

macro_rules! memory {
    ($bound:ident $input:ident $output:ident: $($lower:tt)+) => {
        memory!(@one $bound $input, |_, _| (), $($lower)+);
        memory!(@one $bound $output, $output::tag, $($lower)+);
    };
    (@one $bound:ident $name:ident, $tag:expr, |$this:ident, $cx:ident, $out:ident| $lower:expr) => {
        // SAFETY: it shows its memory, and is only a borrow.
        unsafe impl<T: $bound> OpArgs for $name<'_, T> {
            #[inline]
            fn visit<'s>(
                &'s self,
                name: ArgName,
                visitor: &mut dyn FnMut(ArgName, Region<'s>) -> Result<()>,
            ) -> Result<()> {
                visitor(name, self.region())
            }

            fn tag_outputs(&mut self, tagger: Tagger) {
                ($tag)(self, tagger);
            }
        }

        // SAFETY: the wire struct is laid out as the twin is, and names the memory just shown.
        unsafe impl<T: $bound + KernelArgs> KernelArgs for $name<'_, T> {
            const WIRE: &'static Wire = &wire_of::<T>(Memory::$name);

            #[inline]
            fn lower(&self, cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
                let ($this, $cx, $out) = (self, cx, out);
                $lower
            }
        }
    };
}

#[inline]
fn write(wire: impl Pod, out: &mut [u8]) -> Result<()> {
    out.copy_from_slice(bytemuck::bytes_of(&wire));
    Ok(())
}

memory!(DeviceCopy Slice SliceMut: |slice, cx, out| write(WireSlice::new(cx, &slice.region()), out));
memory!(DeviceCopy View ViewMut: |view, cx, out| write(WireView::new(cx, &view.region()), out));
memory!(Pod Tiled TiledMut: |tiled, cx, out| tiled.lower_to(cx, out));
memory!(@one Pod TiledA, |_, _| (), |tiled, cx, out| tiled.lower_to(cx, out));
memory!(@one Pod TiledB, |_, _| (), |tiled, cx, out| tiled.lower_to(cx, out));
memory!(Pod TensorMap TensorMapMut: |map, cx, out| map.encode(cx, out));
