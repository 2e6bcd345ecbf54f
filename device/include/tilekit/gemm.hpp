// The order of GEMM's tiles, for a kernel of one's own.
#pragma once

#include "scheduler/tile_order.hpp"
