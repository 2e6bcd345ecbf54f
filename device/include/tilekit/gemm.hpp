// The parts of the portable GEMM, for a kernel of one's own.
#pragma once

#include "gemm/order.hpp"
#include "gemm/pipeline.hpp"
