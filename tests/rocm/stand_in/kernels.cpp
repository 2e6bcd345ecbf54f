// Code objects and launches. The one kernel that it can run is the fixture's `Blend`.
#include <elf.h>

#include <cstdlib>

#include "model.hpp"

struct ihipModule_t {
  const char* image;
  std::string contents_at_load;
  /// The fixture's one variable, once it is asked for.
  char* spare = nullptr;
};

struct ihipModuleSymbol_t {
  hipModule_t module;
  std::string name;
};

namespace {

/// Written out apart from tilekit's own description, with the padding named.
struct BlendArgs {
  uint8_t keep, padding_1[7];
  const uint32_t* x;
  uint64_t x_len;
  uint16_t offset, padding_2[3];
  uint32_t* y;
  uint64_t y_len;
  uint32_t blocks, padding_3;
};
constexpr unsigned blend_max_threads = 128;

/// The low byte of `e_flags`, from LLVM's AMDGPU guide.
const std::map<std::string, unsigned> machines{
    {"gfx90a", 0x3f},  {"gfx942", 0x4c},  {"gfx950", 0x4f},  {"gfx1030", 0x36},
    {"gfx1100", 0x41}, {"gfx1101", 0x46}, {"gfx1200", 0x48},
};

bool has_symbol(const char* image, const std::string& name) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(image + header.e_shoff);
  for (const auto* table = sections; table != sections + header.e_shnum; ++table) {
    if (table->sh_type != SHT_DYNSYM) continue;
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(image + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof(Elf64_Sym); ++i) {
      if (name == image + sections[table->sh_link].sh_offset + symbols[i].st_name) return true;
    }
  }
  return false;
}

}  // namespace

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  ENTER;
  REQUIRE(uintptr_t(image) % 8 == 0, "the image is not aligned");
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  REQUIRE(!memcmp(image, ELFMAG, SELFMAG) && header.e_machine == EM_AMDGPU, "it is no code object");
  REQUIRE(header.e_type == ET_DYN, "the code object is not linked");
  const std::string& target = cards()[current_card];
  REQUIRE((header.e_flags & 0xff) == machines.at(target.substr(0, target.find(':'))),
          "the code object is for another card");
  const auto* bytes = static_cast<const char*>(image);
  *module = open_handle("module", new ihipModule_t{bytes, {bytes, header.e_shoff}});
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(module, "module");
  REQUIRE(!is_needed(module), "a kernel of it is queued");
  const std::string& loaded = module->contents_at_load;
  REQUIRE(!memcmp(module->image, loaded.data(), loaded.size()), "the image did not outlive it");
  handles.erase(module);
  memory.erase(module->spare);
  return planned;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  ENTER;
  REQUIRE_HANDLE(module, "module");
  if (!has_symbol(module->image, name + std::string(".kd"))) return last_error = hipErrorNotFound;
  *function = new ihipModuleSymbol_t{module, name};
  return hipSuccess;
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* bytes, hipModule_t module,
                              const char* name) {
  ENTER;
  REQUIRE_HANDLE(module, "module");
  if (!has_symbol(module->image, name)) return last_error = hipErrorNotFound;
  *bytes = 3 * sizeof(uint32_t);
  if (!module->spare) {
    module->spare = new char[*bytes]{};
    memory[module->spare] = {Memory::plain, current_card, *bytes};
  }
  *address = module->spare;
  return hipSuccess;
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function,
                                                              int threads, size_t) {
  ENTER;
  REQUIRE_HANDLE(function->module, "module");
  REQUIRE(threads > 0, "the block is empty");
  *blocks = 2048 / threads;
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void** parameters, void** extra) {
  ENTER;
  REQUIRE_HANDLE(function->module, "module");
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(!stream->captured || atoi(getenv("STAND_IN_VERSION")) >= 60000000,
          "HIP 5 does not capture it");
  for (const uint64_t threads :
       {uint64_t(grid_x) * block_x, uint64_t(grid_y) * block_y, uint64_t(grid_z) * block_z}) {
    REQUIRE(threads != 0 && threads < 1ull << 32, "an axis has no threads, or 2^32 or more");
  }
  REQUIRE(shared_bytes <= 64 << 10, "there is not so much shared memory");
  REQUIRE(!parameters && extra, "only `extra` is documented to work");
  REQUIRE(extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE &&
              extra[4] == HIP_LAUNCH_PARAM_END,
          "`extra` is malformed");

  REQUIRE(function->name.find("Blend") != std::string::npos, "the stand-in cannot run this kernel");
  REQUIRE(uint64_t(block_x) * block_y * block_z <= blend_max_threads,
          "the block is over its bound");
  REQUIRE(*static_cast<size_t*>(extra[3]) == sizeof(BlendArgs), "the arguments' size is wrong");
  BlendArgs args;
  memcpy(&args, extra[1], sizeof(args));
  const BlendArgs clean{args.keep, {},     args.x,     args.x_len,  args.offset,
                        {},        args.y, args.y_len, args.blocks, 0};
  REQUIRE(!memcmp(&args, &clean, sizeof(args)), "the arguments' padding is not zero");
  REQUIRE(grid_x == args.blocks && grid_y == 1 && grid_z == 1, "the grid is not the policy's");
  const auto blend = [args] {
    for (size_t i = 0; i < args.x_len; ++i)
      args.y[i] = args.y[i] * args.keep + args.x[i] + args.offset;
  };
  const std::vector<Access> accesses{{args.x, args.x_len * 4, false},
                                     {args.y, args.y_len * 4, true}};
  return submit(__func__, *stream, {accesses, blend, function->module});
}

extern "C" hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned grid_x,
                                                       unsigned grid_y, unsigned grid_z,
                                                       unsigned block_x, unsigned block_y,
                                                       unsigned block_z, unsigned shared_bytes,
                                                       hipStream_t stream, void** parameters) {
  ENTER;
  REQUIRE(!stream->captured, "some releases do not capture it");
  REQUIRE(uint64_t(grid_x) * grid_y * grid_z <= 104 * (2048 / (block_x * block_y * block_z)),
          "the grid cannot be resident");
  size_t bytes = sizeof(BlendArgs);
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, parameters[0], HIP_LAUNCH_PARAM_BUFFER_SIZE,
                   &bytes, HIP_LAUNCH_PARAM_END};
  return hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                               shared_bytes, stream, nullptr, extra);
}
