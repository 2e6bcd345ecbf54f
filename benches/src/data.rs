//! Random inputs, and checks of outputs.

use anyhow::{Result, bail, ensure};
use num_traits::ToPrimitive;
use rayon::prelude::*;
use tilekit::{Element, Float, bf16, e4m3, f16};

/// Elements that one thread makes or checks at a time.
const CHUNK: usize = 1 << 16;

/// Every byte of an output before its first run. It makes NaNs, and no valid integer result.
pub const POISON: u8 = 0xff;

/// An element type, as the peers know it too.
pub trait Number: Element {
    /// Its name in CUDA C++.
    const CUDA: &'static str;
    /// Its name in PyTorch.
    const TORCH: &'static str;

    /// Uniform between -1 and 1; for an integer, from 0 to 99.
    fn random(source: &mut fastrand::Rng) -> Self;

    /// Its value, for a reference to compute with.
    fn widen(self) -> f64 {
        self.to_f64().unwrap_or(f64::NAN)
    }
}

macro_rules! numbers {
    ($($type:ty, $cuda:literal, $torch:literal, $random:expr;)*) => {$(
        impl Number for $type {
            const CUDA: &'static str = $cuda;
            const TORCH: &'static str = $torch;

            fn random(source: &mut fastrand::Rng) -> Self {
                let random: fn(&mut fastrand::Rng) -> Self = $random;
                random(source)
            }
        }
    )*};
}

numbers! {
    f32, "float", "float32", |source| source.f32() * 2.0 - 1.0;
    f64, "double", "float64", |source| source.f64() * 2.0 - 1.0;
    f16, "__half", "float16", |source| f16::from_f32(f32::random(source));
    bf16, "__nv_bfloat16", "bfloat16", |source| bf16::from_f32(f32::random(source));
    i32, "int32_t", "int32", |source| source.i32(0..100);
    i64, "int64_t", "int64", |source| source.i64(0..100);
    // PyTorch has no arithmetic on uint32, and these values have the same bits in int32.
    u32, "uint32_t", "int32", |source| source.u32(0..100);
    u8, "uint8_t", "uint8", |source| source.u8(0..100);
}

/// `len` copies of a value, or an error if the host has no room for them.
pub fn filled<T: Copy + Send + Sync>(len: usize, value: T) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(len)?;
    elements.par_extend(rayon::iter::repeat_n(value, len));
    Ok(elements)
}

/// An output on the host that nothing has written.
pub fn poisoned<T: Element>(len: usize) -> Result<Vec<T>> {
    filled(len, bytemuck::pod_read_unaligned(&[POISON; 8][..size_of::<T>()]))
}

/// Fresh random elements.
pub fn random<T: Number>(len: usize) -> Result<Vec<T>> {
    let mut elements = filled(len, T::zero())?;
    elements.par_chunks_mut(CHUNK).for_each(|chunk| {
        let mut source = fastrand::Rng::new();
        chunk.fill_with(|| T::random(&mut source));
    });
    Ok(elements)
}

/// Checks that every element is exactly what `expected` gives for its index.
pub fn check_equal<T: Element>(found: &[T], expected: impl Fn(usize) -> T + Sync) -> Result<()> {
    match first_where(found.len(), |index| found[index] != expected(index)) {
        Some(index) => bail!("element {index} is {}, not {}", found[index], expected(index)),
        None => Ok(()),
    }
}

/// Checks every element against the value and the largest error that `expected` gives for its index.
pub fn check_close<T: Number>(
    found: &[T],
    expected: impl Fn(usize) -> (f64, f64) + Sync,
) -> Result<()> {
    let is_close = |index: usize| {
        let (value, error) = expected(index);
        (found[index].widen() - value).abs() <= error
    };
    let Some(index) = first_where(found.len(), |index| !is_close(index)) else { return Ok(()) };
    let (value, error) = expected(index);
    bail!("element {index} is {}, not {value} ± {error}", found[index])
}

