// The lane's macros, the sizes that follow from a tiling, and the layout of shared memory.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "../wgmma/hardware.cuh"
#include "../wgmma/ptx.cuh"
#include "../wgmma/wgmma.cuh"

// An index into Tilings in plan.cuh, or -1 to let the cost model choose.
#ifndef TILING
#define TILING -1
#endif
// The blocks that divide one tile's K (1, 2, 4 or 8), or 0 to let the cost model choose.
#ifndef SPLITS
#define SPLITS 0
#endif
// The most stages in the ring. Shared memory may allow fewer.
#ifndef STAGES
#define STAGES 12
#endif
// The tile rows that a wave covers before it moves right, so that its operands fit in L2.
#ifndef BAND_TILES
#define BAND_TILES 16
#endif
// Whether B is the first to leave L2 when only one tile reads it.
#ifndef EVICT_FIRST
#define EVICT_FIRST 1
#endif

namespace hopper_fp8_block {

namespace ptx = hopper_wgmma::ptx;
namespace wgmma = hopper_wgmma::wgmma;
using hopper_wgmma::ceil_div;
using hopper_wgmma::kWarpgroupThreads;

// A scale covers this many values of K, and a scale of B this many rows too. A stage is one such
// block deep, which in FP8 is also one row of the 128-byte swizzle.
constexpr int kBlock = 128;
constexpr int kRowBytes = 128;

// One wgmma covers 64 rows, 16 for each warp of its warpgroup, and 32 values of K.
constexpr int kMmaM = 64;
constexpr int kMmaK = 32;
constexpr int kWarpRows = 16;

// C leaves in boxes of one warp's rows, 128 bytes wide.
constexpr int kBoxCols = 64;
constexpr int kBoxBytes = kWarpRows * kRowBytes;

// A block's tile is TileM x TileN. `Sharers` blocks, one above the other, share B by multicast.
// `BlocksPerSm` blocks divide an SM's shared memory.
template <int TileM, int TileN, int Sharers, int BlocksPerSm = 1>
struct Tiling {
  static constexpr int kTileM = TileM;
  static constexpr int kTileN = TileN;
  static constexpr int kSharers = Sharers;
  static constexpr int kBlocksPerSm = BlocksPerSm;

  // The consumers come first, then a warp that drives TMA and a warp that fetches B's scales.
  // Two consumers need the loaders' registers, which only a whole warpgroup can give up.
  static constexpr int kConsumers = TileM / kMmaM;
  static constexpr int kConsumerWarps = TileM / kWarpRows;
  static constexpr int kConsumerThreads = kConsumers * kWarpgroupThreads;
  static constexpr bool kTradesRegisters = kConsumers == 2;
  static constexpr int kThreads = kConsumerThreads + (kTradesRegisters ? kWarpgroupThreads : 64);
  static constexpr int kLoaderRegisters = 40;
  static constexpr int kConsumerRegisters = 232;

  // A thread holds the tile's totals and one stage's unscaled sums. Beside 128 totals there is
  // room for only 64 sums, so the widest tile is multiplied in two parts.
  static constexpr int kParts = TileN == 256 ? 2 : 1;
  static constexpr int kPartCols = TileN / kParts;
  static constexpr int kSums = kPartCols / 2;
  static constexpr int kPartBoxes = ceil_div(kPartCols, kBoxCols);

  // Wherever the tile starts, a strip of this many columns lies under a single scale of B.
  static constexpr int kStripCols = std::gcd(TileN, kBlock);
  static constexpr int kStrips = TileN / kStripCols;

  // A cluster that shares nothing may divide K instead. It sums FP32 tiles in the staging area.
  static constexpr bool kCanSplit = kConsumers == 1;
  static constexpr int kWarpStagingBytes = kPartBoxes * kBoxBytes;
  static constexpr int kStagingBytes =
      kCanSplit ? TileM * TileN * int{sizeof(float)} : kConsumerWarps * kWarpStagingBytes;

  // TMA reads from 16-byte boundaries, so the box of A's scales may begin up to three too soon.
  static constexpr int kAScales = TileM + 4;
  static constexpr int kAScaleBytes = kAScales * sizeof(float);

  // Shared memory: the stages' operands, staging, and then each stage's extras, in whole multiples
  // of the 128 bytes to which TMA aligns a box. An SM has 228 KB, less 1 KB for each block.
  static constexpr int kABytes = TileM * kRowBytes;
  static constexpr int kOperandBytes = kABytes + TileN * kRowBytes;
  static constexpr int kScaleBytes = kAScaleBytes + 8 * sizeof(float);
  static constexpr int kExtraBytes = ceil_div<int>(kScaleBytes + 3 * sizeof(uint64_t), 128) * 128;
  static constexpr int kBudgetBytes = (228 / BlocksPerSm - 1) * 1024;
  static constexpr int kStages =
      std::min(STAGES, (kBudgetBytes - kStagingBytes) / (kOperandBytes + kExtraBytes));
  static constexpr int kStagingOffset = kStages * kOperandBytes;
  static constexpr int kExtraOffset = kStagingOffset + kStagingBytes;
  static constexpr int kSharedBytes = kExtraOffset + kStages * kExtraBytes;
  static_assert(kStages >= 2 && kStrips <= 8);
};

struct Params {
  CUtensorMap a;
  CUtensorMap a_last;  // with a box of only the rows that the last tile has
  CUtensorMap b;
  CUtensorMap c;
  CUtensorMap a_scale;    // [k_blocks, m] as one row, since m need not suit TMA
  const float* b_scale;   // [n_blocks, k_blocks]
  __nv_bfloat16* c_data;  // A split tile is written without TMA.
  int64_t c_pitch;
  int m;
  int n;
  int k_blocks;
  int job_rows;  // A job is the tiles of one cluster.
  int job_cols;
  int clusters;
  int splits;
};

}  // namespace hopper_fp8_block
