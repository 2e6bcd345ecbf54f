//! The kernels that quantize and dequantize at any grain and any strides.

use super::code::CodeType;
use super::grain::{Grain, as_matrix};
use crate::ops::axes::Axes;
use crate::prelude::*;

/// The columns of a thread.
const STRIP_COLS: usize = 8;
const THREADS: usize = 256;
/// The most lanes that join their maxima: those of the narrowest wave.
const MAX_LANES: usize = 32;
/// The rows that a thread takes, which pay for its start.
const TURNS: usize = 8;
/// For each multiprocessor.
const ENOUGH_BLOCKS: usize = 8;
/// Of the rows into which a whole tensor is cut.
const FLAT_COLS: usize = THREADS * STRIP_COLS;

/// See `Strip` in device/ops/quant/blocks.hpp.
#[derive(Clone, Copy, KernelArgs)]
struct StripPlan {
    rows: usize,
    cols: usize,
    grain: [usize; 2],
    across: usize,
    turns: u32,
    /// The neighbouring threads that share a scale; 0 if a thread's columns do not.
    lanes: u32,
    width: u32,
}

impl StripPlan {
    /// With `is_long`, blocks are as few as fill the device, so that few maxima meet in memory.
    fn new(shape: &[usize], grain: Grain, is_long: bool, device: &DeviceInfo) -> Result<Self> {
        let matrix @ [rows, cols] = as_matrix("x", shape)?;
        let (grain, strips) = (grain.block(matrix), cols.div_ceil(STRIP_COLS));
        let width = strips.next_power_of_two().min(THREADS);
        let (across, bands) = (strips.div_ceil(width), rows.div_ceil(THREADS / width));
        let most = if is_long && grain[0] == rows { 1 << 20 } else { TURNS };
        let turns = bands * across / (ENOUGH_BLOCKS * device.multiprocessors as usize);
        let lanes = match grain[1] {
            len if len == cols => width,
            len => (1 << len.trailing_zeros()) / STRIP_COLS,
        };
        let [turns, lanes, width] =
            [turns.clamp(1, most.min(bands)), lanes.min(MAX_LANES), width].map(|it| it as u32);
        Ok(Self { rows, cols, grain, across, turns, lanes, width })
    }

    /// Whether the lanes that share a scale hold all of its elements.
    fn holds_blocks(&self) -> bool {
        let reach = self.lanes as usize * STRIP_COLS;
        self.grain[0] == 1 && (self.grain[1] == reach || self.cols <= reach)
    }

    fn block(&self) -> Dim3 {
        Dim3::xy(self.width, THREADS as u32 / self.width)
    }

    fn grid(&self) -> Result<Dim3> {
        let bands = self.rows.div_ceil((self.block().y * self.turns) as usize);
        Dim3::x(1).grid_covering(bands * self.across)
    }
}

/// The row's axis, and then the others.
fn rows_first(layout: &crate::Layout) -> Axes<1> {
    let (line, others) = Axes::new(layout.shape(), [layout.strides()]).split_off_last();
    others.merged().after(line)
}

/// Checked operands, whose scales are a matrix.
pub struct Quantizing<'a, T> {
    pub code: CodeType,
    pub grain: Grain,
    pub x: View<'a, T>,
    pub smooth: Option<Slice<'a, T>>,
}

