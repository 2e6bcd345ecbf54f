// The tile layer, with operands that go from global memory straight into registers.
#pragma once

#include "pipeline.hpp"

#include "tile/direct_reader.hpp"
#include "tile/dots.hpp"
#include "tile/packed_reader.hpp"
#include "tile/strip_dots.hpp"
