// Stands for the parts of libcu++ that the standard library has too.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

namespace cuda::std {
using namespace ::std;
}
