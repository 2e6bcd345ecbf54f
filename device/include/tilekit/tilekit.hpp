// All of tilekit's device code.
#pragma once

#include "args.hpp"
#include "platform/platform.hpp"