fn first_where(len: usize, holds: impl Fn(usize) -> bool + Sync) -> Option<usize> {
    // Erased, so that rayon's machinery is compiled once and not for each op and type.
    fn in_chunks(len: usize, find: &(dyn Fn(usize) -> Option<usize> + Sync)) -> Option<usize> {
        (0..len).into_par_iter().step_by(CHUNK).find_map_first(find)
    }
    in_chunks(len, &|start| (start..len.min(start + CHUNK)).find(|&index| holds(index)))
}

/// The error of a result that is rounded to `T`, after roundings in its wide type on the way that
/// add up to at most `terms` epsilons, and a few more of its own size.
pub fn tolerance<T: Number + Float>(value: f64, terms: f64) -> f64 {
    let wide = <T::Wide as num_traits::Float>::epsilon().to_f64().unwrap_or(f64::NAN);
    let last_place = T::epsilon().widen() * value.abs().max(T::min_positive_value().widen());
    last_place / 2.0 + wide * (terms + 8.0 * value.abs())
}

/// As [`random`], but an integer has any bits, so that no digit of a sort or bin of a histogram is idle.
pub fn spread<T: Number>(len: usize) -> Result<Vec<T>> {
    let mut elements = random(len)?;
    if !T::IS_FLOAT {
        let bytes = bytemuck::cast_slice_mut::<T, u8>(&mut elements);
        bytes.par_chunks_mut(CHUNK).for_each(|chunk| fastrand::Rng::new().fill(chunk));
    }
    Ok(elements)
}

/// The element type of a product with scales or groups.
pub trait Narrow: bytemuck::Pod + Send + Sync + std::fmt::Debug {
    /// Its name in PyTorch.
    const TORCH: &'static str;
    /// The error of the matrix unit's sums beyond `f32`'s, over the sum of the terms' magnitudes.
    const SUM_ERROR: f64 = 0.0;

    /// Uniform between -1 and 1, and then rounded; for an integer, any.
    fn draw(source: &mut fastrand::Rng) -> Self;

    /// Its value, for a reference to compute with.
    fn value(self) -> f64;
}

impl Narrow for i8 {
    const TORCH: &'static str = "int8";

    fn draw(source: &mut fastrand::Rng) -> Self {
        source.i8(..)
    }

    fn value(self) -> f64 {
        self.into()
    }
}

impl Narrow for e4m3 {
    const TORCH: &'static str = "float8_e4m3fn";
    const SUM_ERROR: f64 = 1.0 / 1024.0;

    fn draw(source: &mut fastrand::Rng) -> Self {
        Self::from_f32(f32::random(source))
    }

    fn value(self) -> f64 {
        self.into()
    }
}

macro_rules! halves {
    ($($type:ty),*) => {$(
        impl Narrow for $type {
            const TORCH: &'static str = <Self as Number>::TORCH;

            fn draw(source: &mut fastrand::Rng) -> Self {
                Self::random(source)
            }

            fn value(self) -> f64 {
                self.widen()
            }
        }
    )*};
}

halves!(f16, bf16);

/// Fresh random elements.
pub fn narrow<T: Narrow>(len: usize) -> Result<Vec<T>> {
    let mut elements = filled(len, T::zeroed())?;
    elements.par_chunks_mut(CHUNK).for_each(|chunk| {
        let mut source = fastrand::Rng::new();
        chunk.fill_with(|| T::draw(&mut source));
    });
    Ok(elements)
}

/// Checks that a matrix is finite, and a sample that has each row and each column against the value and the
/// largest error that `expected` gives.
pub fn check_sample<T: Number>(
    found: &[T],
    [m, n]: [usize; 2],
    expected: impl Fn(usize, usize) -> (f64, f64) + Sync,
) -> Result<()> {
    ensure!(found.par_iter().all(|it| it.widen().is_finite()), "an element is not finite");
    (0..m + n).into_par_iter().try_for_each(|sample| {
        let (row, col) = match sample.checked_sub(m) {
            None => (sample, fastrand::usize(..n)),
            Some(col) => (fastrand::usize(..m), col),
        };
        let ((due, error), found) = (expected(row, col), found[row * n + col]);
        ensure!(
            (found.widen() - due).abs() <= error,
            "[{row}, {col}] is {found}, not {due} ± {error}"
        );
        Ok(())
    })
}
