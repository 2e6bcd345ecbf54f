// It has no cast, so only the library's own accesses test their alignment.
#include <tilekit/tilekit.hpp>

struct MovePack {
  __device__ void operator()(const MovePackArgs& args) const {
    const auto pack = tilekit::load_pack<4>(args.x.data() + args.from);  // Load
    tilekit::store_pack(args.y.data() + args.to, pack);                  // Store
  }
};
