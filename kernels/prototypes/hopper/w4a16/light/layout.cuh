// How the light kernel divides the product, and what a warp keeps in shared memory.
//
// A block takes a run of tiles for one or two octets of tokens, and each of its warps takes one
// strip of them all.
#pragma once

#include "../../wgmma/ptx.cuh"
#include "../multiply.cuh"

// The 128-byte lines of each row that a warp has in flight. Three were no faster than two.
#ifndef LIGHT_LINES
#define LIGHT_LINES 2
#endif

namespace {
namespace light {

namespace ptx = hopper_wgmma::ptx;

constexpr int kMaxWarps = 16;  // which leaves a thread 128 registers

// The grid counts the blocks of a cluster in x, tiles of tokens in y, and runs of tiles in z.
struct Layer {
  Product product;
  int tiles;                                        // of a block
  unsigned groups, a_pitch, b_pitch, scales_pitch;  // of a row; the pitches are in bytes
};

// One strip of one tile.
template <int Groups>
struct Box {
  static constexpr int kRowPieces = Groups * kGroupPieces;
  uint4 weights[kTileRows][kRowPieces];
  uint32_t scale_words[kWarpSize];  // a quad's are those of its two rows, for each group

  // Where a piece lies in its row, so that eight rows fall in different banks.
  __device__ static unsigned swizzled(unsigned row, unsigned piece) {
    return piece ^ row * kRowPieces / 8 % kRowPieces;
  }
};

// A warp's part of shared memory.
template <int Octets, int Groups>
struct Room {
  static constexpr int kStages = LIGHT_LINES * 2 / Groups;  // A line is two groups.
  static constexpr int kChunks = Groups * kGroup / kChunkElements<__nv_bfloat16>;
  // As many as have room for their sums where the activations were.
  static constexpr int kMaxTiles = (kChunks + 4) * kOctetTokens / kWarpSize;

  Box<Groups> ring[kStages];
  union {
    uint4 activations[Octets * kOctetTokens][kChunks + 4];  // padded, for the banks
    Sums sums[kMaxTiles * Octets][kWarpSize];
  };
};

// What one warp does.
struct Share {
  unsigned first_group, first_row, first_token;
  int rows, tokens;  // up to the edges of the matrices
};

__device__ inline unsigned lane_index() {
  return threadIdx.x % kWarpSize;
}
__device__ inline unsigned warp_index() {
  return threadIdx.x / kWarpSize;
}
__device__ inline unsigned warp_count() {
  return blockDim.x / kWarpSize;
}

}  // namespace light
}  // namespace
