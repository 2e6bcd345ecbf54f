// What a functor that implements `RowFn` includes: formulas over a row.
#pragma once

#include "norm/expression.hpp"
#include "tilekit.hpp"
