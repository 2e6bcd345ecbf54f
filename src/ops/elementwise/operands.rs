//! The layouts of an elementwise op's views, and the ways of walking them.

use super::patches::{PatchPlan, SECTOR_BYTES};
use crate::ArgName;
use crate::Layout;
use crate::Region;
use crate::divisor;
use crate::ops::axes::{Axes, Axis, PACK_BYTES, packs_covering};
use crate::ops::checks::broadcast_layout;
use crate::ops::inputs::{Layouts, MAX_INPUTS};
use crate::prelude::*;

/// Tiles, in aligned packs.
pub const TILES: Variant = Variant::portable("tiles");
/// Tiles of any size and alignment, which are read from shared memory an element at a time.
pub const ELEMENT_TILES: Variant = Variant::portable("element-tiles");
pub const LINES: Variant = Variant::portable("lines");
/// A thread for each element, which is the fastest for few of them.
pub const FEW: Variant = Variant::portable("few");
pub const VARIANTS: &[Variant] = &[TILES, ELEMENT_TILES, LINES, FEW];

pub const TILE_SIDE: usize = 64;
/// Of a block that moves a tile. With packs of 8 elements or more, or a flat patch, it has half as many.
pub const TILE_THREADS: u32 = 256;
/// With a shorter side, most of a tile's threads would idle.
const MIN_SIDE: usize = 16;
/// With a shorter one, a patch that fits it is faster.
const GOOD_SIDE: usize = 48;
/// With fewer elements, the shorter kernel is faster all the same.
const MANY: usize = 1 << 22;
/// A smaller patch would leave most of its threads idle.
const MIN_PATCH: usize = 256;
/// A line of fewer bytes that is no whole number of packs leaves most of its team idle.
const SHORT_LINE_BYTES: usize = 128;

/// Of `FEW`: its block, and for each multiprocessor the elements up to which it is the fastest.
const FEW_THREADS: u32 = 256;
const FEW_ELEMENTS: usize = 2048;

/// The elements of a line that a thread of the plain CPU takes.
pub const CPU_STRETCH: usize = 1024;

/// The output is operand 0.
pub const OPERANDS: usize = 1 + MAX_INPUTS;

/// The axes in the order of the output's memory, which is not empty.
pub struct Walk {
    line: Axis<OPERANDS>,
    others: Axes<OPERANDS>,
    element_bytes: [usize; OPERANDS],
    pack_len: usize,
    starts_a_pack: [bool; OPERANDS],
}

/// What a kernel needs of a [`Walk`].
pub struct Route {
    pub output: Layout,
    pub inputs: Layouts,
    /// All the tiles or pieces of lines, and how many lie along the output's last two axes.
    pub tasks: [usize; 3],
    pub block: [u32; 2],
    /// Of the last three axes, from the fastest, as divisors.
    pub lens: [[u32; 3]; 3],
    pub patches: PatchPlan,
    pub shared_bytes: usize,
}

