//! The functors of the built-in reductions.

use super::skeleton::ReduceFn;
use crate::prelude::*;

/// `S` is as large as the sum.
#[functor(
    source = "device/ops/reduce/reduce.hpp",
    (T, O, S) = [
        (f32, f32, i32), (f16, f16, i32), (bf16, bf16, i32), (f16, f32, i32), (bf16, f32, i32), (f64, f64, i64),
        (i32, i32, i32), (u32, u32, i32), (u8, u8, i32), (i64, i64, i64), (i32, i64, i64), (u8, i64, i64),
        (i8, i8, i32), (u64, u64, i64), (i8, i64, i64), (bool, i64, i64)
    ]
)]
pub struct Total<T, O, S>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage, S: Element> ReduceFn for Total<T, O, S> {
    type Args<'a> = ();
    type Input = T;
    type Accumulator = S;
    type Output = O;
}

/// `S` is as large as one of its two sums.
#[functor(
    source = "device/ops/reduce/reduce.hpp",
    (T, O, S) = [(f32, f32, i32), (f16, f16, i32), (bf16, bf16, i32), (f16, f32, i32), (bf16, f32, i32), (f64, f64, i64)]
)]
pub struct Average<T, O, S>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage, S: Element> ReduceFn for Average<T, O, S> {
    type Args<'a> = ();
    type Input = T;
    type Accumulator = [S; 2];
    type Output = O;
}

#[functor(
    source = "device/ops/reduce/reduce.hpp",
    (T, O) = [(f32, f32), (f64, f64), (f16, f16), (bf16, bf16), (i32, i32), (u32, u32), (i64, i64), (u8, u8), (i8, i8), (u64, u64)]
)]
pub struct Extreme<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage> ReduceFn for Extreme<T, O> {
    type Args<'a> = bool;
    type Input = T;
    type Accumulator = i64;
    type Output = O;
}

#[functor(source = "device/ops/reduce/reduce.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64], O = [i64])]
pub struct PlaceOfExtreme<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage> ReduceFn for PlaceOfExtreme<T, O> {
    type Args<'a> = bool;
    type Input = T;
    type Accumulator = [i64; 2];
    type Output = O;

    const USES_INDEX: bool = true;
}

#[functor(
    source = "device/ops/reduce/statistics.hpp",
    (T, O) = [(f32, f32), (f64, f64), (f16, f16), (bf16, bf16), (i32, i32), (u32, u32), (i64, i64), (u8, u8), (i8, i8), (u64, u64)]
)]
pub struct Multiplied<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage> ReduceFn for Multiplied<T, O> {
    type Args<'a> = ();
    type Input = T;
    type Accumulator = i64;
    type Output = O;
}

/// The L2 norm if its argument holds, else the L1 norm.
#[functor(
    source = "device/ops/reduce/statistics.hpp",
    (T, O, S) = [(f32, f32, i32), (f16, f16, i32), (bf16, bf16, i32), (f64, f64, i64)]
)]
pub struct Length<T, O, S>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage, S: Element> ReduceFn for Length<T, O, S> {
    type Args<'a> = bool;
    type Input = T;
    type Accumulator = [S; 3];
    type Output = O;
}

#[functor(
    source = "device/ops/reduce/statistics.hpp",
    (T, O, S) = [(f32, f32, i32), (f16, f16, i32), (bf16, bf16, i32), (f64, f64, i64)]
)]
pub struct LogOfTotal<T, O, S>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage, S: Element> ReduceFn for LogOfTotal<T, O, S> {
    type Args<'a> = ();
    type Input = T;
    type Accumulator = [S; 2];
    type Output = O;
}

/// The variance, with a correction.
#[functor(
    source = "device/ops/reduce/statistics.hpp",
    (T, O, S) = [(f32, f32, i32), (f16, f16, i32), (bf16, bf16, i32), (f64, f64, i64)]
)]
pub struct Spread<T, O, S>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage, S: Element> ReduceFn for Spread<T, O, S> {
    type Args<'a> = usize;
    type Input = T;
    type Accumulator = [S; 5];
    type Output = O;
}

/// All if its argument holds, else any.
#[functor(
    source = "device/ops/reduce/statistics.hpp",
    (T, O) = [(bool, bool)]
)]
pub struct Quantifier<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage, O: Storage> ReduceFn for Quantifier<T, O> {
    type Args<'a> = bool;
    type Input = T;
    type Accumulator = i32;
    type Output = O;
}
