// The lane's macros, the sizes that follow from them, and the kernel's parameters.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <cstdint>

#include "../wgmma/hardware.cuh"
#include "../wgmma/ptx.cuh"
#include "../wgmma/wgmma.cuh"

// The most tokens in a tile: a multiple of 32, from 256 to 320. Groups tend to average a power of
// two, so room above 256 saves half of them from a further pass over their weights.
#ifndef MAX_TOKENS
#define MAX_TOKENS 320
#endif
// The blocks (1 or 2) that lie side by side and share their tokens by multicast.
#ifndef SHARERS
#define SHARERS 2
#endif
// The most slices of K in a stage. Few tokens leave room for more, and so for more bytes in flight.
#ifndef MAX_SLICES
#define MAX_SLICES 2
#endif
// The runs of one group that a wave covers before it moves right, so that its operands fit in L2.
#ifndef BAND_RUNS
#define BAND_RUNS 8
#endif
// The most clusters that divide a job of the last wave, if they would otherwise be idle.
#ifndef TAIL_PARTS
#define TAIL_PARTS 6
#endif
// Whether weights that only one tile reads are the first to leave L2.
#ifndef EVICT_FIRST
#define EVICT_FIRST 1
#endif

namespace hopper_grouped {

namespace ptx = hopper_wgmma::ptx;
namespace wgmma = hopper_wgmma::wgmma;
using hopper_wgmma::ceil_div;
using hopper_wgmma::kWarpgroupThreads;

// Two consumer warpgroups, and a third for the loader, since only a whole one can give up
// registers.
constexpr int kConsumers = 2;
constexpr int kConsumerThreads = kConsumers * kWarpgroupThreads;
constexpr int kConsumerWarps = kConsumerThreads / 32;
constexpr int kThreads = kConsumerThreads + kWarpgroupThreads;
constexpr int kLoaderRegisters = 40;
constexpr int kConsumerRegisters = 232;

// One wgmma takes 64 rows of weights, which are columns of C, and 16 values of K.
constexpr int kMmaCols = 64;
constexpr int kMmaK = 16;
constexpr int kTileCols = kConsumers * kMmaCols;

// A tile's width is its tokens rounded up to this, which gives each sharer whole swizzle patterns
// of 8 rows to load. Each width has its own code and its own tensor map.
constexpr int kWidthUnit = 16;
constexpr int kWidths = MAX_TOKENS / kWidthUnit;

// A slice is as much of K as fills a row of the 128-byte swizzle: the weights, then the tokens.
constexpr int kRowBytes = 128;
constexpr int kSliceK = 64;
constexpr int kWeightBytes = kTileCols * kRowBytes;

__host__ __device__ constexpr int slice_bytes(int width) {
  return kWeightBytes + width * kRowBytes;
}

// Four of the widest slices are all that 227 KB of shared memory holds.
constexpr int kStages = 4;
constexpr int kStageBytes = slice_bytes(MAX_TOKENS);

__host__ __device__ constexpr int slices_in_stage(int width) {
  const int room = kStageBytes / slice_bytes(width);
  return room < MAX_SLICES ? room : MAX_SLICES;
}

// C leaves in boxes of one consumer's columns, through buffers that lie over a spent stage.
constexpr int kBoxTokens = 64;
constexpr int kBoxBytes = kBoxTokens * kRowBytes;
constexpr int kBuffers = kStageBytes / (kConsumers * kBoxBytes);

// After the stages, each has two barriers and the 16 bytes that describe a tile.
constexpr int kControlBytes = 32;
constexpr int kSharedBytes = kStages * (kStageBytes + kControlBytes);

static_assert(MAX_TOKENS % 32 == 0 && MAX_TOKENS >= 256 && MAX_TOKENS <= 320);
static_assert(SHARERS == 2 || (SHARERS == 1 && MAX_TOKENS == 256), "a box has at most 256 rows");
static_assert(MAX_SLICES >= 1 && BAND_RUNS >= 1);

struct Params {
  CUtensorMap b;
  CUtensorMap c;
  CUtensorMap a[kWidths];
  const int32_t* ends;
  int groups;
  int m;
  int k;
  int job_cols;  // A job is the tiles of one cluster.
};

}  // namespace hopper_grouped
