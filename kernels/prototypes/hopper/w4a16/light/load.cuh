// A warp's copies: its activations once, and then its weights and scales, a box at a time.
//
// They use cp.async, whose groups can be awaited one by one. Loads into registers cannot: the
// compiler gives them one scoreboard, so the first multiply would wait for the last tile.
#pragma once

#include "../copy.cuh"
#include "layout.cuh"

namespace {
namespace light {

// Rows past the last token stay undefined, and spoil only sums that are never written. Groups past
// the end of k are zeros, which cancel whatever weights they meet.
template <int Octets, int Groups>
__device__ void request_activations(Room<Octets, Groups>& room, const Layer& layer,
                                    const Share& share) {
  constexpr int kChunks = Room<Octets, Groups>::kChunks, kGroupChunks = kChunks / Groups;
  const unsigned token = lane_index() / kChunks, chunk = lane_index() % kChunks;
  const unsigned group = (share.first_token + token) * layer.groups + share.first_group;
  const auto* source = beyond(layer.product.a, group * kGroupChunks + chunk, kChunkBytes);
  const uint32_t target = ptx::shared_address(&room.activations[token][chunk]);
  if (share.first_group + chunk / kGroupChunks < layer.groups) {
#pragma unroll
    for (int i = 0; i < Octets * kOctetTokens; i += kWarpSize / kChunks) {
      if (i >= share.tokens - int(token)) continue;
      copy_chunk(target + i * sizeof(room.activations[0]), beyond(source, i, layer.a_pitch));
    }
  } else {
#pragma unroll 1
    for (int i = token; i < Octets * kOctetTokens; i += kWarpSize / kChunks)
      room.activations[i][chunk] = {};
  }
  commit_copies();
}

// The lane's part in copying the warp's boxes. Nothing past an edge is copied.
template <int Groups>
class BoxLoader {
 public:
  __device__ BoxLoader(Box<Groups>* ring, const Layer& layer, const Share& share) : layer_(layer) {
    const unsigned lane = lane_index(), row = lane / kRowPieces, piece = lane % kRowPieces;
    const unsigned group = (share.first_row + row) * layer.groups + share.first_group;
    weights_ = beyond(layer.product.b, group * kGroupPieces + piece, kChunkBytes);
    weight_rows_ =
        share.first_group + piece / kGroupPieces < layer.groups ? share.rows - int(row) : 0;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      weight_targets_[i] = ptx::shared_address(
          &ring->weights[row][Box<Groups>::swizzled(row + i * kCopyRows, piece)]);
    }

    const unsigned scale_row = lane / 4 + lane % 2 * 8;
    const unsigned scale =
        (share.first_row + scale_row) * layer.groups + scale_group(layer, share, lane / 2 % Groups);
    scales_ = beyond(layer.product.scales, scale / 2, sizeof(uint32_t));
    scale_rows_ = share.rows - int(scale_row);
    scale_target_ = ptx::shared_address(&ring->scale_words[lane]);
  }

  // A group past the end of k borrows the last one's scale, since garbage might be a NaN.
  __device__ static unsigned scale_group(const Layer& layer, const Share& share, unsigned group) {
    return min(share.first_group + group, layer.groups - 1);
  }

  // Into the box that lies `offset` bytes into the ring.
  __device__ void request(int tile, unsigned offset) const {
    const int row = tile * kTileRows;
    if (row < scale_rows_) {
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(scale_target_ + offset),
                   "l"(beyond(scales_, row, layer_.scales_pitch))
                   : "memory");
    }
    const uint8_t* const source = beyond(weights_, row, layer_.b_pitch);
#pragma unroll
    for (int i = 0; i < kTileRows / kCopyRows; ++i) {
      if (i * kCopyRows >= weight_rows_ - row) continue;
      copy_chunk(weight_targets_[i % 2] + offset + i * kWarpSize * kChunkBytes,
                 beyond(source, i * kCopyRows, layer_.b_pitch));
    }
  }

 private:
  static constexpr int kRowPieces = Box<Groups>::kRowPieces;
  static constexpr int kCopyRows = kWarpSize / kRowPieces;  // that one instruction covers

  const Layer& layer_;
  const uint8_t* weights_;
  const __nv_bfloat16* scales_;
  int weight_rows_, scale_rows_;  // from the lane's first row on
  uint32_t weight_targets_[2];    // for even and odd copies, whose swizzles differ
  uint32_t scale_target_;
};

}  // namespace light
}  // namespace
