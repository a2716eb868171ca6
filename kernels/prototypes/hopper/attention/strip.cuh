// A warp's own piece of shared memory, through which its queries arrive and its output leaves.
//
// Queries spend a tile in registers, so one buffer serves both. At the end of a tile the next
// queries are read from it, the output is written in their place, and once TMA has taken that, the
// queries after next are sent for. No other warp is involved, so none is waited for.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>

#include <cstdint>

#include "../wgmma/element.cuh"
#include "config.cuh"
#include "tensor.cuh"

namespace hopper_attention {

template <typename Cfg>
class StripBuffer {
 public:
  __device__ StripBuffer(uint32_t shared_base, int warp)
      : buffer_(shared_base + warp * Cfg::kStripBytes),
        barrier_(shared_base + Cfg::kStripBarrierOffset + warp * kBarrierBytes) {}

  static __device__ void init_barriers(uint32_t shared_base) {
    for (int warp = 0; warp < Cfg::kConsumerWarps; ++warp) {
      ptx::barrier_init(StripBuffer(shared_base, warp).barrier_, 1);
    }
  }

  __device__ void request_queries(const CUtensorMap& q, Corner at) const {
    if (ptx::elect_one()) {
      ptx::tma_store_wait<0>();
      ptx::barrier_arrive_expecting(barrier_, Cfg::kStripBytes);
#pragma unroll
      for (int slab = 0; slab < Cfg::kSlabs; ++slab) {
        load_box(buffer_ + slab * Cfg::kStripSlabBytes, q, in_slab(at, slab), barrier_);
      }
    }
    __syncwarp();
  }

  // The barrier completes one phase for each tile.
  __device__ void read_queries(typename Cfg::Queries& queries, int nth) const {
    ptx::barrier_wait(barrier_, nth % 2);
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      load_matrices(&queries[4 * square], row_address(square));
    }
  }

  // Writes the sums, with each of a thread's two rows multiplied by its factor.
  __device__ void write_output(const CUtensorMap& o, Corner at, const typename Cfg::Sums& sums,
                               const float (&factors)[2]) const {
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      const auto pair = [&](int i) {
        const float* values = &sums[8 * square + 2 * i];
        return hopper_wgmma::ElementTraits<__nv_bfloat16>::pack(values[0] * factors[i % 2],
                                                                values[1] * factors[i % 2]);
      };
      ptx::store_matrices(row_address(square), pair(0), pair(1), pair(2), pair(3));
    }
    ptx::fence_for_tma();
    __syncwarp();
    if (ptx::elect_one()) {
#pragma unroll
      for (int slab = 0; slab < Cfg::kSlabs; ++slab) {
        ptx::tma_store_3d(o, at.batch, at.row, in_slab(at, slab).col,
                          buffer_ + slab * Cfg::kStripSlabBytes);
      }
    }
    __syncwarp();
  }

  // Waits until TMA has read the last output.
  __device__ void drain() const {
    if (ptx::elect_one()) ptx::tma_store_wait<0>();
    __syncwarp();
  }

 private:
  // ldmatrix and stmatrix move a square of 16 x 16 values at a time.
  static constexpr int kSquares = Cfg::kDim / kDepth;
  static constexpr int kSlabSquares = kSlabCols / kDepth;

  static __device__ Corner in_slab(Corner at, int slab) {
    return {at.batch, at.row, at.col + slab * kSlabCols};
  }

  // Lanes 0 to 15 point at the left halves of a square's rows, and the others at the right halves.
  __device__ uint32_t row_address(int square) const {
    const int lane = threadIdx.x % kWarpThreads;
    const int row = lane % kStripRows;
    const int chunk = square % kSlabSquares * 2 + lane / kStripRows;
    return buffer_ + square / kSlabSquares * Cfg::kStripSlabBytes + row * kSwizzleRowBytes +
           (chunk ^ row % kSwizzleRows) * kChunkBytes;
  }

  uint32_t buffer_;
  uint32_t barrier_;
};

}  // namespace hopper_attention
