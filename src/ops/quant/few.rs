//! GEMM's kernel for thin, shallow and small products, of 8-bit floats or of packed weights.

use bytemuck::Pod;

use super::epilogue::{QuantEpilogueFn, reborrow};
use super::finish::finish;
use super::pack::PackedView;
use super::scaled_operands::{SCALE_BLOCK, Scales};
use super::tiling::{HOPPER, PORTABLE};
use super::weights::WeightCodes;
use crate::ops::axes::{PACK_BYTES, planned_multiprocessors};
use crate::ops::gemm::cost::{Access, FITTED, Product};
use crate::ops::gemm::few::{self, FEW_COLS, FewArgs, Plan, STEP_BYTES};
use crate::ops::gemm::finish::Partials;
use crate::ops::gemm::problem::Sizes;
use crate::ops::padding::in_whole_packs;
use crate::prelude::*;

pub const FEW: Variant = few::VARIANT;
/// Of the two products that have this kernel, which runs where they prefer it.
pub const VARIANTS: &[Variant] = &[HOPPER, PORTABLE, FEW];

/// A product that the kernel can take, as the one of 16-bit floats with as many steps.
pub struct Planner(Product);

impl Planner {
    /// `inputs` are those that are not packed, with k last.
    pub fn new<F: QuantEpilogueFn>(
        inputs: &[View<'_, F::Input>],
        [m, n, k]: [usize; 3],
        device: &Device,
    ) -> Option<Self> {
        let fits = [m, n, k].iter().all(|len| (1..1 << 29).contains(len))
            && m.div_ceil(16) * n.div_ceil(16) < 1 << 30
            && inputs.iter().all(|it| it.shape()[0] == 1 || i32::try_from(it.strides()[0]).is_ok());
        (fits && QuantFew::<F, 32>::is_available(device)).then(|| {
            // With so many columns, no tile lies across the product.
            let sizes =
                [1, m, n.next_multiple_of(8).max(24), (k * size_of::<F::Input>()).div_ceil(2)];
            Self(Product {
                sizes,
                element_bytes: 2,
                access: [Access::Packs; 2],
                suit_tma: [true; 2],
                multiprocessors: planned_multiprocessors(device.info()),
            })
        })
    }

    /// The time to copy those of `a` and `b` whose shapes or strides call for it. They have k last.
    pub fn copies<T: Pod>(&self, inputs: [View<'_, T>; 2]) -> f32 {
        let is_whole = |len: usize| (len % PACK_BYTES * size_of::<T>()).is_multiple_of(PACK_BYTES);
        let are_copied = inputs.map(|it| match (it.shape(), it.strides()) {
            (&[rows, k], &[pitch, 1]) => {
                !is_whole(k) || rows > 1 && !is_whole(pitch.unsigned_abs())
            }
            _ => true,
        });
        self.0.copies(are_copied, &FITTED)
    }

    pub fn configurations(&self) -> impl Iterator<Item = Variant> + use<> {
        few::plans(&self.0).map(few::name)
    }

    /// The quickest plan that a variant or a configuration allows, and its time.
    pub fn best(&self, variant: Variant) -> Option<(Plan, f32)> {
        let plans = few::plans(&self.0).filter(|&it| variant == FEW || few::name(it) == variant);
        plans.map(|it| (it, self.0.few(it, &FITTED))).min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// What `a` is multiplied by.
pub enum Right<'a, T> {
    /// 8-bit floats with k last, and the scales of both.
    Scaled(View<'a, T>, &'a Scales<'a>),
    Packed(&'a PackedView<'a>),
}

/// The arguments have been checked, and the plan is their planner's.
pub fn enqueue<'a, F: QuantEpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    a: View<'_, F::Input>,
    right: Right<'_, F::Input>,
    mut c: ViewMut<'_, F::Output>,
    plan @ [rows, _, splits]: Plan,
) -> Result<()> {
    let (m, n, k) = (c.shape()[0], c.shape()[1], a.shape()[1]);
    let (mut bytes, mut halves) = ([None, None], None);
    let [room_a, room_b] = &mut bytes;
    let factors = match right {
        Right::Scaled(b, scales) => {
            let blocks = k.div_ceil(SCALE_BLOCK as usize);
            let rows = scales.rows.map(|it| it.reshape([m, 1])?.broadcast([m, blocks]));
            let columns = scales.columns.or(scales.groups).map(|it| it.broadcast([1, n]));
            let b_blocks = scales.b_blocks.map(|it| it.reshape(&it.shape()[1..]));
            NarrowFactors {
                a: in_packs::<_, u8>(stream, a, room_a)?,
                b: Some(in_packs::<_, u8>(stream, b, room_b)?),
                b_blocks: b_blocks.is_some(),
                a_scales: rows.transpose()?.or(scales.a_blocks),
                b_scales: b_blocks.or(columns).transpose()?,
                weights: None,
            }
        }
        Right::Packed(&PackedView { format, group_bits, codes, groups, .. }) => NarrowFactors {
            a: in_packs::<_, f16>(stream, a, &mut halves)?,
            b: None,
            b_blocks: false,
            a_scales: None,
            b_scales: None,
            weights: Some(FewWeights { format, group_bits: group_bits as i32, codes, groups }),
        },
    };
    let mut partials = Partials::if_split::<f32>(stream, Sizes { batches: 1, m, n, k }, splits)?;
    let whole = c.reborrow().reshape([1, 1, m, n])?;
    let outputs = (reborrow::<F>(&mut functor), whole, partials.as_mut());
    let args = FewArgs::new::<F::Input>(
        factors,
        outputs,
        k,
        (false, FEW_COLS),
        plan,
        stream.device().info(),
    );
    match rows {
        16 => QuantFew::<F, 16>::launch(stream, args)?,
        _ => QuantFew::<F, 32>::launch(stream, args)?,
    }
    finish::<F>(stream, partials, functor, c)
}

/// As `in_whole_packs`, which copies elements of `U`.
pub fn in_packs<'a, T: Pod, U: Element>(
    stream: &Stream,
    view: View<'a, T>,
    room: &'a mut Option<Buffer<U>>,
) -> Result<View<'a, T>> {
    in_whole_packs(stream, view.reinterpret()?, room)?.reinterpret()
}

#[derive(KernelArgs)]
struct FewWeights<'a> {
    format: WeightCodes,
    group_bits: i32,
    codes: View<'a, u8>,
    groups: View<'a, u8>,
}

