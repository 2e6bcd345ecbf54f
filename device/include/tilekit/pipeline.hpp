// The tile layer for products: one source for TMA and wgmma, cp.async and mma.sync, MFMA and WMMA.
#pragma once

#include "tilekit.hpp"

#include "pipeline/channel.hpp"
#include "pipeline/operands.hpp"
#include "pipeline/pipelined_mma.hpp"
#include "pipeline/policy.hpp"
#include "tile/copies.hpp"
#include "tile/maths.hpp"
#include "tile/mma.hpp"
#include "tile/packed.hpp"
#include "tile/parts.hpp"
#include "tile/portable.hpp"
#include "tile/reductions.hpp"
