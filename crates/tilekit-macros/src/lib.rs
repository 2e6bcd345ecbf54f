//! tilekit's derives and kernel attributes.
//!
//! Use them through the `tilekit` crate. This one is internal to it, and the code that they
//! expand to has no stable API.

mod kernel;
mod kernel_args;
mod op_args;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, parse_macro_input};
use tilekit_model::syntax::Role;

/// Makes a struct or a fieldless enum an argument of kernels, with a C++ twin of the same name.
///
/// Every field must be `KernelArgs` itself. This implements `OpArgs` too.
#[proc_macro_derive(KernelArgs)]
pub fn derive_kernel_args(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    kernel_args::derive(&input).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a struct or enum the arguments of an op that launches kernels itself. It has no C++ twin.
#[proc_macro_derive(OpArgs)]
pub fn derive_op_args(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    op_args::derive(&input).unwrap_or_else(Error::into_compile_error).into()
}

/// Ties a unit struct to a C++ functor, which `tilekit_build::compile()` compiles.
///
/// ```text
/// #[kernel(source = "device/scale.hpp", T = [f32, bf16], max_threads = 256)]
/// pub struct Scale<T>;
/// ```
///
/// | Setting | Meaning |
/// |---|---|
/// | `source = "…"` | The header, relative to the folder of `Cargo.toml`. |
/// | `T = [f32, bf16]`, `N = [1, 4]` | The values of a parameter. All combinations are built. |
/// | `(T, N) = [(f32, 4), (f16, 8)]` | Only these combinations. |
/// | `max_threads = 256` | The largest block; 1,024 if left out. It may name a const parameter. |
/// | `min_blocks = 2` | Blocks that must fit one multiprocessor, which limits registers. |
/// | `functor = "ops::Scale"` | The C++ name, if it is not the struct's. |
/// | `archs = ["sm_90a", "cpu"]` | Builds for these only. Also `sm_80+`, `gfx942`, `cuda`, `rocm`. |
/// | `constants = [TILE, STAGES]` | Integer `const` items that the C++ sees by the same names. |
/// | `skeleton = MyFn` | The first parameter is a functor that implements this trait. See `docs/launching.md`. |
#[proc_macro_attribute]
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(Role::Kernel, attribute.into(), parse_macro_input!(item)).into()
}

/// Ties a unit struct to a C++ functor that runs inside one of tilekit's skeletons.
///
/// ```text
/// #[functor(source = "device/saxpy.hpp", T = [f32, bf16])]
/// pub struct Saxpy<T>;
/// ```
///
/// The trait that the struct implements, such as `ElementwiseFn`, picks the skeleton. The settings
/// are those of [`macro@kernel`], without the launch bounds. With `skeleton`, it adapts other functors.
/// For a `TileFn`, `target = "tilekit::Sm90"` or `"tilekit::Portable"` builds that pipeline alone.
#[proc_macro_attribute]
pub fn functor(attribute: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(Role::Functor, attribute.into(), parse_macro_input!(item)).into()
}
