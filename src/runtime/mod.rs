//! Devices, streams, events, graphs and memory.

mod allocation;
mod buffer;
mod claims;
mod context;
mod device;
mod device_copy;
mod event;
mod foreign;
mod graph;
mod graph_scratch;
mod guard;
mod host_copy;
mod host_view;
mod module;
mod operand;
mod pending;
mod pinned;
mod pinned_memory;
mod queue;
mod recording;
mod redirect;
mod region;
mod runs;
#[cfg(feature = "tune")]
mod scratch_copies;
mod selection;
mod slice;
mod stream;
mod submit;
mod tag;
mod tensor_map;
mod tiled;
mod variable;
mod view;
mod view_mut;

pub use buffer::Buffer;
pub use device::Device;
pub use device_copy::DeviceCopy;
pub use event::Event;
pub(crate) use foreign::{ForeignMemory, Loan};
pub use graph::Graph;
#[cfg(feature = "tune")]
pub(crate) use guard::Guard;
pub use host_view::HostView;
pub(crate) use module::{LoadedKernel, Module};
pub use operand::Operand;
pub use pending::Pending;
pub use pinned::PinnedBuffer;
pub(crate) use recording::ParameterBlock;
pub(crate) use redirect::Redirects;
pub use region::Region;
#[cfg(feature = "tune")]
pub(crate) use scratch_copies::ScratchCopies;
pub use selection::Selection;
pub use slice::{Slice, SliceMut};
pub use stream::Stream;
pub use submit::Lowering;
pub(crate) use submit::Submission;
pub use tag::Tagger;
pub use tensor_map::{TensorMap, TensorMapMut};
pub(crate) use tiled::TileLaunch;
#[cfg(feature = "tiles")]
pub(crate) use tiled::{Role, StandIn};
pub use tiled::{Tiled, TiledA, TiledB, TiledMut};
pub use variable::Variable;
pub use view::View;
pub use view_mut::ViewMut;

static_assertions::assert_impl_all!(Device: Send, Sync, Clone);
static_assertions::assert_impl_all!(Stream: Send, Sync);
static_assertions::assert_impl_all!(Event: Send, Sync, Clone);
static_assertions::assert_impl_all!(Graph: Send, Sync);
static_assertions::assert_impl_all!(Buffer<f32>: Send, Sync);
static_assertions::assert_impl_all!(PinnedBuffer<f32>: Send, Sync);
static_assertions::assert_impl_all!(View<'static, f32>: Send, Sync, Copy);
static_assertions::assert_impl_all!(Pending<Vec<f32>>: Send, Unpin);
static_assertions::assert_not_impl_any!(SliceMut<'static, f32>: Clone);
static_assertions::assert_not_impl_any!(ViewMut<'static, f32>: Clone);
