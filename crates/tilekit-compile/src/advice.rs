//! The way out, for what a compiler refuses in a file that was written for one vendor.

const ONLY_THERE: &str = "Put it under `#ifdef TILEKIT_PLATFORM_CUDA`, with portable code under \
    `#else`; or build the kernel for NVIDIA's cards alone, with `archs = [\"cuda\"]`.";

/// What the messages hold, what that means, and whether it is for NVIDIA's cards alone.
const SIGNS: &[(&[&str], &str, bool)] = &[
    (
        &["<<<", "int main(", "cudaMalloc", "hipMalloc", "cudaMemcpy", "hipMemcpy"],
        "the file has host code, such as a `main` or a launch with `<<<…>>>`, and only device code \
         is compiled. Remove it or put it under `#if 0`, keep the kernels as they are, and allocate \
         and launch from Rust, as in `module.function(\"name\")?.launch(…)`.",
        false,
    ),
    (
        &[
            "tex1D",
            "tex2D",
            "tex3D",
            "surf1D",
            "surf2D",
            "surf3D",
            "TextureObject",
            "SurfaceObject",
        ],
        "tilekit has no textures or surfaces. Pass a pointer and read it with `__ldg`, doing any \
         clamping and interpolation in the kernel.",
        false,
    ),
    (
        &["wmma::", "nvcuda"],
        "`nvcuda::wmma` is NVIDIA's alone; the tile layer's `mma` in <tilekit/pipeline.hpp> uses the \
         matrix units of every card.",
        true,
    ),
    (
        &[
            "'asm'",
            "in asm",
            "<inline asm>",
            "Assembler messages",
            "inline assembly",
            "output constraint",
            "invalid instruction",
        ],
        "inline PTX runs on NVIDIA's cards alone, and `__CUDA_ARCH__` is defined on every platform.",
        true,
    ),
];

/// A compiler's messages, with a line of help for each such cause.
pub fn added_to(mut messages: String, arch: &str) -> String {
    let is_nvidia = arch.starts_with("sm_") || arch.starts_with("compute_");
    let applies = |(signs, _, is_for_nvidia): &&(&[&str], &str, bool)| {
        !(is_nvidia && *is_for_nvidia) && signs.iter().any(|sign| messages.contains(sign))
    };
    for (_, advice, is_for_nvidia) in Vec::from_iter(SIGNS.iter().filter(applies)) {
        let way_out = if *is_for_nvidia { ONLY_THERE } else { "" };
        messages = format!("{}\nhelp: {advice} {way_out}", messages.trim_end());
    }
    messages
}
