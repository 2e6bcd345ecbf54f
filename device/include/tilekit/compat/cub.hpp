// Stands for cub/cub.cuh.
#pragma once

#include "cub_block.hpp"
#include "cub_transfer.hpp"