impl Walk {
    /// `names` are the inputs' for an error, if they have their own.
    pub fn new(output: Region<'_>, inputs: &dyn OpArgs, names: &[&'static str]) -> Result<Self> {
        let (shape, mut regions) = (output.layout(), [None; OPERANDS]);
        let (mut layouts, mut count) = ([shape; OPERANDS], 1);
        regions[0] = Some(output);
        inputs.visit(ArgName::named("inputs"), &mut |name, input| {
            let name = names.get(count - 1).map_or(name, |own| ArgName::named(own));
            layouts[count] = broadcast_layout(name, &input.layout(), &shape)?;
            regions[count] = Some(input);
            count += 1;
            Ok(())
        })?;
        let strides = std::array::from_fn(|i| if i < count { layouts[i].strides() } else { &[] });
        let axes = Axes::new(shape.shape(), strides).sorted_by(0).merged();
        let sizes = || regions.iter().flatten().map(|region| region.element_size());
        let pack_len = PACK_BYTES / sizes().max().unwrap_or(1);
        let starts_a_pack = regions
            .map(|it| it.is_none_or(|it| it.misalignment() % (pack_len * it.element_size()) == 0));
        let element_bytes = regions.map(|it| it.map_or(0, |region| region.element_size()));
        let (line, others) = axes.split_off_last();
        Ok(Self { line, others, element_bytes, pack_len, starts_a_pack })
    }

    /// Among `others`, the fastest axis of the first input whose fastest is not the output's.
    fn crossing(&self) -> Option<usize> {
        (1..OPERANDS).find_map(|input| {
            let step = |axis: &Axis<OPERANDS>| axis.strides[input].unsigned_abs();
            let moving = self.others.0.iter().enumerate().filter(|(_, axis)| step(axis) != 0);
            let (place, axis) = moving.min_by_key(|(_, axis)| step(axis))?;
            (step(axis) < step(&self.line) && axis.len * self.line.len >= MIN_PATCH)
                .then_some(place)
        })
    }

    fn is_aligned(&self, operand: usize) -> bool {
        let axes = self.others.0.iter().chain([&self.line]);
        let mut steps = axes.map(|axis| axis.strides[operand]).filter(|&stride| stride != 1);
        self.starts_a_pack[operand]
            && steps.all(|it| it.unsigned_abs().is_multiple_of(self.pack_len))
    }

    /// The shared memory for a tile of each input.
    fn tile_bytes(&self) -> usize {
        TILE_SIDE * TILE_SIDE * self.element_bytes[1..].iter().sum::<usize>()
    }

    /// Of a tile's two axes.
    fn shorter_side(&self) -> usize {
        self.crossing().map_or(0, |place| self.others.0[place].len.min(self.line.len))
    }

    /// The place of a patch's rows among `others`, and its plan.
    fn patches(&self) -> Option<(usize, PatchPlan)> {
        let plan = |place: usize| {
            let sector = SECTOR_BYTES / self.element_bytes[0];
            let is_aligned = self.starts_a_pack[0] && self.others.step_in_packs(0, sector);
            (
                place,
                PatchPlan::new(
                    [self.others.0[place], self.line],
                    self.element_bytes,
                    self.others.count() * self.line.len,
                    is_aligned,
                ),
            )
        };
        let is_short = self.line.len * self.element_bytes[0] < SHORT_LINE_BYTES
            && !self.line.len.is_multiple_of(self.pack_len)
            && self.others.0.last().is_some_and(|rows| rows.len * self.line.len >= MIN_PATCH);
        let short = || is_short.then(|| plan(self.others.0.len() - 1)).filter(|(_, it)| it.is_flat);
        self.crossing().map(plan).or_else(short)
    }

    pub fn applies(&self, variant: Variant, device: &DeviceInfo) -> bool {
        match variant {
            FEW => {
                let reach = |operand: usize| {
                    let axes = self.others.0.iter().chain([&self.line]);
                    let steps =
                        axes.map(|it| it.strides[operand].unsigned_abs().saturating_mul(it.len));
                    steps.fold(0, usize::saturating_add)
                };
                self.others.0.len() < 4
                    && self.others.count() * self.line.len < 1 << 31
                    && (0..OPERANDS).all(|operand| reach(operand) < 1 << 31)
            }
            TILES => {
                self.shorter_side() >= MIN_SIDE
                    && self.tile_bytes() <= device.max_shared_bytes
                    && (0..OPERANDS).all(|operand| self.is_aligned(operand))
            }
            // A CPU's threads have their own caches, and its barriers are slow.
            ELEMENT_TILES if device.is_plain_cpu() && self.shorter_side() < MIN_SIDE => false,
            ELEMENT_TILES => {
                self.patches().is_some_and(|(_, it)| it.shared_bytes() <= device.max_shared_bytes)
            }
            _ => true,
        }
    }

    /// Whether they are the first of the variants that applies.
    pub fn takes_patches(&self, device: &DeviceInfo) -> bool {
        !self.applies(TILES, device) && self.applies(ELEMENT_TILES, device)
    }

    pub fn prefers(&self, device: &DeviceInfo) -> Option<Variant> {
        let count = self.others.count() * self.line.len;
        let most = FEW_ELEMENTS * device.multiprocessors as usize;
        // Patches take the longest to start.
        let is_few = count <= most || (count <= 2 * most && self.takes_patches(device));
        if is_few && !device.is_plain_cpu() && self.applies(FEW, device) {
            return Some(FEW);
        }
        ((MIN_SIDE..GOOD_SIDE).contains(&self.shorter_side()) && count >= MANY)
            .then_some(ELEMENT_TILES)
    }

    /// The variant applies.
    pub fn route(self, variant: Variant, device: &DeviceInfo) -> Result<Route> {
        let tiles = match variant {
            TILES => self.crossing().map(|place| (place, PatchPlan::default())),
            ELEMENT_TILES => self.patches(),
            _ => None,
        };
        let patches = tiles.map_or(PatchPlan::default(), |(_, plan)| plan);
        let shared_bytes =
            if variant == TILES { self.tile_bytes() } else { patches.shared_bytes() };
        let (axes, tasks, block) = match tiles {
            Some((place, PatchPlan { rows, cols, halo, is_flat, .. })) => {
                let (axis, mut axes) = self.others.split_off(place);
                let [down, across] = match variant {
                    TILES => [axis, self.line].map(|axis| axis.len.div_ceil(TILE_SIDE)),
                    _ if is_flat => [axis.len.div_ceil(rows as usize), 1],
                    _ => [
                        axis.len.div_ceil(rows as usize),
                        (self.line.len + halo as usize).div_ceil(cols as usize),
                    ],
                };
                let tasks = [axes.count() * down * across, down, across];
                axes.0.extend([axis, self.line]);
                let is_halved = is_flat || self.pack_len >= 8;
                (axes, tasks, [TILE_THREADS >> u32::from(is_halved), 1])
            }
            None if variant == FEW => {
                let mut axes = self.others;
                axes.0.push(self.line);
                let count = axes.count();
                (axes.padded(4), [count, 1, 1], [FEW_THREADS, 1])
            }
            None if device.is_plain_cpu() => {
                let across = self.line.len.div_ceil(CPU_STRETCH);
                let tasks = [self.others.count() * across, 1, across];
                (self.others.after(self.line), tasks, [1, 16])
            }
            None => {
                let is_aligned = self.line.strides[0] != 1 || self.is_aligned(0);
                let packs = packs_covering(self.line.len, self.pack_len, is_aligned);
                // A thread takes two packs, unless a team's would then be less than a cache line.
                let most = packs.div_ceil(2).max(packs.min(8)).next_power_of_two().min(32);
                // Smaller teams leave fewer threads idle at a line's end.
                let fills = |team: &usize| 5 * packs.next_multiple_of(2 * team) <= 6 * packs;
                let team = [most, most.min(16)].into_iter().find(fills).unwrap_or(most.min(8));
                let across = packs.div_ceil(2 * team);
                let tasks = [self.others.count() * across, 1, across];
                (self.others.after(self.line), tasks, [team as u32, (128 / team) as u32])
            }
        };
        let mut inputs = [Layout::line(0); MAX_INPUTS];
        for (index, layout) in inputs.iter_mut().enumerate() {
            *layout = axes.layout(1 + index)?;
        }
        let len = |back: usize| if variant == FEW { divisor(axes.0[3 - back].len) } else { [0; 3] };
        Ok(Route {
            lens: [0, 1, 2].map(len),
            output: axes.layout(0)?,
            inputs: Layouts(inputs),
            tasks,
            block,
            patches,
            shared_bytes,
        })
    }
}
