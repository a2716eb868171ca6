// The sizes that follow from a head's width and a tiling, and the shared-memory layout.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../wgmma/hardware.cuh"
#include "../wgmma/ptx.cuh"
#include "options.cuh"

namespace hopper_attention {

namespace ptx = hopper_wgmma::ptx;
using hopper_wgmma::kChunkBytes;
using hopper_wgmma::kSwizzleBytes;
using hopper_wgmma::kSwizzleRowBytes;
using hopper_wgmma::kSwizzleRows;
using hopper_wgmma::kWarpgroupThreads;
using hopper_wgmma::kWarpgroupWarps;
using hopper_wgmma::kWarpThreads;

constexpr int kElementBytes = 2;
constexpr int kBarrierBytes = 8;

// A warp's share of a wgmma is 16 rows, and one wgmma sums 16 terms.
constexpr int kStripRows = 16;
constexpr int kDepth = 16;

// A swizzled row holds 64 values, so a head of 128 lies in shared memory as two slabs of columns.
constexpr int kSlabCols = kSwizzleRowBytes / kElementBytes;

template <int Dim, int Consumers>
struct Config {
  static constexpr int kDim = Dim;
  static constexpr int kKeys = Consumers == 2 ? KEYS_FOR_TWO : KEYS_FOR_THREE;
  static constexpr int kConsumers = Consumers;
  static constexpr int kSlabs = Dim / kSlabCols;
  static constexpr int kConsumerWarps = Consumers * kWarpgroupWarps;
  static constexpr int kThreads = (1 + Consumers) * kWarpgroupThreads;

  // The block starts with an equal share for every thread, and the producer gives most of its own
  // away. setmaxnreg counts in eights.
  static constexpr int kRegistersAtLaunch = 65536 / kThreads / 8 * 8;
  static constexpr int kProducerRegisters = Consumers == 2 ? 24 : 32;
  static constexpr int kConsumerRegisters =
      ((1 + Consumers) * kRegistersAtLaunch - kProducerRegisters) / Consumers / 8 * 8;

  // Shared memory holds a strip for each consumer warp, then the ring, then the barriers.
  static constexpr int kStripSlabBytes = kStripRows * kSwizzleRowBytes;
  static constexpr int kStripBytes = kSlabs * kStripSlabBytes;
  static constexpr int kSlabBytes = kKeys * kSwizzleRowBytes;
  static constexpr int kBlockBytes = kSlabs * kSlabBytes;
  static constexpr int kStageBytes = 2 * kBlockBytes;
  static constexpr int kRingOffset = kConsumerWarps * kStripBytes;
  static constexpr int kSpareBytes = 2 * kSwizzleBytes;  // To align the start, and for barriers.
  static constexpr int kStages = std::min(
      RING_STAGES, (hopper_wgmma::kSharedLimitBytes - kSpareBytes - kRingOffset) / kStageBytes);
  static constexpr int kRingBarrierOffset = kRingOffset + kStages * kStageBytes;
  static constexpr int kStripBarrierOffset = kRingBarrierOffset + 2 * kStages * kBarrierBytes;
  static constexpr int kSharedBytes = kRingBarrierOffset + kSpareBytes;

  // A thread's registers. Scores and sums are FP32, and queries and weights are pairs of BF16.
  using Queries = uint32_t[Dim / 4];
  using Scores = float[kKeys / 2];
  using Weights = uint32_t[kKeys / 4];
  using Sums = float[Dim / 2];

  static_assert(Consumers == 2 || Consumers == 3, "two or three consumers take turns");
  static_assert(kStages >= 2, "the ring needs two stages");
};

}  // namespace hopper_attention
