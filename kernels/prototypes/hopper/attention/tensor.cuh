// TMA on a tensor [batch, seq, heads * dim], and ldmatrix to read what it delivers.
//
// The batch is a dimension of its own, so a box that runs past the end of a sequence is filled with
// zeros, or clipped, and never reaches into the next sequence.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>

#include <cstdint>
#include <string>

#include "../wgmma/tensor_map.cuh"
#include "config.cuh"

namespace hopper_attention {

// A box's first element.
struct Corner {
  int batch;
  int row;
  int col;
};

// A map for boxes of `box_rows` rows of one slab, with the 128-byte swizzle.
inline CUtensorMap make_tensor_map(const __nv_bfloat16* data, uint64_t batch, uint64_t seq,
                                   uint64_t cols, uint32_t box_rows) {
  static const auto encode = hopper_wgmma::find_tensor_map_encoder();
  constexpr int kRank = 3;
  const cuuint64_t size[kRank] = {cols, seq, batch};
  const cuuint64_t stride_bytes[kRank - 1] = {cols * kElementBytes, seq * cols * kElementBytes};
  const cuuint32_t box[kRank] = {kSlabCols, box_rows, 1};
  const cuuint32_t every_element[kRank] = {1, 1, 1};
  CUtensorMap map;
  const CUresult status = encode(
      &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, kRank, const_cast<__nv_bfloat16*>(data), size,
      stride_bytes, box, every_element, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    hopper_wgmma::fail("cannot make a tensor map: CUresult " + std::to_string(status));
  }
  return map;
}

// With more than one block, each of the cluster's gets the box and the credit, at the same offsets.
__device__ __forceinline__ void load_box(uint32_t box, const CUtensorMap& map, Corner at,
                                         uint32_t barrier, int blocks = 1) {
  if (blocks == 1) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(box),
        "l"(&map), "r"(at.col), "r"(at.row), "r"(at.batch), "r"(barrier)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(box),
        "l"(&map), "r"(at.col), "r"(at.row), "r"(at.batch), "r"(barrier),
        "h"(static_cast<uint16_t>((1 << blocks) - 1))
        : "memory");
  }
}

// Starts a store, as a bulk group of its own.
__device__ __forceinline__ void store_box(const CUtensorMap& map, Corner at, uint32_t box) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.col), "r"(at.row), "r"(at.batch), "r"(box)
      : "memory");
}

// Loads four 8x8 matrices of 16-bit values. Lane 8i + r passes the address of row r of matrix i.
__device__ __forceinline__ void load_matrices(uint32_t* four, uint32_t row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
               : "r"(row_address)
               : "memory");
}

}  // namespace hopper_attention
