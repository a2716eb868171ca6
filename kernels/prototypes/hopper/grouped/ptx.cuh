// The PTX that this lane needs beyond the wgmma lane's. A uint32_t address is in shared memory.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "../wgmma/ptx.cuh"

namespace hopper_grouped::ptx {

using namespace hopper_wgmma::ptx;

// As tma_load, from matrix number `plane` of a stack, with a policy for L2.
__device__ __forceinline__ void tma_load_3d(uint32_t box, const CUtensorMap& map, int plane,
                                            int row, int col, uint32_t barrier, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(box),
      "l"(&map), "r"(col), "r"(row), "r"(plane), "r"(barrier), "l"(policy)
      : "memory");
}

// As tma_store, into matrix number `plane` of a stack.
__device__ __forceinline__ void tma_store_3d(const CUtensorMap& map, int plane, int row, int col,
                                             uint32_t box) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(col), "r"(row), "r"(plane), "r"(box)
      : "memory");
}

// As store_matrices, but each matrix is transposed: a lane's address receives one of its columns.
__device__ __forceinline__ void store_matrices_transposed(uint32_t address, uint32_t m0,
                                                          uint32_t m1, uint32_t m2, uint32_t m3) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
      "r"(m0), "r"(m1), "r"(m2), "r"(m3)
      : "memory");
}

__device__ __forceinline__ void store_four(uint32_t address, int4 words) {
  asm volatile("st.shared.v4.s32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words.x),
               "r"(words.y), "r"(words.z), "r"(words.w)
               : "memory");
}

__device__ __forceinline__ int4 load_four(uint32_t address) {
  int4 words;
  asm volatile("ld.shared.v4.s32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(address)
               : "memory");
  return words;
}

}  // namespace hopper_grouped::ptx
