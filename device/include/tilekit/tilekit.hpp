// All of tilekit's device library. A kernel's header starts by including this one.
#pragma once

#include "platform/platform.hpp"

#include "args.hpp"
#include "arithmetic.hpp"
#include "elementwise.hpp"
#include "grid.hpp"
#include "pack.hpp"
