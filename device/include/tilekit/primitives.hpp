// What the skeletons and the built-in ops are made of below tiles. The names are common ones, so
// they have a namespace of their own.
#pragma once

#include "platform/fragment_layouts.hpp"
#include "platform/fusion.hpp"
#include "platform/registers.hpp"
#include "platform/sm90/cluster.hpp"
#include "platform/status_word.hpp"
#include "tile/columns.hpp"
#include "tile/patch.hpp"
#include "tile/row_formulas.hpp"
#include "tile/run.hpp"
#include "tile/staged.hpp"
#include "tilekit.hpp"

namespace tilekit::primitives {

using detail::add_unfused;
using detail::afresh;
using detail::apply;
using detail::await_status;
using detail::bit_cast;
using detail::cluster_announce;
using detail::cluster_await;
using detail::Columns;
using detail::conditional_t;
using detail::divide;
using detail::enable_if_t;
using detail::fast_exp2;
using detail::has_clusters;
using detail::in_each_lane;
using detail::Inbox;
using detail::is_float16;
using detail::is_float8;
using detail::is_integral;
using detail::is_same;
using detail::load_or;
using detail::load_packs;
using detail::load_run;
using detail::loads_at_any_address;
using detail::map_words;
using detail::max_waves;
using detail::multiply_add;
using detail::offset_of;
using detail::Patch;
using detail::poll_status;
using detail::publish_status;
using detail::reloaded;
using detail::remove_const_t;
using detail::remove_pointer_t;
using detail::run_len;
using detail::shift_down;
using detail::small_quotient;
using detail::StagedLine;
using detail::store_packs;
using detail::store_run;
using detail::store_whole;
using detail::store_word;
using detail::unhoisted;
using detail::uniform;
using detail::whole_wave;
using detail::widest;
using detail::Word;
using detail::rows::Squared;
using detail::rows::unsquared;

}  // namespace tilekit::primitives
