//! The kernels of a module, and their checked path to the device.

use std::fmt;
use std::sync::Arc;

use bytemuck::Zeroable;
use smallvec::SmallVec;
use tilekit_model::cpp::type_name;
use tilekit_model::wire::Wire;

use super::arguments::{Argument, Arguments};
use super::loaded::LoadedImage;
use super::signature::Parameter;
use crate::backend::ArgName;
use crate::error::{Error, Result};
use crate::geometry::{Dim3, Plan};
use crate::kernel::{KernelArgs, launch_loaded, limits};
use crate::runtime::{
    Device, LoadedKernel, Lowering, ParameterBlock, Redirects, Region, Stream, Submission,
};

/// A launch with more arguments than this allocates.
const INLINE_ARGUMENTS: usize = 16;

type Visitor<'v, 'a> = &'v mut dyn FnMut(ArgName, Region<'a>) -> Result<()>;

/// What functions and functors share.
#[derive(Clone)]
pub(super) struct Handle {
    pub device: Device,
    pub kernel: Arc<LoadedKernel>,
    /// It keeps the launches ordered with the uses of its variables.
    pub image: Arc<LoadedImage>,
}

impl Handle {
    fn check(&self, stream: &Stream, plan: &Plan) -> Result<()> {
        if *stream.device() != self.device {
            let (there, here) = (stream.device(), &self.device);
            let problem = format!("is on {there}, but the module was loaded on {here}");
            return Err(Error::invalid_argument("stream", problem));
        }
        let (device, function) = (self.device.info(), &self.kernel.function);
        limits::check_block(plan.block, device, function.max_threads)?;
        limits::check_plan(plan, device, &self.kernel)
    }

    fn max_cooperative_blocks(&self, block: Dim3, dynamic_shared_bytes: usize) -> Result<u32> {
        let plan = Plan::new(Dim3::x(1), block).dynamic_shared_bytes(dynamic_shared_bytes);
        let most = || {
            limits::check_block(block, self.device.info(), self.kernel.function.max_threads)?;
            limits::check_plan(&plan, self.device.info(), &self.kernel)?;
            self.kernel.cooperative_blocks(block, dynamic_shared_bytes)
        };
        self.named(most())
    }

    fn named<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.in_op(&*self.kernel.name))
    }

    /// Launches on copies of the host data that `visit` shows, waits, and copies the outputs back.
    fn run<'a>(
        &self,
        visit: impl FnOnce(Visitor<'_, 'a>) -> Result<()>,
        launch: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<()> {
        let mut redirects = Redirects::default();
        visit(&mut |_, region| {
            if region.device().is_none() {
                redirects.add(&region);
            }
            Ok(())
        })?;
        // SAFETY: the regions are borrowed for `'a`, which outlasts this call and the stream.
        unsafe {
            let stream = redirects.copy_in(&self.device.stream()?)?;
            launch(&stream)?;
            Redirects::copy_out(&stream)
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.kernel.name, self.device)
    }
}

/// A `__global__` function of a [`Module`](super::Module).
#[derive(Clone)]
pub struct Function {
    handle: Handle,
    /// `None` for an image that another compiler made.
    parameters: Option<Arc<[Parameter]>>,
}

impl Function {
    pub(super) fn new(handle: Handle, parameters: Option<Arc<[Parameter]>>) -> Self {
        Self { handle, parameters }
    }

    /// The largest block that its launch bounds and registers allow.
    pub fn max_threads(&self) -> u32 {
        self.handle.kernel.function.max_threads
    }

    /// The most blocks of this shape that a [cooperative](Plan::cooperative) launch may have.
    pub fn max_cooperative_blocks(&self, block: Dim3, dynamic_shared_bytes: usize) -> Result<u32> {
        self.handle.max_cooperative_blocks(block, dynamic_shared_bytes)
    }

