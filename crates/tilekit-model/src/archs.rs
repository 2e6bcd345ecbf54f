//! What a kernel's `archs` setting allows.

/// The checked device that poses as an sm_90 card. It runs that card's kernels, and `cpu-checked`'s.
pub const POSING: &str = "cpu-checked-sm90";

/// Whether `archs` allow an architecture of `platform`, which is `cuda`, `rocm` or `cpu` in any
/// case. An empty list allows all.
pub fn allow(archs: &[impl AsRef<str>], platform: &str, arch: &str) -> bool {
    if arch == POSING && (allow(archs, "cuda", "sm_90a") || allow(archs, "cpu", "cpu-checked")) {
        return true;
    }
    let number = |name: &str| {
        name.strip_prefix("sm_")?.trim_end_matches(['a', 'f', '+']).parse::<u32>().ok()
    };
    let admits = |allowed: &str| {
        allowed.eq_ignore_ascii_case(platform)
            || allowed == arch
            || (allowed.ends_with('+') && number(arch) >= number(allowed))
            // Code for sm_90 is valid for sm_90a.
            || arch.starts_with("sm_") && arch.strip_suffix(['a', 'f']) == Some(allowed)
    };
    archs.is_empty() || archs.iter().any(|allowed| admits(allowed.as_ref()))
}
