#include <tilekit/tilekit.hpp>

// Plain CUDA, with nothing of tilekit in it.
__device__ void histogram(const unsigned char* data, size_t n, unsigned* counts) {
  extern __shared__ unsigned bins[];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) bins[i] = 0;
  __syncthreads();

  const size_t stride = size_t(gridDim.x) * blockDim.x;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) {
    atomicAdd(&bins[data[i]], 1);
  }
  __syncthreads();

  for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&counts[i], bins[i]);
}

struct Histogram {
  __device__ void operator()(const HistogramArgs& args) const {
    histogram(args.data.data(), args.data.size(), args.counts.data());
  }
};
