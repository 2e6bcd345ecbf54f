// Stands for cuda_bf16.h.
#pragma once

#define TILEKIT_NAME bfloat16
#define TILEKIT_ONE __nv_bfloat16
#define TILEKIT_TWO __nv_bfloat162
#define TILEKIT_OURS ::tilekit::bf16
#include "float16_words.hpp"

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
