// Fills every SM's shared memory, which keeps whatever the last kernel left there.
//
// A kernel that reads shared memory before it writes it is otherwise right for as long as those
// leftovers are harmless, as they usually are in a test and need not be in a model.
#pragma once

#include <cstdint>

#include "../cuda_check.cuh"
#include "grid.cuh"

namespace warpsmith::judge {

static __global__ void poison_shared_kernel(uint32_t word, int count) {
  extern __shared__ uint32_t words[];
  // Volatile, since nothing here reads them.
  volatile uint32_t* const target = words;
  for (int i = threadIdx.x; i < count; i += kBlockThreads) target[i] = word;
}

class SharedPoison {
 public:
  SharedPoison() {
    constexpr const char* kAction = "preparing to fill shared memory";
    cuda_check(cudaDeviceGetAttribute(&sms_, cudaDevAttrMultiProcessorCount, 0), kAction);
    cuda_check(cudaDeviceGetAttribute(&bytes_, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0),
               kAction);
    cuda_check(cudaFuncSetAttribute(poison_shared_kernel,
                                    cudaFuncAttributeMaxDynamicSharedMemorySize, bytes_),
               kAction);
  }

  // Each block takes all of an SM's shared memory, so the first wave reaches every SM.
  void enqueue(uint8_t poison, cudaStream_t stream) const {
    poison_shared_kernel<<<2 * sms_, kBlockThreads, bytes_, stream>>>(poison * 0x01010101u,
                                                                      bytes_ / 4);
    cuda_check(cudaGetLastError(), "filling shared memory");
  }

 private:
  int sms_ = 0, bytes_ = 0;
};

}  // namespace warpsmith::judge
