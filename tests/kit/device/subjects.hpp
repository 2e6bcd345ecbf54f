#include <tilekit/tilekit.hpp>

// y = x for matrices. Its stray accesses stay within the kit's guards.
struct FlawedCopy {
  __device__ void operator()(const FlawedCopyArgs& args) const {
    const size_t cols = args.y.shape(1), count = args.y.size();
    for (const size_t i : tilekit::grid_stride(count)) {
      const size_t row = i / cols, col = i % cols;
      const float* from = &args.x(row, col);
      float* to = &args.y(row, col);
      const bool last = i + 1 == count;
      switch (args.flaw) {
        case CopyFlaw::None:
          *to = *from;
          break;
        case CopyFlaw::SkipsTheTail:
          if (count < 32 || i < count / 32 * 32) *to = *from;
          break;
        case CopyFlaw::WritesPastTheEnd:
          *to = *from;
          if (last) to[1] = from[1];
          break;
        case CopyFlaw::WritesBeforeTheStart:
          *to = *from;
          if (i == 0) to[-1] = 0;
          break;
        case CopyFlaw::WritesBetweenRows:
          *to = *from;
          if (col + 1 == cols && !last && args.y.stride(0) > int64_t(cols)) to[1] = 0;
          break;
        case CopyFlaw::WritesTheInput:
          *to = *from;
          *const_cast<float*>(from) = 0;
          break;
        case CopyFlaw::ReadsPastTheEnd:
          *to = last ? from[0] + 0 * from[1] : *from;
          break;
        case CopyFlaw::ReadsTheOutput:
          *to = *from + 0 * *to;
          break;
        case CopyFlaw::AssumesPacked:
          *to = args.x.data()[args.x.stride(1) > 1 ? 0 : from - args.x.data()];
          break;
        case CopyFlaw::AssumesAligned:
          *to = reinterpret_cast<size_t>(args.x.data()) % 16 ? 0 : *from;
          break;
        case CopyFlaw::LosesTheSignOfZero:
          *to = *from == 0 ? 0 : *from;
          break;
        case CopyFlaw::AssumesItsBlock:
          if (threadIdx.x < 256) *to = *from;
          break;
      }
    }
  }
};

// A thread a row: its layer norm, its mean, and the place of its first maximum.
struct RowNorm {
  __device__ void operator()(const RowNormArgs& args) const {
    const size_t cols = args.x.shape(1);
    for (const size_t row : tilekit::grid_stride(args.x.shape(0))) {
      float sum = 0, squares = 0, deviations = 0;
      size_t greatest = 0;
      for (size_t col = 0; col < cols; ++col) {
        const float x = args.x(row, col), best = args.x(row, greatest);
        if (args.flaw != NormFlaw::LosesATerm || col != 1000) sum += x;
        if (args.flaw == NormFlaw::SumsInHalf) sum = float(f16(sum));
        if (x > best || (args.flaw == NormFlaw::TakesTheLastTie && x == best)) greatest = col;
        squares += x * x;
      }
      const float mean = sum / cols;
      for (size_t col = 0; col < cols; ++col) {
        deviations += (args.x(row, col) - mean) * (args.x(row, col) - mean);
      }
      const float variance =
          args.flaw == NormFlaw::Cancels ? squares / cols - mean * mean : deviations / cols;
      for (size_t col = 0; col < cols; ++col) {
        const float y = (args.x(row, col) - mean) * rsqrtf(variance + 1e-5f);
        const float truncated = __uint_as_float(__float_as_uint(y) & 0xffff0000u);
        args.y(row, col) = bf16(args.flaw == NormFlaw::Truncates ? truncated : y);
      }
      args.mean(row) = mean;
      args.argmax(row) = int64_t(greatest);
    }
  }
};
