// A copy between views of one shape, a word a thread.
#include <tilekit/tilekit.hpp>

template <size_t WordBytes> struct StridedCopy {
  __device__ void operator()(const StridedCopyArgs& args) const {
    // A 64-bit division costs several times a 32-bit one.
    if (args.words >> 32 == 0) {
      for (const size_t word : tilekit::grid_stride(args.words)) copy(args, uint32_t(word));
    } else {
      for (const size_t word : tilekit::grid_stride(args.words)) copy(args, word);
    }
  }

  template <class Index> static __device__ void copy(const StridedCopyArgs& args, Index rest) {
    int64_t to = args.destination_start, from = args.source_start;
    for (uint32_t i = 0; i < args.rank; ++i) {
      const Index len = Index(args.axes[i].len), position = rest % len;
      rest /= len;
      to += int64_t(position) * args.axes[i].to;
      from += int64_t(position) * args.axes[i].from;
    }
    const auto word = tilekit::load_pack<WordBytes>(args.source.data() + from);
    tilekit::store_pack(args.destination.data() + to, word);
  }
};
