// What sorting, top-k and compaction are made of.
#pragma once

#include "block/look_back.hpp"
#include "block/sort.hpp"
#include "block/top_k.hpp"
#include "core/wide_product.hpp"
#include "tilekit.hpp"
#include "warp/ranks.hpp"
