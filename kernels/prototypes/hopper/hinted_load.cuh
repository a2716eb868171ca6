// TMA loads that tell L2 how long to keep what they read.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace hopper_wgmma::hinted {

// With `read_once` the lines are the first to be evicted, so a stream of weights does not push out
// data that will be read again. Otherwise the policy is that of a load with no hint. createpolicy's
// evict_normal differs from it, and slows blocks that read the same lines.
__device__ __forceinline__ uint64_t policy(bool read_once) {
  constexpr uint64_t kNoHint = uint64_t{1} << 60;
  uint64_t evict_first;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(evict_first));
  return read_once ? evict_first : kNoHint;
}

// As ptx::tma_load.
__device__ __forceinline__ void tma_load(uint32_t box, const CUtensorMap& map, int row, int col,
                                         uint32_t barrier, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(box),
      "l"(&map), "r"(col), "r"(row), "r"(barrier), "l"(policy)
      : "memory");
}

}  // namespace hopper_wgmma::hinted