    /// Queues it. The plan is checked against the device's limits, and the count, sizes and
    /// [types](Argument) of the arguments against the kernel's parameters. An image that was not
    /// compiled from a [`Source`](super::Source) records no types.
    pub fn launch(&self, stream: &Stream, plan: Plan, arguments: impl Arguments) -> Result<()> {
        self.handle.named(self.launch_list(stream, plan, &list(&arguments)))
    }

    /// Does its work on host data, passed as `Slice::from(&x)` and `SliceMut::from(&mut y)`: copies
    /// it in, launches, waits and copies the outputs back.
    pub fn run(&self, plan: Plan, arguments: impl Arguments) -> Result<()> {
        let arguments = list(&arguments);
        let launch = |stream: &Stream| self.launch_list(stream, plan, &arguments);
        self.handle.named(self.handle.run(|visitor| visit(&arguments, visitor), launch))
    }

    fn launch_list(&self, stream: &Stream, plan: Plan, arguments: &[&dyn Argument]) -> Result<()> {
        self.handle.check(stream, &plan)?;
        self.check_sizes(arguments)?;
        self.check_types(stream, arguments)?;
        let variables = self.handle.kernel.module.variables();
        let mut submission = Submission::new(stream);
        submission.add_variables(&variables)?;
        visit(arguments, &mut |name, region| submission.add(name, region).map(drop))?;
        if plan.grid.count() == 0 {
            return Ok(());
        }

        // Each argument starts a block, and so is aligned for any type.
        let room =
            |argument: &dyn Argument| argument.wire().size.div_ceil(size_of::<ParameterBlock>());
        let blocks = arguments.iter().map(|&argument| room(argument)).sum();
        let mut storage =
            SmallVec::<[_; INLINE_ARGUMENTS]>::from_elem(ParameterBlock::zeroed(), blocks);
        let mut free = &mut storage[..];
        let mut parameters = SmallVec::<[&[u8]; INLINE_ARGUMENTS]>::new();
        for &argument in arguments {
            let (place, rest) = free.split_at_mut(room(argument));
            let bytes = &mut bytemuck::cast_slice_mut(place)[..argument.wire().size];
            argument.write(&Lowering::new(stream), bytes)?;
            parameters.push(&bytes[..argument.size()]);
            free = rest;
        }
        // SAFETY: whoever made the module vouched for this launch, and all its memory was added.
        let launch = || unsafe { submission.launch(&self.handle.kernel, plan, &parameters) };
        self.handle.image.with_shared_variables(stream, launch)
    }

    fn check_sizes(&self, arguments: &[&dyn Argument]) -> Result<()> {
        let Some(sizes) = &self.handle.kernel.function.parameter_sizes else { return Ok(()) };
        if arguments.len() != sizes.len() {
            let (given, taken) = (arguments.len(), sizes.len());
            let problem = format!("are {given}, but the kernel takes {taken}, of {sizes:?} bytes");
            return Err(Error::invalid_argument("arguments", problem));
        }
        for (index, (argument, &taken)) in arguments.iter().zip(sizes).enumerate() {
            if argument.size() != taken {
                let (given, kind) = (argument.size(), plain_name(argument.wire()));
                let problem = format!("has {given} bytes ({kind}), but the kernel takes {taken}");
                let parameter = self.parameters.as_ref().and_then(|all| all.get(index));
                let name = parameter.map(|known| format!(" ({})", known.name)).unwrap_or_default();
                return Err(Error::invalid_argument(name_at(index).to_string(), problem + &name));
            }
        }
        Ok(())
    }

