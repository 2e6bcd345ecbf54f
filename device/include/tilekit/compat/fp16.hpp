// Stands for cuda_fp16.h.
#pragma once

#define TILEKIT_NAME half
#define TILEKIT_ONE __half
#define TILEKIT_TWO __half2
#define TILEKIT_OURS ::tilekit::f16
#include "float16_words.hpp"

using half = __half;
using half2 = __half2;
using __nv_half = __half;
using nv_half = __half;
