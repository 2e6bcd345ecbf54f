// It scales an accumulator while a wgmma is in flight.
struct Impatient {
  __device__ void operator()(const tilekit::SliceMut<float>& out) const {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    float d[4] = {};
    asm volatile("wgmma.fence.sync.aligned;");
    for (int step = 0; step < 2; ++step) {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, 1, 1, 1, 0, 0;"
          : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
          : "l"(out.size()));
      d[0] *= out[1];
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    out[0] = d[0] + d[1] + d[2] + d[3];
#endif
  }
};
