//! The layouts of an elementwise op's views, and the ways of walking them.

use crate::ArgName;
use crate::Layout;
use crate::Region;
use crate::ops::axes::{Axes, Axis, PACK_BYTES, packs_covering};
use crate::ops::inputs::{Layouts, MAX_INPUTS};
use crate::prelude::*;

/// Tiles, in aligned packs.
pub const TILES: Variant = Variant::portable("tiles");
/// Tiles, an element at a time.
pub const ELEMENT_TILES: Variant = Variant::portable("element-tiles");
pub const LINES: Variant = Variant::portable("lines");
pub const VARIANTS: &[Variant] = &[TILES, ELEMENT_TILES, LINES];

pub const TILE_SIDE: usize = 64;
/// Of a block that moves a tile. With packs of 8 elements or more, it has half as many.
pub const TILE_THREADS: u32 = 256;
/// With a shorter side, most of a tile's threads would idle.
const MIN_SIDE: usize = 16;

/// The output is operand 0.
const OPERANDS: usize = 1 + MAX_INPUTS;

/// The axes in the order of the output's memory, which is not empty.
pub struct Walk {
    line: Axis<OPERANDS>,
    others: Axes<OPERANDS>,
    pack_len: usize,
    starts_a_pack: [bool; OPERANDS],
    /// The shared memory for a tile of each input.
    pub tile_bytes: usize,
}

/// What a kernel needs of a [`Walk`].
pub struct Route {
    pub output: Layout,
    pub inputs: Layouts,
    /// All the tiles or pieces of lines, and how many lie along the output's last two axes.
    pub tasks: [usize; 3],
    pub block: [u32; 2],
}

impl Walk {
    /// `names` are the inputs' for an error, if they have their own.
    pub fn new(output: Region<'_>, inputs: &impl OpArgs, names: &[&str]) -> Result<Self> {
        let (shape, mut regions) = (output.layout(), [None; OPERANDS]);
        let (mut layouts, mut count) = ([shape; OPERANDS], 1);
        regions[0] = Some(output);
        inputs.visit(ArgName::named("inputs"), &mut |name, input| {
            layouts[count] = input.layout().broadcast(shape.shape()).map_err(|_| {
                let name = names.get(count - 1).map_or(name.to_string(), |own| (*own).into());
                let problem = format!(
                    "is {}, which does not broadcast to the output's {shape}",
                    input.layout()
                );
                Error::invalid_argument(name, problem)
            })?;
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
        let tile_bytes = TILE_SIDE * TILE_SIDE * sizes().skip(1).sum::<usize>();
        let (line, others) = axes.split_off_last();
        Ok(Self { line, others, pack_len, starts_a_pack, tile_bytes })
    }

    /// Among `others`, the fastest axis of the first input whose fastest is not the output's.
    fn crossing(&self) -> Option<usize> {
        (1..OPERANDS).find_map(|input| {
            let step = |axis: &Axis<OPERANDS>| axis.strides[input].unsigned_abs();
            let moving = self.others.0.iter().enumerate().filter(|(_, axis)| step(axis) != 0);
            let (place, axis) = moving.min_by_key(|(_, axis)| step(axis))?;
            (step(axis) < step(&self.line) && axis.len.min(self.line.len) >= MIN_SIDE)
                .then_some(place)
        })
    }

    fn is_aligned(&self, operand: usize) -> bool {
        let axes = self.others.0.iter().chain([&self.line]);
        let mut steps = axes.map(|axis| axis.strides[operand]).filter(|&stride| stride != 1);
        self.starts_a_pack[operand]
            && steps.all(|it| it.unsigned_abs().is_multiple_of(self.pack_len))
    }

    pub fn applies(&self, variant: Variant, device: &DeviceInfo) -> bool {
        let tiles = self.crossing().is_some() && self.tile_bytes <= device.max_shared_bytes;
        match variant {
            TILES => tiles && (0..OPERANDS).all(|operand| self.is_aligned(operand)),
            ELEMENT_TILES => tiles,
            _ => true,
        }
    }

    pub fn route(self, variant: Variant) -> Result<Route> {
        let (axes, tasks, block) =
            match self.crossing().filter(|_| [TILES, ELEMENT_TILES].contains(&variant)) {
                Some(place) => {
                    let (rows, mut axes) = self.others.split_off(place);
                    let [down, across] = [rows, self.line].map(|axis| axis.len.div_ceil(TILE_SIDE));
                    let tasks = [axes.count() * down * across, down, across];
                    axes.0.extend([rows, self.line]);
                    let is_halved = variant == TILES && self.pack_len >= 8;
                    (axes, tasks, [TILE_THREADS >> u32::from(is_halved), 1])
                }
                None => {
                    let is_aligned = self.line.strides[0] != 1 || self.is_aligned(0);
                    let packs = packs_covering(self.line.len, self.pack_len, is_aligned);
                    // A thread takes two packs, unless a team's would then be less than a cache line.
                    let team = packs.div_ceil(2).max(packs.min(8)).next_power_of_two().min(32);
                    let across = packs.div_ceil(2 * team);
                    let tasks = [self.others.count() * across, 1, across];
                    (self.others.after(self.line), tasks, [team as u32, (128 / team) as u32])
                }
            };
        let mut inputs = [Layout::line(0); MAX_INPUTS];
        for (index, layout) in inputs.iter_mut().enumerate() {
            *layout = axes.layout(1 + index)?;
        }
        Ok(Route { output: axes.layout(0)?, inputs: Layouts(inputs), tasks, block })
    }
}
