// Split-K on the chip: a cluster sums its partial tiles through distributed shared memory.
//
// Each block lays its FP32 tile over its own ring, which is idle by then. Each then takes a share
// of the elements, adds all the blocks' values in the order of their ranks, so that every run gives
// the same bits, and writes C. No workspace, atomic or second launch is needed.
#pragma once

#include <cstdint>

#include "config.cuh"
#include "element.cuh"
#include "ptx.cuh"
#include "schedule.cuh"
#include "tensor_map.cuh"

namespace hopper_wgmma {

template <typename Cfg>
class ClusterSum {
 public:
  using Output = typename Cfg::Output;

  // `thread` counts from 0 across the consumers.
  __device__ ClusterSum(uint32_t shared_base, int thread) : base_(shared_base), thread_(thread) {}

  // Every consumer thread of the cluster calls this, after its last multiply has finished.
  __device__ __forceinline__ void run(const float (&d)[Cfg::kAccumulators], const Matrix<Output>& c,
                                      Tile tile, int rank, int splits) const {
    // The other consumer may still be reading the ring.
    ptx::named_sync(kRingIdleBarrier, Cfg::kConsumerThreads);
    lay_out(d);
    ptx::cluster_sync();
    const int rows = min(int64_t{Cfg::kTileM}, c.rows - tile.row);
    const int stride = splits * Cfg::kConsumerThreads;
#pragma unroll 1
    for (int quad = rank * Cfg::kConsumerThreads + thread_; quad < rows * kQuadsInRow;
         quad += kBatch * stride) {
      sum_batch(c, tile, quad, stride, rows * kQuadsInRow, splits);
    }
    // A block must not exit while another reads its shared memory.
    ptx::cluster_meet();
  }

  // Every other thread calls this, since the cluster's barrier counts them all.
  static __device__ __forceinline__ void attend() {
    ptx::cluster_sync();
    ptx::cluster_meet();
  }

 private:
  // A quad is four neighbours in a row, the most that one load brings. A thread reads several
  // from a block before it adds any, because another SM's memory is hundreds of cycles away.
  static constexpr int kQuadsInRow = Cfg::kTileN / 4;
  static constexpr int kBatch = 4;

  __device__ uint32_t address(int row, int col) const {
    return base_ + row * Cfg::kSumPitchBytes + col * int{sizeof(float)};
  }

  // wgmma.cuh says which elements a lane holds.
  __device__ __forceinline__ void lay_out(const float (&d)[Cfg::kAccumulators]) const {
    const int lane = thread_ % kWarpThreads;
    const int row = thread_ / kWarpThreads * Cfg::kWarpRows + lane / 4;
#pragma unroll
    for (int j = 0; j < Cfg::kTileN / 8; ++j) {
      const int col = 8 * j + 2 * (lane % 4);
      ptx::store_shared(address(row, col), float2{d[4 * j], d[4 * j + 1]});
      ptx::store_shared(address(row + 8, col), float2{d[4 * j + 2], d[4 * j + 3]});
    }
  }

  // Sums and writes quads first, first + stride and so on, as far as they lie before `end`.
  __device__ __forceinline__ void sum_batch(const Matrix<Output>& c, Tile tile, unsigned first,
                                            unsigned stride, unsigned end, int splits) const {
    float4 sums[kBatch] = {};
#pragma unroll 2
    for (int rank = 0; rank < splits; ++rank) {
      float4 parts[kBatch] = {};
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const unsigned quad = first + i * stride;
        const uint32_t from = address(quad / kQuadsInRow, quad % kQuadsInRow * 4);
        if (quad < end) parts[i] = ptx::load_from_block(from, rank);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        sums[i] = {sums[i].x + parts[i].x, sums[i].y + parts[i].y, sums[i].z + parts[i].z,
                   sums[i].w + parts[i].w};
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const unsigned quad = first + i * stride;
      const int64_t row = tile.row + quad / kQuadsInRow;
      const int64_t col = tile.col + quad % kQuadsInRow * 4;
      // C suits TMA, so a quad is aligned, and one that crosses the edge ends in the row's padding.
      if (quad < end && col < c.cols) {
        *reinterpret_cast<uint2*>(c.data + row * c.pitch + col) = {
            ElementTraits<Output>::pack(sums[i].x, sums[i].y),
            ElementTraits<Output>::pack(sums[i].z, sums[i].w)};
      }
    }
  }

  uint32_t base_;
  int thread_;
};

}  // namespace hopper_wgmma
