// TMA, mbarriers, wgmma and clusters, for a kernel that is built for sm_90a alone.
#pragma once

#include "async_copy.hpp"
#include "pipeline/ring.hpp"
#include "platform/sm80/ldmatrix.hpp"
#include "platform/sm90/tma.hpp"
#include "platform/sm90/warpgroups.hpp"
#include "platform/sm90/wgmma.hpp"
#include "tilekit.hpp"
