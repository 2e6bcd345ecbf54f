//! The memory that one launch may touch, and the names of its parts.

use std::ops::Range;

use super::ffi::{Axis, Region, Space};
use super::symbols::{Symbols, Variable};
use crate::backend::{KernelCall, Operand};
use crate::layout::MAX_RANK;

/// An address further than this from a small argument is not taken for an overrun of it.
const NEAR_BYTES: usize = 1 << 20;

pub struct Map<'a> {
    /// Those that may be written come first.
    pub global: Vec<Region>,
    /// By address.
    pub block: Vec<Region>,
    named: Vec<(Range<usize>, Named<'a>)>,
}

#[derive(Clone, Copy)]
enum Named<'a> {
    Operand(&'a Operand),
    Static(&'a str),
    Dynamic,
}

impl<'a> Map<'a> {
    /// # Safety
    /// The image is still loaded.
    pub unsafe fn new(call: &KernelCall<'a>, symbols: &'a Symbols, arrivals: *mut u64) -> Self {
        let mut map = Self { global: Vec::new(), block: Vec::new(), named: Vec::new() };
        for operand in call.operands {
            let region = region_of(operand);
            map.named.push((region.begin..region.end, Named::Operand(operand)));
            map.global.extend((region.begin != region.end).then_some(region));
        }
        map.global.extend(symbols.data.iter().map(|(range, space)| solid(range.clone(), *space)));
        let barrier = arrivals as usize..arrivals as usize + size_of::<u64>();
        map.global.extend((!arrivals.is_null()).then(|| solid(barrier, Space::Output)));
        map.global.sort_by_key(|region| region.space);
        // SAFETY: the caller's promise.
        for (mut range, variable) in unsafe { symbols.thread_locals() } {
            let named = match variable {
                Variable::BuiltIn => None,
                Variable::Static(name) => Some(Named::Static(name)),
                Variable::Dynamic => {
                    range.end = range.start + call.plan.dynamic_shared_bytes;
                    Some(Named::Dynamic)
                }
            };
            map.block.push(solid(range.clone(), named.map_or(Space::BuiltIn, |_| Space::Shared)));
            map.named.extend(named.map(|named| (range, named)));
        }
        map
    }

    /// What lies at an address, or would if its neighbour were larger: `` `y[1000]` ``.
    pub fn element(&self, address: usize) -> String {
        let offset = |range: &Range<usize>| address.wrapping_sub(range.start) as isize;
        match self.nearest(address) {
            Some((_, Named::Operand(operand))) => element_of(operand, address),
            Some((range, Named::Static(name))) => {
                format!("byte {} of the shared `{name}`", offset(range))
            }
            Some((range, Named::Dynamic)) => {
                format!("byte {} of the dynamic shared memory", offset(range))
            }
            None if self.in_image(address) => "a `__device__` or constant variable".into(),
            None => format!("the address {address:#x}"),
        }
    }

    /// Why an address that is in no region is outside the nearest.
    pub fn bounds(&self, address: usize) -> String {
        match self.nearest(address) {
            None => "outside its arguments and its shared memory".into(),
            Some((range, _)) if address < range.start => "before its start".into(),
            Some((_, Named::Operand(Operand { layout, .. }))) => match layout.strides() {
                [1] => format!("past its {layout} elements"),
                _ if layout.is_packed() => format!("outside its shape, {layout}"),
                strides => format!("outside its shape, {layout} with the strides {strides:?}"),
            },
            Some((range, _)) => format!("past its {} bytes", range.len()),
        }
    }

    fn in_image(&self, address: usize) -> bool {
        self.global.iter().any(|region| (region.begin..region.end).contains(&address))
    }

    fn nearest(&self, address: usize) -> Option<&(Range<usize>, Named<'a>)> {
        let distance = |(range, named): &&(Range<usize>, Named<'_>)| match named {
            // Views may interleave.
            Named::Operand(operand) if range.contains(&address) => {
                usize::from(!index_of(operand, address).is_some_and(|at| is_inside(operand, &at)))
            }
            _ if range.contains(&address) => 0,
            // Running past an end is far more common than starting too early.
            _ if address < range.start => (range.start - address).saturating_mul(8),
            _ => (address - range.end).saturating_add(1),
        };
        let nearest = self.named.iter().min_by_key(distance)?;
        let is_near = distance(&nearest) <= NEAR_BYTES.max(nearest.0.len());
        (nearest.0.contains(&address) || is_near && !self.in_image(address)).then_some(nearest)
    }
}

fn solid(range: Range<usize>, space: Space) -> Region {
    let axes = [Axis::default(); MAX_RANK];
    Region { begin: range.start, end: range.end, space, rank: 0, run: range.len(), axes }
}

/// The axes that lead to other elements, as their place, length and stride, the longest step first.
fn stepping_axes(operand: &Operand) -> Vec<(usize, usize, isize)> {
    let axes = operand.layout.axes().enumerate().map(|(axis, (len, stride))| (axis, len, stride));
    let mut axes: Vec<_> = axes.filter(|&(_, len, stride)| len > 1 && stride != 0).collect();
    axes.sort_by_key(|&(_, _, stride)| std::cmp::Reverse(stride.unsigned_abs()));
    axes
}

fn region_of(operand: &Operand) -> Region {
    let (span, size) = (operand.layout.span(), operand.element_size);
    let at = |offset: isize| operand.address.wrapping_add_signed(offset * size as isize);
    let space = if operand.writable { Space::Output } else { Space::Input };
    let mut region = Region { run: size, ..solid(at(span.start)..at(span.end), space) };
    let mut axes = stepping_axes(operand);
    while let Some((_, len, stride)) =
        axes.pop_if(|axis| axis.2.unsigned_abs() * size <= region.run)
    {
        region.run += (len - 1) * stride.unsigned_abs() * size;
    }
    region.rank = axes.len() as u32;
    for (axis, (_, count, stride)) in region.axes.iter_mut().zip(axes) {
        *axis = Axis { count, step: stride.unsigned_abs() * size };
    }
    region
}

/// Counted in elements from the one at index zero.
fn offset_of(operand: &Operand, address: usize) -> isize {
    (address.wrapping_sub(operand.address) as isize)
        .div_euclid(operand.element_size.max(1) as isize)
}

/// An index that leads to the address, inside the shape or not.
fn index_of(operand: &Operand, address: usize) -> Option<Vec<isize>> {
    if operand.layout.strides() == [1] {
        return Some(vec![offset_of(operand, address)]);
    }
    let mut index = vec![0; operand.layout.shape().len()];
    let mut left = offset_of(operand, address) - operand.layout.span().start;
    for (axis, len, stride) in stepping_axes(operand) {
        let steps = left / stride.abs();
        left %= stride.abs();
        index[axis] = if stride < 0 { len as isize - 1 - steps } else { steps };
    }
    (left == 0).then_some(index)
}

fn is_inside(operand: &Operand, index: &[isize]) -> bool {
    index.iter().zip(operand.layout.shape()).all(|(&at, &len)| (0..len as isize).contains(&at))
}

fn element_of(operand: &Operand, address: usize) -> String {
    let name = operand.name;
    match index_of(operand, address) {
        Some(index) => format!("`{name}{index:?}`"),
        None => format!("`{name}.data()[{}]`", offset_of(operand, address)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::ArgName;
    use crate::layout::Layout;

    fn view(shape: &[usize], strides: &[isize]) -> Operand {
        let (name, layout) = (ArgName { field: "x", index: None }, Layout::strided(shape, strides));
        Operand { name, address: 4000, element_size: 4, layout: layout.unwrap(), writable: false }
    }

    #[test]
    fn axes_without_gaps_become_one_run() {
        let transposed = region_of(&view(&[5, 1, 3], &[1, 0, 5]));
        assert_eq!((transposed.rank, transposed.run, transposed.end), (0, 60, 4060));
        let upside_down = region_of(&view(&[3, 5], &[-8, 1]));
        assert_eq!((upside_down.begin, upside_down.end, upside_down.run), (3936, 4020, 20));
        assert_eq!(upside_down.axes[0], Axis { count: 3, step: 32 });
    }

    #[test]
    fn an_address_is_named_by_its_index() {
        assert_eq!(element_of(&view(&[3, 5], &[8, 1]), 4000 + 4 * 13), "`x[1, 5]`");
        assert_eq!(element_of(&view(&[3, 5], &[-8, 1]), 4000 - 4 * 14), "`x[2, 2]`");
        assert_eq!(element_of(&view(&[3], &[2]), 4004), "`x.data()[1]`");
        assert_eq!(element_of(&view(&[3], &[1]), 3999), "`x[-1]`");
    }
}
