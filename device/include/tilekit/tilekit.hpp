// All of tilekit's device library. A kernel's header starts by including this one.
#pragma once

#include "platform/platform.hpp"

#include "args.hpp"
#include "arithmetic.hpp"
#include "block.hpp"
#include "elementwise.hpp"
#include "grid.hpp"
#include "operators.hpp"
#include "pack.hpp"
#include "team.hpp"
#include "tile/line.hpp"
#include "tile/matrix.hpp"
#include "tile/shared.hpp"
#include "tile/tile.hpp"
#include "tile/window.hpp"
#include "wave.hpp"
