// The loads: the activations once, and the weights and scales a tile at a time, through a ring.
//
// Nothing can be multiplied before the activations are there, and they wait behind whatever weights
// the SM has asked for. So the window of tiles in flight starts small, and opens when they have
// come.
#pragma once

#include "../copy.cuh"
#include "layout.cuh"

namespace {
namespace sliced {

// For each warp that multiplies: its crew's share of the tokens. Rows past the last token stay
// undefined, and spoil only sums that are never written. Strips past the end of k are zeros.
template <int Octets, int Strips>
__device__ void request_activations(Block<Octets, Strips>& block, const Layer& layer,
                                    const Share& share, unsigned crew, unsigned strip) {
  constexpr int kCrews = Block<Octets, Strips>::kCrews, kTokens = Octets * kOctetTokens;
  const unsigned chunk = strip * kStripChunks + lane_index(), pitch = layer.strips * kStripChunks;
  constexpr unsigned kRowBytes = sizeof block.hall.activations[0];
  const uint32_t target = held(ptx::shared_address(&block.hall.activations[crew][chunk]));
  if (share.first_strip + strip < layer.strips) {
    const int tokens = min(layer.product.m - int(share.first_token), kTokens) - int(crew);
    const unsigned first =
        (share.first_token + crew) * pitch + share.first_strip * kStripChunks + chunk;
    const auto* source = beyond(layer.product.a, first, kChunkBytes);
#pragma unroll
    for (int i = 0; i < kTokens; i += kCrews) {
      if (i >= tokens) continue;
      copy_chunk(target + i * kRowBytes, beyond(source, i * kChunkBytes, pitch));
    }
  } else {
#pragma unroll 1
    for (unsigned i = 0; crew + i < kTokens; i += kCrews)
      ptx::store_shared(target + i * kRowBytes, uint4{});
  }
  commit_copies();
}

// For one warp. Weights past an edge arrive as zeros.
template <int Octets, int Strips>
class TileLoader {
 public:
  __device__ TileLoader(Block<Octets, Strips>& block, const Layer& layer, const Share& share)
      : block_(block), layer_(layer), share_(share) {}

  __device__ void open_window() {
    if (ptx::elect_one()) {
      ptx::prefetch_tensor_map(layer_.boxes);
      init_barriers(block_.arrived, 1 + kWarpSize);
      ptx::publish_barriers();
    }
    __syncwarp();
#pragma unroll 1
    while (tile_ < min(layer_.first_window, share_.tiles)) request();
  }

  __device__ void slide_window() {
    Cursor<kStages> oldest, reused;
#pragma unroll 1
    while (tile_ < share_.tiles) {
      if (tile_ >= layer_.window) oldest.wait(block_.arrived), oldest.advance();
      if (tile_ >= kStages) reused.wait(block_.summed), reused.advance();
      request();
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
  }

 private:
  static constexpr int kStages = Block<Octets, Strips>::kStages;
  // The lanes that share a row of scales, and the rows that one instruction covers.
  static constexpr int kRowLanes = Strips <= 2 ? 2 : Strips <= 4 ? 4 : Strips <= 8 ? 8 : 16;
  static constexpr int kCopyRows = kWarpSize / kRowLanes;

  __device__ void request() {
    const unsigned row = share_.first_row + tile_ * kTileRows;
    const uint32_t barrier = ptx::shared_address(&block_.arrived[next_.stage]);
    if (ptx::elect_one()) {
      ptx::barrier_arrive_expecting(barrier, sizeof block_.ring[0]);
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".L2::cache_hint [%0], [%1, {0, %2, 0, %3}], [%4], %5;" ::"r"(
              ptx::shared_address(block_.ring[next_.stage])),
          "l"(&layer_.boxes), "r"(row / 2), "r"(share_.first_strip), "r"(barrier),
          "l"(ptx::cache_policy(layer_.read_once))
          : "memory");
    }
    __syncwarp();
    request_scales(row);
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
    ++tile_;
    next_.advance();
  }

  // Their rows need not be aligned for TMA. A strip past the end of k borrows the last one's,
  // since garbage might be a NaN.
  __device__ void request_scales(unsigned first_row) {
    const unsigned row = lane_index() / kRowLanes, strip = lane_index() % kRowLanes;
    const int rows = strip < Strips ? layer_.product.n - int(first_row + row) : 0;
    const uint32_t* source =
        reinterpret_cast<const uint32_t*>(layer_.product.scales) +
        ((first_row + row) * layer_.strips + min(share_.first_strip + strip, layer_.strips - 1));
    const uint32_t target =
        ptx::shared_address(block_.extras[next_.stage].scales) + (strip * kTileRows + row) * 4;
#pragma unroll
    for (int i = 0; i < kTileRows; i += kCopyRows, source += kCopyRows * layer_.strips) {
      if (i >= rows) continue;
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target + i * 4), "l"(source)
                   : "memory");
    }
  }

  Block<Octets, Strips>& block_;
  const Layer& layer_;
  const Share& share_;
  unsigned tile_ = 0;
  Cursor<kStages> next_;
};

}  // namespace sliced
}  // namespace
