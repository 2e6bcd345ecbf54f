// The device words, the arguments and the tile layer. A kernel's header starts by including it.
#pragma once

#include "platform/platform.hpp"

#include "block/collectives.hpp"
#include "block/team.hpp"
#include "core/args.hpp"
#include "core/arithmetic.hpp"
#include "core/divisor.hpp"
#include "core/grid.hpp"
#include "core/operators.hpp"
#include "core/pack.hpp"
#include "platform/exponential.hpp"
#include "platform/prefetch.hpp"
#include "tile/line.hpp"
#include "tile/map.hpp"
#include "tile/matrix.hpp"
#include "tile/shared.hpp"
#include "tile/tile.hpp"
#include "tile/window.hpp"
#include "warp/collectives.hpp"
