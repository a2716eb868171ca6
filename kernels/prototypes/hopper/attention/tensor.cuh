// TMA on a tensor [batch, seq, heads * dim], and ldmatrix to read what it delivers.
//
// The batch is a dimension of its own, so a box that runs past the end of a sequence is filled with
// zeros, or clipped, and never reaches into the next sequence.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>

#include <cstdint>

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
inline CUtensorMap make_tensor_map(const __nv_bfloat16* data, int64_t batch, int64_t seq,
                                   int64_t cols, uint32_t box_rows) {
  const int64_t row_bytes = cols * kElementBytes;
  hopper_wgmma::MapOptions options;
  options.next_line = false;  // It may be another head's.
  return hopper_wgmma::make_tensor_map(
      CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, data,
      {{cols, 0, kSlabCols}, {seq, row_bytes, box_rows}, {batch, seq * row_bytes, 1}}, options);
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

// Loads four 8x8 matrices of 16-bit values. Lane 8i + r passes the address of row r of matrix i.
__device__ __forceinline__ void load_matrices(uint32_t* four, uint32_t row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
               : "r"(row_address)
               : "memory");
}

}  // namespace hopper_attention
