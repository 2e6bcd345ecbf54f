// Asynchronous copies to shared memory (cp.async), which are plain ones on a card that has none.
#pragma once

#include "platform/async_copy.hpp"
#include "tilekit.hpp"