#[derive(KernelArgs)]
struct NarrowFactors<'a, T: Storage + Pod> {
    b_blocks: bool,
    a: View<'a, T>,
    weights: Option<FewWeights<'a>>,
    b: Option<View<'a, T>>,
    a_scales: Option<View<'a, f32>>,
    b_scales: Option<View<'a, f32>>,
}

#[kernel(
    source = "tilekit/quant/few.hpp",
    functor = "tilekit::skeletons::gemm::NarrowFew",
    skeleton = QuantEpilogueFn,
    constants = [FEW_COLS, STEP_BYTES, SCALE_BLOCK],
    ROWS = [16, 32],
    archs = ["sm_80+"],
    max_threads = 512, min_blocks = 1
)]
struct QuantFew<F, const ROWS: u32>;

// SAFETY: only `enqueue` makes the arguments: checked operands in whole packs, with `b` for 8-bit floats and
// `weights` for 16-bit ones, their tiles, and partials for the splits. The kernel clips at the edges and
// clamps each scale's index, and each warp has shared memory for its sums. `QuantEpilogueFn` vouches for the
// functor, which was validated.
unsafe impl<F: QuantEpilogueFn, const ROWS: u32> TiledKernel for QuantFew<F, ROWS> {
    type Args<'a> = FewArgs<'a, NarrowFactors<'a, F::Input>, F::Args<'a>, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        args.block()
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(args.grid())
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.shared_bytes::<f32>(ROWS)
    }
}
