//! One drawn case: its operands, and its launches on every device.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use proptest::test_runner::TestCaseError;

use super::Item;
use super::coverage::Coverage;
use super::operand::{Guarded, Operand};
use super::recipe::Recipe;
use super::{Array, Expected, Input, Memory, Output, Placement, Reference, Values};
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::kernel::{Geometry, Launch, LaunchPolicy, TiledKernel, Variant};
use crate::runtime::{Device, Stream};

/// How a case went. `?` turns any error into a failure, and proptest's `prop_assert!` and
/// `prop_assume!` work.
pub type Outcome = Result<(), TestCaseError>;

/// What the cases of one property share.
pub(super) struct Rig {
    pub streams: Vec<Stream>,
    pub coverage: RefCell<Coverage>,
    /// A GPU has crashed, so no further case can tell anything.
    pub faulted: Cell<bool>,
}

/// The variant to launch. With the first, all that apply are listed.
enum Which<'a> {
    First(&'a mut Vec<Variant>),
    Forced(Variant),
}

/// One case of a [`Property`](super::Property). Declare its operands, then launch.
///
/// Each launch gets fresh copies of all the operands. After it, every output must match its
/// reference, and the inputs, the guards around each operand and the gaps within it must be unchanged.
pub struct Case<'a> {
    rig: &'a Rig,
    recipes: &'a [Recipe],
    drawn: usize,
    operands: Vec<Rc<dyn Operand>>,
}

impl<'a> Case<'a> {
    pub(super) fn new(rig: &'a Rig, recipes: &'a [Recipe]) -> Self {
        Self { rig, recipes, drawn: 0, operands: Vec::new() }
    }

    fn next_recipe(&mut self) -> Recipe {
        let recipe = self.recipes[self.drawn % self.recipes.len()];
        self.drawn += 1;
        Recipe { seed: recipe.seed.wrapping_add(self.drawn as u64), ..recipe }
    }

    fn add<T: Item>(&mut self, operand: Guarded<T>) -> (usize, Rc<Guarded<T>>) {
        let operand = Rc::new(operand);
        self.operands.push(operand.clone());
        (self.operands.len() - 1, operand)
    }

    /// An operand that the op reads. Its guards and gaps hold NaN, so a stray read spoils the result.
    #[track_caller]
    pub fn input<T: Item>(
        &mut self,
        name: &str,
        placement: Placement,
        values: Values<T>,
    ) -> Input<T> {
        let mut recipe = self.next_recipe();
        recipe.broadcast &= !values.are_given();
        let drawn = values.draw(placement.shape.iter().product(), recipe);
        let placed = placement.resolve(recipe);
        let (number, operand) =
            self.add(Guarded::new(name, self.operands.len(), placed, Some(&drawn), None));
        let values = array_of(&operand.placed.shape, operand.elements());
        Input { number, operand, values }
    }

    /// An operand that the op writes. It starts as poison, and `reference` gives each element from
    /// its index.
    pub fn output<T: Item>(
        &mut self,
        name: &str,
        placement: Placement,
        mut reference: impl Reference<T>,
    ) -> Output<T> {
        self.written(name, placement, None, &mut |at| reference(at).into())
    }

    /// An operand that the op reads and writes. It starts as `initial`, which
    /// [`array`](Self::array) can draw.
    #[track_caller]
    pub fn in_place<T: Item>(
        &mut self,
        name: &str,
        placement: Placement,
        initial: &Array<T>,
        mut reference: impl Reference<T>,
    ) -> Output<T> {
        assert_eq!(initial.shape(), placement.shape, "`{name}` and its initial values differ");
        self.written(name, placement, Some(initial.as_slice()), &mut |at| reference(at).into())
    }

    /// Values that stay on the host.
    #[track_caller]
    pub fn array<T: Item>(&mut self, shape: impl AsRef<[usize]>, values: Values<T>) -> Array<T> {
        let drawn = values.draw(shape.as_ref().iter().product(), self.next_recipe());
        array_of(shape.as_ref(), drawn.into_iter())
    }

    fn written<T: Item>(
        &mut self,
        name: &str,
        placement: Placement,
        initial: Option<&[T]>,
        reference: &mut dyn FnMut(&[usize]) -> Expected<T>,
    ) -> Output<T> {
        let placed = placement.resolve(Recipe { broadcast: false, ..self.next_recipe() });
        let expected = Array::from_fn(&placed.shape, reference).as_slice().to_vec();
        let (number, operand) =
            self.add(Guarded::new(name, self.operands.len(), placed, initial, Some(expected)));
        Output { number, operand }
    }

