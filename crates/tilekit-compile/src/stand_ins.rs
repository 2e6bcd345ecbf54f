//! The vendors' and the language's headers, for a compiler that lacks them. Each is one line that
//! leads to `tilekit/compat`, in the last folder of the search path that a flag names.

use std::path::Path;
use std::{fs, io};

/// Their folder, in the work folder.
pub const FOLDER: &str = "tilekit-stand-ins";

/// Headers that a compiler has or lacks together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// The CUDA runtime's, which declare little that a kernel uses.
    Runtime,
    /// The CUDA toolkit's for device code.
    Toolkit,
    /// CUB's.
    Cub,
    /// HIP's.
    Hip,
    /// C's and C++'s.
    Standard,
    /// The same, behind the system's own if it has them.
    StandardIfAbsent,
}

/// What the CPU's compiler lacks.
pub const OF_HOST: &[Family] = &[Family::Runtime, Family::Toolkit, Family::Cub, Family::Hip];

/// Each of our headers, and the names that lead to it.
const HEADERS: &[(Family, &str, &str)] = &[
    (Family::Runtime, "runtime", "cuda.h cuda_runtime.h cuda_runtime_api.h cuda_profiler_api.h"),
    (Family::Runtime, "runtime", "device_launch_parameters.h device_functions.h"),
    (Family::Runtime, "runtime", "vector_types.h vector_functions.h"),
    (Family::Runtime, "math_constants", "math_constants.h"),
    (Family::Toolkit, "fp16", "cuda_fp16.h"),
    (Family::Toolkit, "bf16", "cuda_bf16.h"),
    (Family::Toolkit, "fp8", "cuda_fp8.h"),
    (Family::Toolkit, "mma", "mma.h"),
    (Family::Toolkit, "cooperative_groups", "cooperative_groups.h"),
    (
        Family::Toolkit,
        "cooperative_groups",
        "cooperative_groups/reduce.h cooperative_groups/scan.h",
    ),
    (Family::Toolkit, "cuda_std", "cuda/std/array cuda/std/cmath cuda/std/cstddef"),
    (Family::Toolkit, "cuda_std", "cuda/std/cstdint cuda/std/limits cuda/std/type_traits"),
    (Family::Toolkit, "cuda_std", "cuda/std/utility"),
    (Family::Cub, "cub", "cub/cub.cuh"),
    (Family::Cub, "cub_block", "cub/block/block_reduce.cuh cub/block/block_scan.cuh"),
    (Family::Cub, "cub_transfer", "cub/block/block_load.cuh cub/block/block_store.cuh"),
    (Family::Cub, "cub_warp", "cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh"),
    (Family::Cub, "cub_warp", "cub/util_type.cuh cub/version.cuh cub/thread/thread_operators.cuh"),
    (Family::Hip, "hip_runtime", "hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_vector_types.h"),
    (Family::Hip, "hip_fp16", "hip/hip_fp16.h"),
    (Family::Hip, "hip_bf16", "hip/hip_bf16.h hip/hip_bfloat16.h"),
    (Family::Hip, "hip_cooperative_groups", "hip/hip_cooperative_groups.h"),
    (Family::Hip, "hipcub", "hipcub/hipcub.hpp"),
    (Family::Standard, "std/nothing", "assert.h cassert stdalign.h stdarg.h stdbool.h"),
    (Family::Standard, "std/c_library", "inttypes.h float.h limits.h math.h stddef.h stdint.h"),
    (Family::Standard, "std/c_library", "stdio.h stdlib.h string.h time.h"),
    (Family::Standard, "std/c_library", "cfloat climits cmath cstddef cstdint"),
    (Family::Standard, "std/c_library", "cstdio cstdlib cstring ctime"),
    (Family::Standard, "std/type_traits", "type_traits utility"),
    (Family::Standard, "std/limits", "limits algorithm"),
    (Family::Standard, "std/array", "array"),
    // A kernel's file often names these for its host code.
    (Family::Standard, "std/limits", "chrono fstream functional iomanip iostream iterator map"),
    (Family::Standard, "std/limits", "memory mutex numeric ostream random set sstream stdexcept"),
    (Family::Standard, "std/limits", "string unordered_map vector"),
];

/// Whether tilekit or a compiler brings a header of this name.
pub fn is_known(name: &str) -> bool {
    HEADERS.iter().any(|(_, _, names)| names.split(' ').any(|known| known == name))
}

/// Writes those of some families under a folder.
pub fn write(folder: &Path, families: &[Family]) -> io::Result<()> {
    let defers = families.contains(&Family::StandardIfAbsent);
    for &(family, ours, names) in HEADERS {
        let defers = defers && family == Family::Standard;
        for name in names.split(' ').filter(|_| defers || families.contains(&family)) {
            let mut text = format!("#include <tilekit/compat/{ours}.hpp>\n");
            if defers {
                text = format!(
                    "#if __has_include_next(<{name}>)\n#include_next <{name}>\n#else\n{text}#endif\n"
                );
            }
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
    }
    Ok(())
}

/// What decides their text, for the cache's key.
pub fn identity(families: &[Family]) -> String {
    format!("{families:?} {HEADERS:?}")
}
