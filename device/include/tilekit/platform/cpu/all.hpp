// The host's cores. A block runs on one system thread, and its threads take turns.
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include "../constants.hpp"
#include "../vector_types.hpp"
#include "atomics.hpp"
#include "block.hpp"
#include "entry.hpp"
#include "hooks.hpp"
#include "intrinsics.hpp"
#include "lanes.hpp"
#include "maths.hpp"
#include "qualifiers.hpp"
