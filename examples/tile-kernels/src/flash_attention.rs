//! Causal self-attention.

use tilekit::prelude::*;
use tilekit::{Pipelined, TileFn};

/// All four are `[batch, heads, sequence, width]`. `v` is finite: a masked key gets the weight 0,
/// which does not hide a NaN.
#[derive(KernelArgs)]
pub struct FlashArgs<'a, T: Element> {
    pub q: Tiled<'a, T>,
    pub k: Tiled<'a, T>,
    pub v: Tiled<'a, T>,
    pub out: TiledMut<'a, T>,
    pub scale: f32,
}

impl<'a, T: Element> FlashArgs<'a, T> {
    /// With the scale `1 / √width`.
    pub fn new(q: View<'a, T>, k: View<'a, T>, v: View<'a, T>, out: ViewMut<'a, T>) -> Self {
        let (q, k, v, out) = (q.into(), k.into(), v.into(), TiledMut::from(out));
        Self { q, k, v, scale: (out.dims()[3].max(1) as f32).sqrt().recip(), out }
    }
}

/// For heads of up to `WIDTH` elements.
pub type FlashAttention<T, const WIDTH: u32> = Pipelined<FlashTiles<T, WIDTH>>;

#[functor(source = "device/flash_attention.hpp", (T, WIDTH) = [(f16, 64), (bf16, 128)])]
pub struct FlashTiles<T, const WIDTH: u32>;

// SAFETY: it uses only the layer's copies, each block stores its own rows of `out`, and with as
// many keys as queries each has at least one step.
unsafe impl<T: Element, const WIDTH: u32> TileFn for FlashTiles<T, WIDTH> {
    type Args<'a> = FlashArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let dims @ [.., width] = args.out.dims();
        if width > WIDTH as usize {
            let problem = format!("has heads of {width}, and the limit is {WIDTH}");
            return Err(Error::invalid_argument("out", problem));
        }
        if !(1e-30..=1e30).contains(&args.scale) {
            return Err(Error::invalid_argument("scale", "must be from 1e-30 to 1e30"));
        }
        let inputs = [("q", &args.q), ("k", &args.k), ("v", &args.v)];
        inputs.into_iter().try_for_each(|(name, input)| input.check_dims(name, dims))
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.out.dims()
    }
}
