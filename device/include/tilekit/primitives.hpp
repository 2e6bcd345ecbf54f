// What the skeletons and the built-in ops are made of below tiles. The names are common ones, so
// they join `tilekit` only on request.
#pragma once

#include "platform/fusion.hpp"
#include "platform/registers.hpp"
#include "platform/status_word.hpp"
#include "tile/columns.hpp"
#include "tile/staged.hpp"
#include "tilekit.hpp"

namespace tilekit {

using detail::await_status;
using detail::bit_cast;
using detail::conditional_t;
using detail::divide;
using detail::in_each_lane;
using detail::is_integral;
using detail::map_words;
using detail::multiply_add;
using detail::offset_of;
using detail::publish_status;
using detail::reloaded;
using detail::shift_down;
using detail::StagedLine;

}  // namespace tilekit
