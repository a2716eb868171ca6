// The sizes that follow from a choice of operands and tiling, and the shared-memory layout.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hardware.cuh"
#include "options.cuh"

namespace hopper_wgmma {

// The block's named barriers. Number 0 belongs to __syncthreads.
constexpr int kRingIdleBarrier = 1;
constexpr int kFirstTurnBarrier = 2;  // One for each consumer.

// What a lane multiplies. A is always K-major; b[k,n] is MN-major, and b[n,k] K-major.
template <typename In, typename Out, Major BMajor>
struct Operands {
  using Element = In;
  using Output = Out;
  static constexpr Major kBMajor = BMajor;
  static_assert(sizeof(In) == 2 || BMajor == Major::kK, "wgmma transposes only 16-bit types");
  static_assert(sizeof(Out) == 2, "stmatrix moves 16-bit values");
};

// A block's tile of C, and the cluster's shape. `Down` blocks, one above the other, share their B
// by multicast, and `Across` blocks, side by side, share their A.
template <int TileM, int TileN, int Down, int Across = 1>
struct Tiling {
  static constexpr int kTileM = TileM;
  static constexpr int kTileN = TileN;
  static constexpr int kDown = Down;
  static constexpr int kAcross = Across;
  static constexpr int kSharers = Down * Across;
  static_assert(TileM == 64 || TileM == 128, "a tile has 64 rows for each of one or two consumers");
  static_assert(TileN % 16 == 0 && TileN >= 64 && TileN <= 256, "a tile is one to four boxes wide");
  static_assert(kSharers <= kMaxClusterSize && (kSharers & (kSharers - 1)) == 0);

  // This block's place in its cluster, which is a run of consecutive blocks.
  static __device__ int down() { return blockIdx.x % kDown; }
  static __device__ int across() { return blockIdx.x / kDown % kAcross; }
};

template <typename Ops, typename Til>
struct Config : Ops, Til {
  using Ops::kBMajor;
  using Til::kAcross;
  using Til::kDown;
  using Til::kSharers;
  using Til::kTileM;
  using Til::kTileN;
  static constexpr int kElementBytes = sizeof(typename Ops::Element);
  static constexpr int kRasterGroup = std::max(RASTER_GROUP * 2 / kDown, 1);

  // One wgmma covers 64 rows, 16 for each warp, and 32 bytes of K.
  static constexpr int kMmaM = 64;
  static constexpr int kMmaKBytes = 32;
  static constexpr int kMmaK = kMmaKBytes / kElementBytes;
  static constexpr int kWarpRows = kMmaM / kWarpgroupWarps;

  // The tensor cores keep too few bits when they sum FP8 products, so each stage is summed apart
  // and then promoted: added to FP32 totals. Beside 128 totals a thread has room for 64 such sums,
  // so the widest tile is multiplied in two halves.
  static constexpr bool kPromotes = kElementBytes == 1;
  static constexpr int kMmaN = kPromotes && kTileN == 256 ? 128 : kTileN;

  static constexpr int kConsumers = kTileM / kMmaM;
  static constexpr int kConsumerWarps = kConsumers * kWarpgroupWarps;
  static constexpr int kConsumerThreads = kConsumerWarps * kWarpThreads;
  static constexpr int kThreads = kWarpgroupWarps * kWarpThreads + kConsumerThreads;
  static constexpr bool kTakesTurns = FP8_TAKE_TURNS && kPromotes && kConsumers == 2;

  // With two consumers a thread starts with 168 registers (65536 / 384, rounded down to a multiple
  // of 8). Wide tiles need more, and the warpgroups can trade within a total of 3 x 168.
  static constexpr bool kTradesRegisters = kConsumers == 2 && kTileN > 128;
  static constexpr int kProducerRegisters = 24;
  static constexpr int kConsumerRegisters = 240;

  static constexpr int kTileK = kSwizzleRowBytes / kElementBytes;  // A stage of A is a single box.
  static constexpr int kAccumulators = kWarpRows * kTileN / kWarpThreads;  // For each thread.

  // A stage is A's box (kTileM rows), then B's boxes in the order of N. An MN-major box is kTileK
  // rows of 128 bytes of N. A K-major one has a row for each N, and each sharer fetches one box.
  // Where a tile ends inside an MN-major box, the rest of that box is fetched and not used.
  static constexpr int kBBoxN = kBMajor == Major::kK ? kTileN / kDown : kTileK;
  static constexpr int kBBoxes = (kTileN + kBBoxN - 1) / kBBoxN;
  static constexpr int kALoadM = kTileM / kAcross;
  static constexpr int kABytes = kTileM * kSwizzleRowBytes;
  static constexpr int kBBoxBytes = kBBoxN * kSwizzleRowBytes;
  // Sharers that cannot take the same number of boxes each fetch a part of every box's depth.
  static constexpr bool kSharesByDepth = kBBoxes % kDown != 0;
  static constexpr int kBLoadK = kSharesByDepth ? kTileK / kDown : kTileK;
  static constexpr int kStageBytes = kABytes + kBBoxes * kBBoxBytes;

  // C leaves in boxes of one warp's rows, each through a buffer. A buffer for every box of the
  // widest tile would cost the ring its fourth stage, so there a warp alternates between two.
  static constexpr int kCBoxCols = kSwizzleRowBytes / sizeof(typename Ops::Output);
  static constexpr int kCBoxes = (kTileN + kCBoxCols - 1) / kCBoxCols;
  static constexpr bool kStagesWholeTile = kTileN < 256 || (kPromotes && FP8_STAGE_WHOLE_TILE);
  static constexpr bool kOverlapStores = OVERLAP_STORES && !kStagesWholeTile && !kPromotes;
  static constexpr int kCBuffers = kStagesWholeTile ? kCBoxes : 2;
  static constexpr int kCBoxBytes = kWarpRows * kSwizzleRowBytes;
  static constexpr int kWarpStagingBytes = kCBuffers * kCBoxBytes;

  // Shared memory, from a base rounded up to kSwizzleBytes: stages, staging, two barriers a stage.
  static constexpr int kStagingBytes = kConsumerWarps * kWarpStagingBytes;
  static constexpr int kBarrierBytes = sizeof(uint64_t);
  static constexpr int kStages =
      std::min(STAGES, (kSharedLimitBytes - kSwizzleBytes - kStagingBytes) /
                           (kStageBytes + 2 * kBarrierBytes));
  static constexpr int kStagingOffset = kStages * kStageBytes;
  static constexpr int kBarrierOffset = kStagingOffset + kStagingBytes;
  static constexpr int kSharedBytes = kSwizzleBytes + kBarrierOffset + 2 * kStages * kBarrierBytes;

  // A cluster either shares operands or divides K, and then lays its FP32 tile over the ring, with
  // 8 more floats a row so that the 4 rows which half a warp stores at a time fill all 32 banks.
  static constexpr int kSumPitchBytes = (kTileN + 8) * sizeof(float);
  static constexpr bool kSumsInCluster = kSharers == 1 && kTileM * kSumPitchBytes <= kStagingOffset;
  // Larger jobs are too much to send through memory in FP32.
  static constexpr bool kSumsInMemory = kSharers * kTileN <= 256;

  static_assert(kStages >= 2, "a consumer holds one stage while it waits for the next");
};

}  // namespace hopper_wgmma
