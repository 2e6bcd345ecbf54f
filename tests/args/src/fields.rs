//! One field of every kind, in orders that need padding.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use tilekit::prelude::*;

use crate::ONE;

#[derive(KernelArgs, Clone, Copy, Default)]
#[repr(align(16))]
pub struct Pair(pub f32, pub f32);

#[derive(KernelArgs, Default)]
#[repr(align(64))]
pub struct Descriptor {
    pub words: [u64; WORDS],
}

pub const WORDS: usize = 1 << 4;

#[derive(KernelArgs)]
pub struct Padded<'a> {
    pub first: u8,
    pub pair: Pair,
    pub half: f16,
    pub bytes: Slice<'a, u8>,
    pub second: u8,
    pub third: u8,
}

#[derive(KernelArgs)]
pub struct Numbers {
    pub signed_integers: (i8, i64, i16, isize, i32),
    pub unsigned_integers: (u8, u64, u16, usize, u32),
    pub floats: (f16, f64, bf16, f32),
    pub flags: [bool; 3],
}

#[derive(KernelArgs)]
pub enum Side {
    Left = -2,
    Middle,
    #[cfg(target_os = "none")]
    Absent,
    Right,
}

#[derive(KernelArgs)]
#[repr(u64)]
pub enum Wide {
    Least,
    Most = 0xffff_ffff_ffff_ffff,
}

#[derive(KernelArgs)]
#[repr(u8)]
pub enum Narrow {
    Off,
    On = 200,
}

pub type Count = u32;

#[derive(KernelArgs)]
pub struct Compounds<'a> {
    pub choices: (Narrow, Side, Wide),
    pub grid: [[i16; 3]; 2],
    pub nothing: ((), PhantomData<&'a str>),
    #[cfg(target_os = "none")]
    pub absent: u64,
    pub descriptor: Descriptor,
    pub limit: Option<u16>,
    pub pair: Option<Pair>,
    pub bias: Option<Slice<'a, f32>>,
    pub rows: [Slice<'a, i32>; 2],
    pub r#type: Count,
}

#[derive(KernelArgs)]
pub struct Views<'a> {
    pub matrix: View<'a, i32>,
    pub mask: Option<View<'a, u8>>,
    pub particles: View<'a, Particle>,
    /// Each element of this vector gets its index.
    pub numbered: Option<ViewMut<'a, u16>>,
}

/// Whichever part is present is written to `out`, one word for each leaf.
#[derive(KernelArgs)]
pub struct EchoArgs<'a> {
    pub padded: Option<Padded<'a>>,
    pub numbers: Option<Numbers>,
    pub compounds: Option<Compounds<'a>>,
    pub views: Option<Views<'a>>,
    pub out: SliceMut<'a, u64>,
}

#[kernel(source = "device/fields.hpp", max_threads = 1)]
pub struct Echo;

// SAFETY: the one thread stops writing at the end of `out`, and keeps to each slice's length
// and each view's shape.
unsafe impl TiledKernel for Echo {
    type Args<'a> = EchoArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(ONE)
    }
}

#[derive(KernelArgs, Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Particle {
    pub position: [f32; 3],
    pub charge: i16,
    pub mass: f16,
}

/// As large as arguments can be.
#[derive(KernelArgs)]
pub struct LargestArgs<'a> {
    pub particles: SliceMut<'a, Particle>,
    pub steps: [f32; (4096 - 16) / 4],
}

/// Moves each particle by the last three steps, and flips its charge.
#[kernel(source = "device/fields.hpp", max_threads = 1)]
pub struct Largest;

// SAFETY: the one thread goes over `particles` by its length.
unsafe impl TiledKernel for Largest {
    type Args<'a> = LargestArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(ONE)
    }
}