    fn check_types(&self, stream: &Stream, arguments: &[&dyn Argument]) -> Result<()> {
        let Some(parameters) = &self.parameters else { return Ok(()) };
        if arguments.len() != parameters.len() {
            let (given, taken) = (arguments.len(), parameters.len());
            let problem = format!("are {given}, but the kernel takes {taken}");
            return Err(Error::invalid_argument("arguments", problem));
        }
        for (index, (argument, parameter)) in arguments.iter().zip(parameters.iter()).enumerate() {
            let wire = argument.wire();
            let cause = if parameter.differs_in_sign_alone(wire) {
                let bytes = &mut [0; 8][..wire.size];
                argument.write(&Lowering::new(stream), bytes)?;
                (bytes[wire.size - 1] >= 0x80).then_some(", which cannot hold its value")
            } else {
                parameter.refusal(wire)
            };
            if let Some(cause) = cause {
                let (given, taken) = (plain_name(wire), &parameter.name);
                let problem = format!("is a `{given}`, but the kernel takes `{taken}`{cause}");
                return Err(Error::invalid_argument(name_at(index).to_string(), problem));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.handle).finish()
    }
}

fn list(arguments: &impl Arguments) -> SmallVec<[&dyn Argument; INLINE_ARGUMENTS]> {
    (0..).map_while(|index| arguments.get(index)).collect()
}

fn name_at(index: usize) -> ArgName {
    ArgName { field: "arguments", index: Some(index) }
}

fn visit<'a>(arguments: &[&'a dyn Argument], visitor: Visitor<'_, 'a>) -> Result<()> {
    let mut numbered = arguments.iter().enumerate();
    numbered.try_for_each(|(index, argument)| argument.regions(name_at(index), visitor))
}

pub(super) fn plain_name(wire: &Wire) -> String {
    type_name(wire).trim_start_matches("::").replace("<::", "<").replace(" ::", " ")
}

/// A C++ functor of a [`Module`](super::Module), which takes one struct that derives
/// [`KernelArgs`].
#[derive(Clone)]
pub struct Functor {
    handle: Handle,
    args: &'static Wire,
}

impl Functor {
    pub(super) fn new(handle: Handle, args: &'static Wire) -> Self {
        Self { handle, args }
    }

    /// The largest block that its launch bounds and registers allow.
    pub fn max_threads(&self) -> u32 {
        self.handle.kernel.function.max_threads
    }

    /// The most blocks of this shape that a [cooperative](Plan::cooperative) launch may have.
    pub fn max_cooperative_blocks(&self, block: Dim3, dynamic_shared_bytes: usize) -> Result<u32> {
        self.handle.max_cooperative_blocks(block, dynamic_shared_bytes)
    }

    /// Queues it. The plan is checked against the device's limits, and `A` against the type that it
    /// was compiled for.
    pub fn launch<A: KernelArgs>(&self, stream: &Stream, plan: Plan, args: A) -> Result<()> {
        self.handle.named(self.launch_borrowed(stream, plan, &args))
    }

    /// Does its work on host data: copies it in, launches, waits and copies the outputs back.
    pub fn run<A: KernelArgs>(&self, plan: Plan, args: A) -> Result<()> {
        let launch = |stream: &Stream| self.launch_borrowed(stream, plan, &args);
        let name = ArgName::default();
        self.handle.named(self.handle.run(|visitor| args.visit(name, visitor), launch))
    }

    fn launch_borrowed<A: KernelArgs>(&self, stream: &Stream, plan: Plan, args: &A) -> Result<()> {
        if A::WIRE.fingerprint != self.args.fingerprint {
            let (given, taken) = (plain_name(A::WIRE), plain_name(self.args));
            let problem = format!("is a `{given}`, but the functor was compiled for `{taken}`");
            return Err(Error::invalid_argument("args", problem));
        }
        self.handle.check(stream, &plan)?;
        // SAFETY: the entry takes `A`, and whoever made the module vouched for this launch.
        let launch =
            || unsafe { launch_loaded(&Lowering::new(stream), &self.handle.kernel, plan, args) };
        self.handle.image.with_shared_variables(stream, launch)
    }
}

impl fmt::Debug for Functor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Functor").field(&self.handle).finish()
    }
}
