// How the sliced kernel divides the product, and what a block keeps in shared memory.
//
// A cluster takes a run of tiles, and each of its blocks, its `parts`, takes a slice of k that is a
// few strips deep. A crew has one warp for each strip, and the block's crews take the tiles in
// turn.
#pragma once

#include <cuda.h>

#include <algorithm>

#include "../../wgmma/hardware.cuh"
#include "../../wgmma/ptx.cuh"
#include "../multiply.cuh"

// The warps that multiply a slice of two or four strips: 8 or 12. More of them hide more latency,
// but each must first convert its activations.
#ifndef SLICED_WARPS
#define SLICED_WARPS 8
#endif

namespace {
namespace sliced {

namespace ptx = hopper_wgmma::ptx;

constexpr int kStripGroups = 2;  // one 128-byte line of each row, and one word of its scales
constexpr int kStripBytes = kStripGroups * kGroup / 2;
constexpr int kStripChunks = kStripGroups * kGroup / kChunkElements<__nv_bfloat16>;
constexpr int kMaxParts = 8;    // the largest cluster that every card offers
constexpr int kMaxStrips = 10;  // More activations would leave the ring too little room.
constexpr int kMaxWarps = 16;   // which leaves a thread 128 registers
constexpr int kMaxTiles = 64;   // of a cluster, whose sums all stay in its inboxes until the end
constexpr int kSchedulers = 4;

// The grid counts the blocks of a cluster in x, tiles of tokens in y, and runs of tiles in z.
struct Layer {
  Product product;
  unsigned strips;  // of all k
  unsigned tiles;   // of a cluster
  unsigned parts, parts_inverse;
  unsigned first_window, window;  // tiles in flight, before the activations have come and after
  bool read_once;                 // the weights, unless several tiles of tokens share them
  CUtensorMap boxes;

  // x / parts, for the small numbers that count units.
  __device__ unsigned over_parts(unsigned x) const { return x * parts_inverse >> 16; }
};

// What one block does. A `unit` is the sums of one tile for one octet.
struct Share {
  unsigned part, first_strip, first_row, first_token;
  unsigned tiles, owned_units;
};

template <int Octets, int Strips>
struct Block {
  static_assert(SLICED_WARPS == 8 || SLICED_WARPS == 12);
  static constexpr int kCrews = (kSchedulers % Strips == 0 ? SLICED_WARPS : kMaxWarps - 2) / Strips;
  // Warp 0 loads, the next ones send sums, and the others multiply.
  static constexpr int kMultipliers = kCrews * Strips;
  static constexpr int kSenders = std::min(Octets, kMaxWarps - 1 - kMultipliers);
  static constexpr int kThreads = (1 + kSenders + kMultipliers) * kWarpSize;

  // TMA puts a tile's even rows before its odd ones. So a lane's two rows are neighbours in c.
  using Box = uint8_t[kTileRows * kStripBytes];
  struct Extras {
    uint32_t scales[Strips][kTileRows];
    Sums sums[Strips][Octets][kWarpSize];
  };
  // The activations are in registers before the first sums arrive.
  union Hall {
    uint4 activations[Octets * kOctetTokens][Strips * kStripChunks + 4];  // padded, for the banks
    Sums inbox[kMaxTiles * Octets + kMaxParts][kWarpSize];
  };

  // As many as fit, up to 96 KiB of weights. A stage always belongs to the same crew.
  static constexpr int kRoom = hopper_wgmma::kSharedLimitBytes - sizeof(Hall) - 1024;
  static constexpr int kStages =
      std::min<int>(kRoom / (Strips * sizeof(Box) + sizeof(Extras)), std::max(48 / Strips, 6)) /
      kCrews * kCrews;

  alignas(1024) Box ring[kStages][Strips];
  Extras extras[kStages];
  Hall hall;
  uint64_t arrived[kStages], multiplied[kStages], summed[kStages];
  uint64_t inbox_full;
};

// A place in the ring.
template <int Stages>
struct Cursor {
  unsigned stage = 0, parity = 0;

  __device__ void advance(unsigned stages = 1) {
    stage += stages;
    if (stage >= Stages) stage -= Stages, parity ^= 1;
  }
  __device__ void wait(uint64_t (&barriers)[Stages]) const {
    ptx::barrier_wait(ptx::shared_address(&barriers[stage]), parity);
  }
  __device__ void arrive(uint64_t (&barriers)[Stages]) const {
    ptx::barrier_arrive(ptx::shared_address(&barriers[stage]));
  }
};

template <int Stages>
__device__ void init_barriers(uint64_t (&barriers)[Stages], int arrivals) {
#pragma unroll
  for (uint64_t& barrier : barriers) ptx::barrier_init(ptx::shared_address(&barrier), arrivals);
}

__device__ inline unsigned lane_index() {
  return threadIdx.x % kWarpSize;
}

}  // namespace sliced
}  // namespace
