// What nvcc accepts, and some other compiler of kernels does not.
#pragma once

#if defined(__CUDACC_RTC__)
#define register
#elif defined(__clang__)
#pragma clang diagnostic ignored "-Wregister"
#endif

#ifndef TILEKIT_PLATFORM_CUDA
// In `__shared__ alignas(16)`, only GNU's attribute may stand.
namespace tilekit::detail {
template <class T> constexpr unsigned long alignment_of() { return alignof(T); }
template <unsigned long Bytes> constexpr unsigned long alignment_of() { return Bytes; }
}  // namespace tilekit::detail
#define alignas(...) __attribute__((aligned(::tilekit::detail::alignment_of<__VA_ARGS__>())))
#endif
