// How the streaming kernel divides the product, and what a block keeps in shared memory.
//
// Each multiplying warp owns one strip, and multiplies it in every tile that its block takes. A
// cluster's blocks, its `parts`, share k. A block takes one or two octets of tokens.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>

#include <cstdint>

#include "../../wgmma/ptx.cuh"
#include "../multiply.cuh"

// Strips that arrive together. Four are one for each of an SM's schedulers, so little is left to
// multiply when the last bytes land.
#ifndef BUNDLE_STRIPS
#define BUNDLE_STRIPS 4
#endif

namespace {

namespace ptx = hopper_wgmma::ptx;

// Two groups make one 128-byte line of each row, and their activations for 16 tokens take 64 of a
// thread's registers.
constexpr int kStripGroups = 2;
constexpr int kStrip = kStripGroups * kGroup;
constexpr int kStripPieces = kStrip / kPiece;
constexpr int kStripBytes = kStrip / 2;
constexpr int kBoxBytes = kTileRows * kStripBytes;  // one strip of one tile
constexpr int kMaxParts = 8;                        // the largest cluster that every card offers

// The warps that do not multiply come first in a block.
enum Role { kLoadWeights, kLoadScales, kSendSums, kWriteSums, kMultiply };

struct Layer {
  CUtensorMap boxes;  // of the weights
  const __nv_bfloat16* a;
  const __nv_bfloat16* scales;
  __nv_bfloat16* c;
  int m, n, k;
  bool read_once;  // the weights, unless several tiles of tokens share them
  int window;      // bundles that a block keeps in flight
  // A k that is too deep for one cluster takes several launches, which pass FP32 sums along.
  int first_strip;
  const float* earlier_sums;
  float* later_sums;
};

// What one block does.
struct Share {
  int part, parts;
  int strips;          // as many as the warps that multiply
  int first_k, depth;  // `depth` stops at the end of k
  int first_row, row_step;
  int first_token, tokens;

  __device__ int row(int tile) const { return first_row + tile * row_step; }
};

template <int Octets>
using TileSums = Sums[Octets][kWarpSize];

template <int Octets>
struct SharedMemory {
  static constexpr int kTokens = Octets * kOctetTokens;
  // 64 KiB of activations. Every SM reads that much from L2 before it can start.
  static constexpr int kStrips = 16 / Octets;
  // 128 KiB: the window, and what arrives before the warps have their activations.
  static constexpr int kStages = 64 / kStrips;
  static constexpr int kBundles = kStrips / BUNDLE_STRIPS;
  static constexpr int kInboxSlots = 64;  // as many as fit where the activations were
  static_assert(kStrips % BUNDLE_STRIPS == 0, "BUNDLE_STRIPS must be 1, 2, 4 or 8");

  // A warp leaves its sums where its weights were.
  union Box {
    uint8_t weights[kBoxBytes];
    TileSums<Octets> sums;
  };
  alignas(1024) Box ring[kStages][kStrips];
  // The activations are in registers before the first sums arrive from another block.
  union {
    // The padding puts neighbouring tokens in different banks.
    uint4 activations[kTokens][kStrips * kStrip / kChunkElements<__nv_bfloat16> + 4];
    TileSums<Octets> inbox[kInboxSlots];
  };
  // The padding, again, is for the banks.
  uint32_t scale_words[kStages][kTileRows][kStrips * kStripGroups + 2];

  uint64_t activations_arrived;
  uint64_t weights_arrived[kStages][kBundles];
  uint64_t scales_arrived[kStages];
  uint64_t multiplied[kStages];
  uint64_t summed[kStages];
  uint64_t sums_arrived[kInboxSlots];
};

__device__ inline void init_barrier(uint64_t& barrier, int arrivals) {
  ptx::barrier_init(ptx::shared_address(&barrier), arrivals);
}
__device__ inline void arrive(uint64_t& barrier) {
  ptx::barrier_arrive(ptx::shared_address(&barrier));
}
__device__ inline void expect_bytes(uint64_t& barrier, int bytes) {
  ptx::barrier_arrive_expecting(ptx::shared_address(&barrier), bytes);
}
// Waits for the barrier's phase number `lap`.
__device__ inline void wait(uint64_t& barrier, unsigned lap) {
  ptx::barrier_wait(ptx::shared_address(&barrier), lap % 2);
}

}  // namespace
