// What a functor that implements `RowFn` includes: formulas over a row.
#pragma once

#include "tile/row_formulas.hpp"
#include "tilekit.hpp"
