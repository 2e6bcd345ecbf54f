// `f16` and `bf16` with no namespace. If a compiler's error points here, the file has its own types
// of these names, and is compiled again without them.
#pragma once

#include "float16.hpp"

#ifndef TILEKIT_DETAIL_NO_GLOBAL_NAMES
using f16 = tilekit::f16;
using bf16 = tilekit::bf16;
#endif