impl<'a, T: Float> Quantizing<'a, T> {
    /// For a pass that has yet to be given its outputs. `x` is not empty.
    fn args(&self, is_long: bool, stream: &Stream) -> Result<QuantizeStripsArgs<'a, T>> {
        Ok(QuantizeStripsArgs {
            plan: StripPlan::new(self.x.shape(), self.grain, is_long, stream.device().info())?,
            code: self.code,
            x: rows_first(self.x.layout()).view(0, self.x)?,
            smooth: self.smooth,
            q: None,
            given: None,
            found: None,
            peaks: None,
        })
    }

    pub fn with_given(
        &self,
        stream: &Stream,
        scales: View<'_, f32>,
        q: ViewMut<'_, u8>,
    ) -> Result<()> {
        if self.x.is_empty() {
            return Ok(());
        }
        let q = Some(rows_first(q.layout()).view_mut(0, q)?);
        let args = QuantizeStripsArgs { q, given: Some(scales), ..self.args(false, stream)? };
        QuantizeStrips::launch(stream, args)
    }

    pub fn with_found(
        &self,
        stream: &Stream,
        mut scales: ViewMut<'_, f32>,
        q: ViewMut<'_, u8>,
    ) -> Result<()> {
        let one_pass = (!self.x.is_empty()).then(|| self.args(false, stream)).transpose()?;
        if let Some(args) = one_pass.filter(|it| it.plan.holds_blocks()) {
            let q = Some(rows_first(q.layout()).view_mut(0, q)?);
            let args = QuantizeStripsArgs { q, found: Some(scales), ..args };
            return QuantizeStrips::launch(stream, args);
        }
        let mut peaks = stream.zeros(scales.len())?;
        for x in self.pieces()?.into_iter().flatten().filter(|x| !x.is_empty()) {
            let peaks = Some(peaks.view_mut(scales.shape())?);
            let args = QuantizeStripsArgs { peaks, ..Self { x, ..*self }.args(true, stream)? };
            QuantizeStrips::launch(stream, args)?;
        }
        let args = ScalesOfPeaksArgs {
            code: self.code,
            peaks: peaks.as_slice(),
            scales: scales.reborrow(),
        };
        ScalesOfPeaks::launch(stream, args)?;
        self.with_given(stream, scales.as_view(), q)
    }

    /// Where only the greatest of all elements is sought, rows that suit the kernel and the rest.
    fn pieces(&self) -> Result<[Option<View<'a, T>>; 2]> {
        let is_free = self.grain == Grain::Tensor && self.smooth.is_none();
        let Some(all) = self.x.to_slice().filter(|_| is_free) else {
            return Ok([Some(self.x), None]);
        };
        let rows = all.len() / FLAT_COLS;
        let (whole, rest) = (all.slice(..rows * FLAT_COLS)?, all.slice(rows * FLAT_COLS..)?);
        Ok([Some(whole.view([rows, FLAT_COLS])?), Some(rest.into())])
    }
}

/// The operands have been checked, and the scales are a matrix.
pub fn dequantize<T: Float>(
    stream: &Stream,
    (code, q): (CodeType, View<'_, u8>),
    (grain, scales): (Grain, View<'_, f32>),
    y: ViewMut<'_, T>,
) -> Result<()> {
    if y.is_empty() {
        return Ok(());
    }
    let plan = StripPlan::new(y.shape(), grain, false, stream.device().info())?;
    let (q, y) = (rows_first(q.layout()).view(0, q)?, rows_first(y.layout()).view_mut(0, y)?);
    DequantizeStrips::launch(stream, DequantizeStripsArgs { plan, code, q, scales, y })
}

/// It has `q` and one of `given` and `found`, or else `peaks` alone.
#[derive(KernelArgs)]
struct QuantizeStripsArgs<'a, T: Element> {
    plan: StripPlan,
    code: CodeType,
    x: View<'a, T>,
    smooth: Option<Slice<'a, T>>,
    q: Option<ViewMut<'a, u8>>,
    given: Option<View<'a, f32>>,
    found: Option<ViewMut<'a, f32>>,
    peaks: Option<ViewMut<'a, u32>>,
}

#[kernel(
    source = "device/ops/quant/blocks.hpp",
    constants = [STRIP_COLS],
    T = [f32, f16, bf16],
    max_threads = 256
)]
struct QuantizeStrips<T>;

// SAFETY: only `Quantizing` makes the arguments, from views of the plan's shape and scales of its grain.
// A thread writes its own codes, one lane writes each scale, and the maxima are atomic.
unsafe impl<T: Element> TiledKernel for QuantizeStrips<T> {
    type Args<'a> = QuantizeStripsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        args.plan.block()
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        args.plan.grid()
    }
}

#[derive(KernelArgs)]
struct ScalesOfPeaksArgs<'a> {
    code: CodeType,
    peaks: Slice<'a, u32>,
    scales: ViewMut<'a, f32>,
}

#[kernel(source = "device/ops/quant/blocks.hpp", max_threads = 256)]
struct ScalesOfPeaks;

// SAFETY: only `with_found` makes the arguments: a matrix, and a peak for each of its elements.
unsafe impl TiledKernel for ScalesOfPeaks {
    type Args<'a> = ScalesOfPeaksArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(device.grid_capped(args.peaks.len().div_ceil(block.x as usize), block))
    }
}

#[derive(KernelArgs)]
struct DequantizeStripsArgs<'a, T: Element> {
    plan: StripPlan,
    code: CodeType,
    q: View<'a, u8>,
    scales: View<'a, f32>,
    y: ViewMut<'a, T>,
}

#[kernel(source = "device/ops/quant/blocks.hpp", T = [f32, f16, bf16], max_threads = 256)]
struct DequantizeStrips<T>;

// SAFETY: only `dequantize` makes the arguments, from views of the plan's shape and scales of its grain,
// and each thread writes its own elements.
unsafe impl<T: Element> TiledKernel for DequantizeStrips<T> {
    type Args<'a> = DequantizeStripsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        args.plan.block()
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        args.plan.grid()
    }
}
