//! Quantized weights as they come, before they are packed.

use crate::prelude::*;

/// What a packed weight's bits stand for: `tilekit::Codes`, in its order.
#[derive(Debug, Clone, Copy, PartialEq, KernelArgs)]
pub enum WeightCodes {
    U4,
    U8,
    E2m1,
    E4m3,
}

impl WeightCodes {
    pub fn bits(self) -> usize {
        if matches!(self, Self::U4 | Self::E2m1) { 4 } else { 8 }
    }
}

/// Which codes of a matrix share a byte or a word.
#[derive(Debug, Clone, Copy, PartialEq, KernelArgs)]
pub enum Lie {
    Down,
    Across,
    /// Across, with the even columns first.
    Awq,
}

/// A matrix of unsigned codes, in one of `bytes` and `words`.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct CodeSource<'a> {
    bytes: Option<View<'a, u8>>,
    words: Option<View<'a, u32>>,
    bits: u32,
    lie: Lie,
    /// To what is stored, modulo its bits.
    add: u32,
}

impl<'a> CodeSource<'a> {
    fn of_bytes<B: bytemuck::Pod>(view: View<'a, B>, bits: u32, add: u32) -> Self {
        let bytes = Some(view.reinterpret().expect("they are bytes"));
        Self { bytes, words: None, bits, lie: Lie::Down, add }
    }

    fn of_words(view: View<'a, i32>, bits: u32, lie: Lie, add: u32) -> Self {
        Self {
            bytes: None,
            words: Some(view.reinterpret().expect("they are words")),
            bits,
            lie,
            add,
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.bytes.as_ref().map(View::shape).or(self.words.as_ref().map(View::shape)).unwrap_or(&[])
    }

    /// The codes of a byte or a word, down and across.
    pub fn per_unit(&self) -> [usize; 2] {
        let count = if self.bytes.is_some() { 8 } else { 32 } / self.bits as usize;
        if self.lie == Lie::Down { [count, 1] } else { [1, count] }
    }
}

/// A quantized `[k, n]` matrix in any of the usual forms, for [`PackedWeights::new`](super::PackedWeights::new).
///
/// Each `group` values of k share a scale, so the scales are `[k / group, n]`, rounded up. A group is a power
/// of two from 32 up, or has all of k. Weights that are stored as `[n, k]` are passed as `.t()`.
#[derive(Debug, Clone, Copy)]
pub struct Weights<'a, S> {
    pub(super) format: WeightCodes,
    pub(super) codes: CodeSource<'a>,
    pub(super) scales: View<'a, S>,
    pub(super) zeros: Option<CodeSource<'a>>,
    pub(super) group: usize,
    pub(super) g_idx: Option<&'a [i32]>,
}

impl<'a, S: Float> Weights<'a, S> {
    /// Integers from -8 to 7, one in each byte.
    pub fn int4(
        codes: impl Into<View<'a, i8>>,
        scales: impl Into<View<'a, S>>,
        group: usize,
    ) -> Self {
        Self::of(WeightCodes::U4, CodeSource::of_bytes(codes.into(), 8, 8), scales.into(), group)
    }

    /// The same in pairs along k, `[k / 2, n]`, as [`Quantize`](super::Quantize) makes them.
    pub fn int4_pairs(
        codes: impl Into<View<'a, i4x2>>,
        scales: impl Into<View<'a, S>>,
        group: usize,
    ) -> Self {
        Self::of(WeightCodes::U4, CodeSource::of_bytes(codes.into(), 4, 8), scales.into(), group)
    }

    /// Integers of 8 bits.
    pub fn int8(
        codes: impl Into<View<'a, i8>>,
        scales: impl Into<View<'a, S>>,
        group: usize,
    ) -> Self {
        Self::of(WeightCodes::U8, CodeSource::of_bytes(codes.into(), 8, 128), scales.into(), group)
    }

    /// Floats of 8 bits.
    pub fn e4m3(
        codes: impl Into<View<'a, e4m3>>,
        scales: impl Into<View<'a, S>>,
        group: usize,
    ) -> Self {
        Self::of(WeightCodes::E4m3, CodeSource::of_bytes(codes.into(), 8, 0), scales.into(), group)
    }

    /// GPTQ's 4-bit tensors: `qweight` of `[k / 8, n]`, and `qzeros` of `[groups, n / 8]`, which holds each
    /// zero point less 1. A checkpoint with `desc_act` also needs [`g_idx`](Self::g_idx).
    pub fn gptq(
        qweight: impl Into<View<'a, i32>>,
        qzeros: impl Into<View<'a, i32>>,
        scales: impl Into<View<'a, S>>,
        group: usize,
    ) -> Self {
        let codes = CodeSource::of_words(qweight.into(), 4, Lie::Down, 0);
        let zeros = Some(CodeSource::of_words(qzeros.into(), 4, Lie::Across, 1));
        Self { zeros, ..Self::of(WeightCodes::U4, codes, scales.into(), group) }
    }

    /// AWQ's tensors for GEMM: `qweight` of `[k, n / 8]`, and `qzeros` of `[groups, n / 8]`.
    pub fn awq(
        qweight: impl Into<View<'a, i32>>,
        qzeros: impl Into<View<'a, i32>>,
        scales: impl Into<View<'a, S>>,
        group: usize,
    ) -> Self {
        let [codes, zeros] =
            [qweight.into(), qzeros.into()].map(|it| CodeSource::of_words(it, 4, Lie::Awq, 0));
        Self { zeros: Some(zeros), ..Self::of(WeightCodes::U4, codes, scales.into(), group) }
    }

    /// For integers: each group's zero point, in the shape of the scales and the range of the signed
    /// codes. A weight is then `(code - zero) * scale`.
    pub fn zeros(self, zeros: impl Into<View<'a, i8>>) -> Self {
        let offset = 1 << (self.format.bits() - 1);
        Self { zeros: Some(CodeSource::of_bytes(zeros.into(), 8, offset)), ..self }
    }
}

impl<'a> Weights<'a, u8> {
    /// MXFP4: `e2m1` codes in pairs along k, `[k / 2, n]`, the first in the lower half; and for each 32, a scale
    /// as its biased exponent.
    pub fn mxfp4(codes: impl Into<View<'a, u8>>, scales: impl Into<View<'a, u8>>) -> Self {
        Self::of(WeightCodes::E2m1, CodeSource::of_bytes(codes.into(), 4, 0), scales.into(), 32)
    }
}

impl<'a, S> Weights<'a, S> {
    fn of(format: WeightCodes, codes: CodeSource<'a>, scales: View<'a, S>, group: usize) -> Self {
        Self { format, codes, scales, zeros: None, group, g_idx: None }
    }

    /// The group of each value of k, on the host, where those of a group are not neighbours. Each product
    /// then first gathers the columns of its `a`.
    pub fn g_idx(self, groups: &'a [i32]) -> Self {
        Self { g_idx: Some(groups), ..self }
    }
}
