// An mbarrier that counts bytes, and two ways to deliver them. They need sm_90. <cuda/ptx> has the
// same, but only in toolkits newer than the oldest that Warpsmith supports.
#pragma once

#include <cstdint>

#include "../../prototypes/hopper/wgmma/ptx.cuh"

namespace warpsmith {

struct Mbarrier {
  uint64_t state;

  __device__ uint32_t address() const { return hopper_wgmma::ptx::shared_address(&state); }

  // For one arrival a phase.
  __device__ void init() { hopper_wgmma::ptx::barrier_init(address(), 1); }

  __device__ void arrive_expecting(uint32_t bytes) {
    hopper_wgmma::ptx::barrier_arrive_expecting(address(), bytes);
  }

  // `FromCluster` if another block delivers the bytes.
  template <bool FromCluster = false>
  __device__ bool has_ended(uint32_t parity) {
    uint32_t ended;
#define TRY_WAIT(scope)                                                  \
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire." scope \
               ".shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"   \
               : "=r"(ended)                                             \
               : "r"(address()), "r"(parity)                             \
               : "memory")
    if constexpr (FromCluster) TRY_WAIT("cluster");
    if constexpr (!FromCluster) TRY_WAIT("cta");
#undef TRY_WAIT
    return ended;
  }

  // From global to shared memory.
  __device__ void copy_in(void* to, const void* from, uint32_t bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(hopper_wgmma::ptx::shared_address(to)),
        "l"(from), "r"(bytes), "r"(address())
        : "memory");
  }

  // Both this barrier and `to` lie in another block of the cluster.
  __device__ void store_async(uint4* to, uint4 value) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
        " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(hopper_wgmma::ptx::shared_address(to)),
        "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w), "r"(address())
        : "memory");
  }
};

}  // namespace warpsmith
