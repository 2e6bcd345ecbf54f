// Ways in which a kernel could harm its process. `n` keeps the compiler from seeing through them.
#include <fenv.h>
#include <stdlib.h>

#include <array>
#include <tilekit/tilekit.hpp>

namespace rogue {

template <int Bytes> __attribute__((noinline)) int nest(int depth) {
  char frame[Bytes];
  frame[depth % Bytes] = 1;
  asm volatile("" ::"r"(frame) : "memory");
  const int deeper = depth > 1 ? nest<Bytes>(depth - 1) : (__syncthreads(), 0);
  asm volatile("" ::"r"(frame) : "memory");
  return deeper + frame[depth % Bytes];
}

__attribute__((noinline)) inline void fill(int* numbers, int count) {
  asm volatile("" : "+r"(numbers));
  for (int i = 0; i < count; ++i) numbers[i] = 0x41414141;
  asm volatile("" ::: "memory");
}

}  // namespace rogue

struct Rogue {
  __device__ void operator()(const RogueArgs& args) const {
    const int n = args.n;
    int result = 0;
    switch (args.deed) {
      case Deed::SmallFrames:
        result = rogue::nest<256>(n);
        break;
      case Deed::LargeFrames:
        result = rogue::nest<400'000>(n);
        break;
      case Deed::Division:
        result = int(0x80000000u + args.y.empty()) / n;
        break;
      case Deed::WildPointer:
        __syncthreads();
        result = *reinterpret_cast<const int*>(uintptr_t(n));
        break;
      case Deed::IllegalInstruction:
        __builtin_trap();
      case Deed::Abort:
        abort();
      case Deed::Exit:
        exit(n);
      case Deed::Exception:
        result = std::array<int, 2>{}.at(n);
        break;
      case Deed::LocalOverrun: {
        int few[4];
        rogue::fill(few, n);
        __syncthreads();
        break;
      }
      case Deed::Rounding:
        fesetround(FE_UPWARD);
    }
    args.y[tilekit::thread_index()] = result;
  }
};
