// Stands for mma.h where there are no NVIDIA tensor cores. A file may include it and not use it.
#pragma once

namespace nvcuda::wmma {}
