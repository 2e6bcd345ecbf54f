// Each function stores what it was given, so a launch that passes shows that it arrived.
struct Point {
  float x;
  int label;
};
struct Padded {
  unsigned char tag;
  float weight;
};

extern "C" __global__ void real(float x, double* out) { *out = x; }
extern "C" __global__ void count(unsigned n, double* out) { *out = n; }
extern "C" __global__ void half(f16 x, double* out) { *out = float(x); }
extern "C" __global__ void wide(long long n, double* out) { *out = double(n); }
extern "C" __global__ void reals(const float* __restrict__ x, double* out) { *out = *x; }
extern "C" __global__ void counts(const unsigned* x, double* out) { *out = *x; }
extern "C" __global__ void anything(const void* x, double* out) { *out = x != nullptr; }
extern "C" __global__ void bytes(const char* x, double* out) { *out = x[3]; }
extern "C" __global__ void vectors(const float4* x, double* out) { *out = x->w; }
extern "C" __global__ void view(tilekit::View<float> x, double* out) { *out = x(1); }
extern "C" __global__ void twin(Size size, double* out) { *out = size.columns; }
extern "C" __global__ void choice(Mode mode, double* out) { *out = int(mode); }
extern "C" __global__ void point(Point point, double* out) { *out = point.label; }
extern "C" __global__ void padded(const Padded* x, double* out) { *out = x->weight; }
