#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

extern "C" __global__ void add(const float* a, const float* b, float* c, int rows, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = row * columns + column;
  if (row < rows && column < columns) c[i] = a[i] + b[i];
}

extern "C" __global__ void echo(uint8_t byte, Pair pair, f16 half, const int* optional,
                                tilekit::View<int> view, bool flag, double* out, int64_t last) {
  out[0] = byte;
  out[1] = pair.low;
  out[2] = pair.high;
  out[3] = float(half);
  out[4] = optional ? *optional : -1;
  out[5] = view(0, 1);
  out[6] = flag;
  out[7] = double(last);
}

extern "C" __global__ void mirror(int* x) {
  __shared__ int fixed[THREADS];
  extern __shared__ int sized_at_launch[];
  fixed[threadIdx.x] = sized_at_launch[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = fixed[THREADS - 1 - threadIdx.x] * 100 + sized_at_launch[threadIdx.x ^ 1];
}

template <class T> struct Scale {
  __device__ void operator()(const ScaleArgs<T>& args) const {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < args.x.size() && i < args.y.size()) args.y[i] = T(float(args.x[i]) * args.factor);
  }
};
