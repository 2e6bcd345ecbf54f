//! What every op can do: be launched on a stream, or run on host data.

use super::choice::Choices;
use super::run::{self, Running};
use super::{OpArgs, Variant};
use crate::backend::ArgName;
use crate::error::{Error, Result, in_op};
use crate::geometry::Dim3;
use crate::runtime::{Device, Stream};

/// An op: work that is queued by [`launch`](Self::launch), or done on host data by
/// [`run`](Self::run).
///
/// Every [`TiledKernel`](super::TiledKernel) is one. A composite op, which picks among kernels,
/// takes [`scratch`](Stream::scratch) memory or launches several times, implements this trait in
/// safe code: it needs [`Arguments`](Self::Arguments) and [`enqueue`](Self::enqueue).
pub trait Launch {
    /// What the op is called with.
    type Arguments<'a>: OpArgs;

    /// The op's variants, the preferred first. A launch takes the first that
    /// [`applies`](Self::applies).
    const VARIANTS: &'static [Variant] = &[Variant::DEFAULT];

    /// Queues the op's kernels. A launch calls it with checked arguments and a variant that
    /// applies; callers use [`launch`](Self::launch). That of a kernel, a built-in op or a skeleton
    /// is [`launch_variant`](Self::launch_variant), so it skips no check.
    fn enqueue(stream: &Stream, args: Self::Arguments<'_>, variant: Variant) -> Result<()>;

    /// Where a launch goes once its checks have passed. Any code can call `enqueue`, so an op whose
    /// kernels rely on those checks does its work here, and has `enqueue` call `launch_variant`.
    #[inline]
    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        Self::enqueue(stream, checked.args, checked.variant)
    }

    /// Refuses bad arguments before anything is copied or queued.
    fn check_arguments(_args: &Self::Arguments<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether a variant is right for these checked arguments on this device. A specialized one
    /// asks whether its kernel [`is_available`](super::LaunchPolicy::is_available).
    fn applies(_variant: Variant, _args: &Self::Arguments<'_>, _device: &Device) -> bool {
        true
    }

    /// One that applies, and goes before the order of [`VARIANTS`](Self::VARIANTS) for these arguments.
    fn prefers(_args: &Self::Arguments<'_>, _device: &Device) -> Option<Variant> {
        None
    }

    /// For these checked arguments, each way to fix the choices that the variants leave to the op's
    /// rule. [`enqueue`](Self::enqueue) may then get any of them. By default there is none.
    fn configure(_args: &Self::Arguments<'_>, _device: &Device) -> Vec<Variant> {
        Vec::new()
    }

    /// The name that errors give: by default the type's.
    fn op_name() -> String {
        without_paths(std::any::type_name::<Self>())
    }

    /// The blocks that the tuner may try, other than the op's own.
    #[doc(hidden)]
    fn other_blocks(_device: &Device, _args: &Self::Arguments<'_>) -> Vec<Dim3> {
        Vec::new()
    }

    /// Whether the op allows this block for these arguments.
    #[doc(hidden)]
    fn allows_block(_device: &Device, _args: &Self::Arguments<'_>, _block: Dim3) -> bool {
        false
    }

    #[doc(hidden)]
    fn launch_in_blocks(_stream: &Stream, _args: Self::Arguments<'_>, block: Dim3) -> Result<()> {
        Err(Error::invalid_geometry(format!("block({block}) is refused; the op picks its own")))
    }

    /// Queues the op, and returns without waiting for it. The arguments are in the device's memory.
    #[inline]
    fn launch(stream: &Stream, args: Self::Arguments<'_>) -> Result<()> {
        in_op(launch::<Self>(stream, args, None), Self::op_name)
    }

    /// The variants that can take these arguments on this device, the preferred first.
    fn variants(device: &Device, args: &Self::Arguments<'_>) -> Result<Vec<Variant>> {
        in_op(Self::check_arguments(args), Self::op_name)?;
        Ok(<dyn Choices>::variants(&Call::<Self>(args), device))
    }

    /// The [`configured`](Variant::configured) variants that can take these arguments on this device.
    fn configurations(device: &Device, args: &Self::Arguments<'_>) -> Result<Vec<Variant>> {
        in_op(Self::check_arguments(args), Self::op_name)?;
        Ok(<dyn Choices>::configurations(&Call::<Self>(args), device))
    }

    /// Launches one of the [`variants`](Self::variants) or [`configurations`](Self::configurations).
    fn launch_variant(stream: &Stream, args: Self::Arguments<'_>, variant: Variant) -> Result<()> {
        in_op(launch::<Self>(stream, args, Some(variant)), Self::op_name)
    }

    /// Does the op on host data: copies it in, launches, waits and copies the outputs back. Output
    /// elements that the op skips keep their values.
    ///
    /// The device is [`Device::best`], or the one that holds any buffer among the arguments.
    fn run(args: Self::Arguments<'_>) -> Result<()> {
        Self::run_on(&run::device_for(&args)?, args)
    }

    /// [`run`](Self::run) on a given device.
    fn run_on(device: &Device, args: Self::Arguments<'_>) -> Result<()> {
        run::to_the_end::<Self>(device, args)
    }

    /// [`run`](Self::run) as a future. The call copies in and launches; the future waits for the
    /// device and copies out.
    fn run_async<'a>(args: Self::Arguments<'a>) -> Running<'a>
    where
        Self::Arguments<'a>: 'a,
    {
        Running::start::<Self>(run::device_for(&args), args)
    }

