//! Dropout with no stored mask.

use std::marker::PhantomData;

use crate::Checked;
use crate::ops::Philox;
use crate::ops::axes::PACK_BYTES;
use crate::ops::checks::check_same_shape;
use crate::prelude::*;

/// Makes each element 0 at a probability, and divides the others by the chance of being kept.
///
/// It keeps those that [`Bernoulli`](crate::ops::Bernoulli) would set at that chance. So the backward pass
/// is the same op on the gradient, with a generator at the same seed, offset and state.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut y, mut dx) = ([0.0f32; 64], [3.0f32; 64]);
/// Dropout::run(DropoutArgs::new(Philox::new(7), 0.5, &[1.0; 64], &mut y))?;
/// Dropout::run(DropoutArgs::in_place(Philox::new(7), 0.5, &mut dx))?;
/// assert!(y.contains(&0.0) && y.contains(&2.0) && dx == y.map(|kept| 3.0 * kept));
/// # Ok::<(), Error>(())
/// ```
pub struct Dropout<T>(PhantomData<fn() -> T>);

/// The arguments of [`Dropout`].
#[derive(Debug, OpArgs)]
pub struct DropoutArgs<'a, T: Float> {
    generator: Philox<'a>,
    probability: f64,
    x: View<'a, T>,
    residual: Option<View<'a, T>>,
    y: ViewMut<'a, T>,
}

impl<'a, T: Float> DropoutArgs<'a, T> {
    /// `x` and `y` have one shape. The probability is that of dropping an element.
    pub fn new(
        generator: Philox<'a>,
        probability: f64,
        x: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { generator, probability, x: x.into(), residual: None, y: y.into() }
    }

    /// The results replace `x`.
    pub fn in_place(generator: Philox<'a>, probability: f64, x: impl Into<ViewMut<'a, T>>) -> Self {
        let y = x.into();
        // SAFETY: an element is written by the thread that has read it, and no other reads it.
        Self::new(generator, probability, unsafe { y.alias() }, y)
    }

    /// Adds this to the result. It has the shape of `x`.
    pub fn residual(self, residual: impl Into<View<'a, T>>) -> Self {
        Self { residual: Some(residual.into()), ..self }
    }
}

impl<T: Float> Launch for Dropout<T> {
    type Arguments<'a> = DropoutArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        if !(0.0..=1.0).contains(&args.probability) {
            let problem = format!("is {}; it must be from 0 to 1", args.probability);
            return Err(Error::invalid_argument("probability", problem));
        }
        let x = ("x", args.x.shape());
        check_same_shape(("y", args.y.shape()), x)?;
        args.residual.map_or(Ok(()), |it| check_same_shape(("residual", it.shape()), x))?;
        args.generator.check()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (DropoutArgs { generator, probability, x, residual, mut y }, _) = checked.into_parts();
        let (mut x_room, mut residual_room, kept) = (None, None, 1.0 - probability);
        let x = row_major(stream, x, &mut x_room)?;
        let residual = residual.map(|it| row_major(stream, it, &mut residual_room)).transpose()?;
        generator.draw(stream, |[seed, offset], state| {
            let drop_into = |y: SliceMut<'_, T>| {
                let args = DropPacksArgs {
                    seed,
                    offset,
                    state,
                    threshold: (kept * 2f64.powi(32)).round() as u64,
                    scale: (kept.recip() as f32, kept.recip()),
                    packs_each: if stream.device().info().is_plain_cpu() { 1024 } else { 1 },
                    x,
                    residual,
                    y,
                };
                DropPacks::launch(stream, args)
            };
            if let Some(packed) = y.reborrow().into_slice() {
                return drop_into(packed);
            }
            let mut packed = stream.scratch(y.len())?;
            drop_into(packed.as_slice_mut())?;
            stream.copy(y, &packed)
        })
    }
}

fn row_major<'s, T: Element>(
    stream: &Stream,
    view: View<'s, T>,
    room: &'s mut Option<Buffer<T>>,
) -> Result<Slice<'s, T>> {
    if let Some(slice) = view.to_slice() {
        return Ok(slice);
    }
    let room = room.insert(stream.scratch(view.len())?);
    stream.copy(&mut *room, view)?;
    Ok(room.as_slice())
}

#[derive(KernelArgs)]
struct DropPacksArgs<'a, T: Element> {
    seed: u64,
    offset: u64,
    state: Option<Slice<'a, u64>>,
    /// An element whose word is below it is kept.
    threshold: u64,
    scale: (f32, f64),
    packs_each: u32,
    x: Slice<'a, T>,
    residual: Option<Slice<'a, T>>,
    y: SliceMut<'a, T>,
}

#[kernel(source = "device/ops/backward/dropout.hpp", T = [f32, f16, bf16, f64], max_threads = 256)]
struct DropPacks<T>;

// SAFETY: only `dispatch` makes the arguments, with slices of one length and a checked state. Lines clip.
unsafe impl<T: Element> TiledKernel for DropPacks<T> {
    type Args<'a> = DropPacksArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(if device.is_plain_cpu() { 1 } else { 256 })
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let each = args.packs_each as usize * PACK_BYTES / size_of::<T>();
        block.grid_covering(args.y.len().div_ceil(each))
    }
}
