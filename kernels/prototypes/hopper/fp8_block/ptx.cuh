// The PTX that this lane needs beyond the wgmma lane's. A uint32_t address is in shared memory.
#pragma once

#include <cstdint>

#include "../hinted_load.cuh"
#include "../wgmma/ptx.cuh"
#include "../wgmma/wgmma.cuh"

namespace hopper_fp8_block {

namespace hinted = hopper_wgmma::hinted;
namespace wgmma = hopper_wgmma::wgmma;

namespace ptx {

using namespace hopper_wgmma::ptx;

// As tma_load, from a map with one dimension.
__device__ __forceinline__ void tma_load_1d(uint32_t box, const CUtensorMap& map, int first,
                                            uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2}], [%3];" ::"r"(box),
      "l"(&map), "r"(first), "r"(barrier)
      : "memory");
}

__device__ __forceinline__ void store_two(uint32_t address, int2 words) {
  asm volatile("st.shared.v2.s32 [%0], {%1, %2};" ::"r"(address), "r"(words.x), "r"(words.y)
               : "memory");
}

__device__ __forceinline__ int2 load_two(uint32_t address) {
  int2 words;
  asm volatile("ld.shared.v2.s32 {%0, %1}, [%2];"
               : "=r"(words.x), "=r"(words.y)
               : "r"(address)
               : "memory");
  return words;
}

__device__ __forceinline__ float load_float(uint32_t address) {
  float value;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address) : "memory");
  return value;
}

__device__ __forceinline__ float2 load_two_floats(uint32_t address) {
  float2 value;
  asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
               : "=f"(value.x), "=f"(value.y)
               : "r"(address)
               : "memory");
  return value;
}

__device__ __forceinline__ float4 load_four_floats(uint32_t address) {
  float4 value;
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w)
               : "r"(address)
               : "memory");
  return value;
}

// Writes at the same offset in the cluster's block number `rank`.
__device__ __forceinline__ void store_four_in_block(uint32_t address, uint32_t rank, float4 value) {
  asm volatile(
      "{ .reg .b32 mapped;\n"
      "  mapa.shared::cluster.u32 mapped, %0, %1;\n"
      "  st.shared::cluster.v4.f32 [mapped], {%2, %3, %4, %5}; }" ::"r"(address),
      "r"(rank), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
      : "memory");
}

// The two halves of ptx::cluster_meet, for work to go between them.
__device__ __forceinline__ void cluster_check_in() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ __forceinline__ void cluster_await_all() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

}  // namespace ptx
}  // namespace hopper_fp8_block