    /// On each device, launches each variant of the op that takes these arguments.
    pub fn launch<L: Launch>(
        &self,
        arguments: impl for<'m> Fn(&Memory<'m>) -> L::Arguments<'m>,
    ) -> Outcome {
        self.launch_each(&L::op_name(), L::VARIANTS, &|stream, memory, which| {
            let args = arguments(memory);
            match which {
                Which::First(usable) => {
                    *usable = L::variants(stream.device(), &args)?;
                    // A plain launch takes the first, or says why there is none.
                    L::launch(stream, args)
                }
                Which::Forced(variant) => L::launch_variant(stream, args, variant),
            }
        })
    }

    fn launch_each(
        &self,
        op: &str,
        variants: &[Variant],
        launch: &dyn Fn(&Stream, &Memory<'_>, Which<'_>) -> Result<()>,
    ) -> Outcome {
        let does_work = self.operands.iter().any(|operand| operand.has_output_elements());
        for stream in &self.rig.streams {
            let device = stream.device();
            let mut usable = Vec::new();
            self.attempt(stream, op, &mut |memory, what| {
                let launched = launch(stream, memory, Which::First(&mut usable));
                if let ([first, ..], [_, _, ..]) = (&usable[..], variants) {
                    *what += &format!(" as `{first}`");
                }
                launched
            })?;
            for &variant in usable.iter().skip(1) {
                self.attempt(stream, &format!("{op} as `{variant}`"), &mut |memory, _| {
                    launch(stream, memory, Which::Forced(variant))
                })?;
            }
            for variant in variants {
                let exercised = does_work && usable.contains(variant);
                self.rig.coverage.borrow_mut().note(op, *variant, device, exercised);
            }
        }
        Ok(())
    }

    /// On each device, launches those of the op's [`configurations`](Launch::configurations) that
    /// are `wanted`.
    pub fn launch_configurations<L: Launch>(
        &self,
        mut wanted: impl FnMut(Variant) -> bool,
        arguments: impl for<'m> Fn(&Memory<'m>) -> L::Arguments<'m>,
    ) -> Outcome {
        for stream in &self.rig.streams {
            let uploads = self.operands.iter().map(|operand| operand.upload(stream));
            let mut buffers = uploads.collect::<Result<Vec<_>>>()?;
            let all = L::configurations(stream.device(), &arguments(&Memory::new(&mut buffers)))?;
            for variant in all.into_iter().filter(|&variant| wanted(variant)) {
                self.attempt(
                    stream,
                    &format!("{} as `{variant}`", L::op_name()),
                    &mut |memory, _| L::launch_variant(stream, arguments(memory), variant),
                )?;
            }
        }
        Ok(())
    }

    /// As [`launch`](Self::launch), and again at a drawn block and grid of those that the kernel's
    /// [`BLOCKS`](TiledKernel::BLOCKS) and [`GRIDS`](TiledKernel::GRIDS) allow.
    pub fn launch_at_any_geometry<K: TiledKernel>(
        &self,
        arguments: impl for<'m> Fn(&Memory<'m>) -> K::Args<'m>,
    ) -> Outcome {
        self.launch::<K>(&arguments)?;
        for stream in &self.rig.streams {
            self.attempt(stream, &K::op_name(), &mut |memory, what| {
                let args = arguments(memory);
                let geometry = draw_geometry::<K>(stream.device(), &args, self.recipes[0].seed)?;
                *what += &format!(" at {}", K::plan(stream.device(), &args, geometry)?);
                K::launch_with(stream, args, geometry)
            })?;
        }
        Ok(())
    }

    /// On each device, runs any work on the operands, such as a copy or several ops in a row.
    pub fn submit(&self, work: impl Fn(&Stream, &Memory<'_>) -> Result<()>) -> Outcome {
        self.rig.streams.iter().try_for_each(|stream| {
            self.attempt(stream, "the work", &mut |memory, _| work(stream, memory))
        })
    }

    /// `work` may add to `what`, which a report starts with.
    fn attempt(
        &self,
        stream: &Stream,
        what: &str,
        work: &mut dyn FnMut(&Memory<'_>, &mut String) -> Result<()>,
    ) -> Outcome {
        let mut what = what.to_owned();
        let mut first_fault = || {
            let uploads = self.operands.iter().map(|operand| operand.upload(stream));
            let mut buffers = uploads.collect::<Result<Vec<_>>>()?;
            work(&Memory::new(&mut buffers), &mut what)?;
            stream.synchronize()?;
            let mut checks = self.operands.iter().zip(&buffers);
            checks.find_map(|(it, buffer)| it.fault(stream, &**buffer).transpose()).transpose()
        };
        let fault = first_fault().unwrap_or_else(|error| {
            if matches!(error, Error::Fault { .. } | Error::Poisoned { .. }) {
                self.rig.faulted.set(true);
            }
            Some(error.to_string())
        });
        let Some(fault) = fault else {
            self.rig.coverage.borrow_mut().compared |=
                self.operands.iter().any(|operand| operand.has_output_elements());
            return Ok(());
        };
        let mut report = format!("{what} failed on {}: {fault}", stream.device().info().id);
        report.extend(self.operands.iter().map(|operand| format!("\n  {}", operand.describe())));
        Err(TestCaseError::fail(report))
    }
}

fn array_of<T>(shape: &[usize], mut elements: impl Iterator<Item = T>) -> Array<T> {
    Array::from_fn(shape, |_| elements.next().expect("there is one for each index"))
}

/// The first of some awkward blocks, in a drawn order, that the kernel allows; then likewise a grid.
fn draw_geometry<K: TiledKernel>(
    device: &Device,
    args: &K::Args<'_>,
    seed: u64,
) -> Result<Geometry> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let allowed = |geometry: &Geometry| K::plan(device, args, *geometry).is_ok();
    let lines = [1, 7, 32, 33, 64, 96, 128, 192, 256, 512, 1024].map(Dim3::x);
    let boxes = [Dim3::xy(1, 5), Dim3::xy(8, 8), Dim3::xy(32, 3), Dim3::xyz(5, 3, 2)];
    let mut blocks = [&lines[..], &boxes].concat();
    rng.shuffle(&mut blocks);
    let with_block = |block| Geometry::new().block(block);
    let geometry = blocks.into_iter().map(with_block).find(allowed).unwrap_or_default();
    let own = K::plan(device, args, geometry)?.grid;
    let mut widths = [1, 3, own.x, own.x.saturating_add(2)];
    rng.shuffle(&mut widths);
    let with_width = |x| geometry.grid(Dim3 { x, ..own });
    Ok(widths.into_iter().map(with_width).find(allowed).unwrap_or(geometry))
}
