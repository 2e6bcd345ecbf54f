// The device words, the arguments and the tile layer. A kernel's header starts by including it.
#pragma once

#include "platform/platform.hpp"

#include "args.hpp"
#include "arithmetic.hpp"
#include "block.hpp"
#include "grid.hpp"
#include "map.hpp"
#include "operators.hpp"
#include "pack.hpp"
#include "platform/exponential.hpp"
#include "platform/prefetch.hpp"
#include "team.hpp"
#include "tile/line.hpp"
#include "tile/matrix.hpp"
#include "tile/shared.hpp"
#include "tile/tile.hpp"
#include "tile/window.hpp"
#include "wave.hpp"
