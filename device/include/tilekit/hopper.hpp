// Hopper's copy engine and matrix instruction, for a kernel that is built for sm_90a alone.
#pragma once

#include "hopper/ring.hpp"
#include "platform/tensor_copy.hpp"
#include "platform/warp_groups.hpp"
#include "platform/wgmma.hpp"
#include "tilekit.hpp"
