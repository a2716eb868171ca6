// Stands in for libcuda, to describe a card that is not there. It runs nothing.
// Build with NAME, UUID (15 characters), CAPABILITY and SMS defined. FAKE_CARDS says how many there
// are, and FAKE_DRIVER which CUDA the driver is for.
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags) {
  return flags;
}

int cuDeviceGetCount(int* count) {
  const char* cards = getenv("FAKE_CARDS");
  *count = cards ? atoi(cards) : 1;
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDriverGetVersion(int* version) {
  const char* stated = getenv("FAKE_DRIVER");
  *version = stated ? atoi(stated) : 13000;
  return 0;
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  *bytes = (size_t)80 << 30;
  return device < 0;
}

int cuDeviceGetUuid_v2(char* uuid, int device) {
  memcpy(uuid, UUID, 15);
  uuid[15] = device;
  return device < 0;
}

int cuDeviceGetName(char* name, int length, int device) {
  strncpy(name, NAME, length);
  return device < 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  // By CUdevice_attribute: SMs, memory clock, bus width, L2, and the compute capability.
  const int values[128] = {[16] = SMS,      [36] = 2619000,         [37] = 5120,
                           [38] = 50 << 20, [75] = CAPABILITY / 10, [76] = CAPABILITY % 10};
  *value = values[attribute];
  return device < 0;
}
