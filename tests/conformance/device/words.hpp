// The words that need no library on any platform.
#include "atomics.hpp"
#include "blocks.hpp"
#include "lanes.hpp"
#include "numbers.hpp"

struct Words {
  __device__ void operator()(const ProbeArgs& args) const {
    Thread thread(args);
    switch (args.group) {
      case Group::Indices:
        return indices(thread);
      case Group::SharedMemory:
        return shared_memory(thread);
      case Group::Barriers:
        return barriers(thread);
      case Group::Fences:
        return fences(thread);
      case Group::Shuffles:
        return shuffles(thread);
      case Group::Votes:
        return votes(thread);
      case Group::PartialWaves:
        return partial_waves(thread);
      case Group::GlobalAtomics:
        return atomics(thread, args.cells.data());
      case Group::SharedAtomics:
        return shared_atomics(thread);
      case Group::Integers:
        return integers(thread);
      case Group::Vectors:
        return vectors(thread, args.inputs.data(), args.cells.data());
      case Group::EveryF16:
        return every_value<f16>(thread);
      case Group::EveryBf16:
        return every_value<bf16>(thread);
      case Group::F16:
        return float16<f16>(thread);
      case Group::Bf16:
        return float16<bf16>(thread);
      default:
        __trap();
    }
  }
};