    /// [`run_async`](Self::run_async) on a given device.
    fn run_async_on<'a>(device: &Device, args: Self::Arguments<'a>) -> Running<'a>
    where
        Self::Arguments<'a>: 'a,
    {
        Running::start::<Self>(Ok(device.clone()), args)
    }
}

/// Arguments that the op has accepted, and a variant that applies to them. Only a launch makes one.
pub struct Checked<'a, L: Launch + ?Sized> {
    args: L::Arguments<'a>,
    variant: Variant,
}

impl<'a, L: Launch + ?Sized> Checked<'a, L> {
    /// The arguments and the variant.
    #[inline]
    pub fn into_parts(self) -> (L::Arguments<'a>, Variant) {
        (self.args, self.variant)
    }
}

fn without_paths(type_name: &str) -> String {
    let segments = type_name.split_inclusive(['<', ',', ' ', '(', '[']);
    segments.filter_map(|path| path.rsplit("::").next()).collect()
}

#[inline]
fn admit(stream: &Stream, args: &dyn OpArgs) -> Result<()> {
    args.visit(ArgName::named("args"), &mut |name, region| stream.admit(name, region))
}

/// An op with checked arguments.
struct Call<'r, 'a, L: Launch + ?Sized>(&'r L::Arguments<'a>);

impl<L: Launch + ?Sized> Choices for Call<'_, '_, L> {
    fn order(&self, device: &Device) -> (Option<Variant>, &'static [Variant]) {
        (L::prefers(self.0, device), L::VARIANTS)
    }

    fn applies(&self, variant: Variant, device: &Device) -> bool {
        L::applies(variant, self.0, device)
    }

    fn configure(&self, device: &Device) -> Vec<Variant> {
        L::configure(self.0, device)
    }
}

#[inline]
fn launch<L: Launch + ?Sized>(
    stream: &Stream,
    args: L::Arguments<'_>,
    forced: Option<Variant>,
) -> Result<()> {
    L::check_arguments(&args)?;
    // Here, so that errors use the op's own names and none of its kernels has run.
    admit(stream, &args)?;
    let variant = <dyn Choices>::choose(&Call::<L>(&args), stream.device(), forced)?;
    L::dispatch(stream, Checked { args, variant })
}
