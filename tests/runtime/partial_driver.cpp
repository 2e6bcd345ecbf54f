// A CUDA driver that lacks every function but this one.
extern "C" int cuInit(unsigned) { return 0; }
