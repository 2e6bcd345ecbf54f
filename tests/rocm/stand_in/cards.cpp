// Cards, their limits, and errors.
#include <cstdlib>

#include "model.hpp"

#define REQUIRE_CARD(card) REQUIRE(size_t(card) < cards().size(), "no such card")

hipError_t hipGetLastError() {
  const hipError_t last = last_error;
  last_error = hipSuccess;
  return last;
}
const char* hipGetErrorName(hipError_t) { return "hipErrorStandIn"; }
const char* hipGetErrorString(hipError_t) { return "the stand-in refused"; }

hipError_t hipRuntimeGetVersion(int* version) {
  ENTER;
  *version = atoi(getenv("STAND_IN_VERSION"));
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int* count) {
  ENTER;
  *count = cards().size();
  return cards().empty() ? last_error = hipErrorNoDevice : hipSuccess;
}

hipError_t hipGetDevice(int* card) {
  ENTER;
  *card = current_card;
  return hipSuccess;
}

hipError_t hipSetDevice(int card) {
  ENTER;
  REQUIRE_CARD(card);
  current_card = card;
  return hipSuccess;
}

hipError_t hipDeviceGetName(char* name, int len, hipDevice_t card) {
  ENTER;
  REQUIRE_CARD(card);
  snprintf(name, len, "Stand-in %d", card);
  return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t card) {
  ENTER;
  REQUIRE_CARD(card);
  *bytes = card_bytes;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int card) {
  ENTER;
  REQUIRE_CARD(card);
  *properties = {};
  strcpy(properties->gcnArchName, cards()[card].c_str());
  return hipSuccess;
}

// From ROCm 6, whose layout the headers of ROCm 5 do not have.
extern "C" hipError_t hipGetDevicePropertiesR0600(char* properties, int card) {
  ENTER;
  REQUIRE_CARD(card);
  memset(properties, 0, 1472);
  strcpy(properties + 1160, cards()[card].c_str());
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int card) {
  ENTER;
  REQUIRE_CARD(card);
  // The values differ, so that a mix-up shows.
  const std::map<hipDeviceAttribute_t, int> values{
      {hipDeviceAttributeWarpSize, cards()[card].rfind("gfx9", 0) == 0 ? 64 : 32},
      {hipDeviceAttributeMultiprocessorCount, 104},
      {hipDeviceAttributeMaxThreadsPerMultiProcessor, 2048},
      {hipDeviceAttributeMaxThreadsPerBlock, 1024},
      {hipDeviceAttributeMaxBlockDimX, 1023},
      {hipDeviceAttributeMaxBlockDimY, 1022},
      {hipDeviceAttributeMaxBlockDimZ, 1021},
      {hipDeviceAttributeMaxGridDimX, 0x7fffffff},
      {hipDeviceAttributeMaxGridDimY, 65535},
      {hipDeviceAttributeMaxGridDimZ, 65534},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, 64 << 10},
      {hipDeviceAttributeL2CacheSize, 8 << 20},
      {hipDeviceAttributeMemoryPoolsSupported, atoi(getenv("STAND_IN_POOLS"))},
  };
  REQUIRE(values.count(attribute), "the stand-in does not know this attribute");
  *value = values.at(attribute);
  return hipSuccess;
}
