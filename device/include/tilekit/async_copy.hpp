// Asynchronous copies to shared memory (cp.async), which are plain ones on a card that has none.
#pragma once

#include "platform/sm80/cp_async.hpp"
#include "tilekit.hpp"
