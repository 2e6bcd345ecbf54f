// TMA, mbarriers, wgmma and clusters, for a kernel that is built for sm_90a alone.
#pragma once

#include "async_copy.hpp"
#include "hopper/ring.hpp"
#include "platform/matrix_moves.hpp"
#include "platform/tensor_copy.hpp"
#include "platform/warp_groups.hpp"
#include "platform/wgmma.hpp"
#include "tilekit.hpp"
