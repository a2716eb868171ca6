// The loads: activations once, then weights and scales through a ring of stages.
//
// Memory serves a deep queue in no particular order, so a tile would be complete only when nearly
// everything asked for had come, and the multiplies would pile up at the end. The weights therefore
// have a window, just large enough to keep memory busy: a bundle is requested when an earlier one
// has arrived. The ring is deeper than the window, so a late multiply does not stop the stream.
#pragma once

#include "layout.cuh"

// Tiles whose scales are brought to L2 at the start. Requested in their turn, they would queue
// behind the whole window, and the first multiplies would wait for them.
#ifndef EARLY_SCALES
#define EARLY_SCALES 2
#endif

namespace {

// For one thread. Rows of `activations` past the last token stay undefined, and spoil only sums
// that are never written.
template <int Octets>
__device__ void load_activations(SharedMemory<Octets>& shared, const Layer& layer,
                                 const Share& share) {
  constexpr unsigned kTokens = SharedMemory<Octets>::kTokens;
  const int bytes = share.depth * sizeof(__nv_bfloat16);
  const int tokens = share.depth > 0 ? share.tokens : 0;
  expect_bytes(shared.activations_arrived, tokens * bytes);
  const __nv_bfloat16* corner = layer.a + int64_t{share.first_token} * layer.k + share.first_k;
  // All clusters read the same rows. Starting at different ones spreads them over L2's slices.
  int token = blockIdx.z % kTokens * tokens / kTokens;
#pragma unroll 1
  for (int i = 0; i < tokens; ++i, token = token + 1 == tokens ? 0 : token + 1) {
    const __nv_bfloat16* row = corner + int64_t{token} * layer.k;
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(ptx::shared_address(shared.activations[token])),
        "l"(row), "r"(bytes), "r"(ptx::shared_address(&shared.activations_arrived))
        : "memory");
  }
}

// For one thread. Boxes past an edge of the matrix arrive as zeros.
template <int Octets>
class WeightLoader {
 public:
  __device__ WeightLoader(SharedMemory<Octets>& shared, const Layer& layer, const Share& share)
      : shared_(shared), layer_(layer), share_(share) {}

  __device__ void open_window() {
#pragma unroll 1
    for (int i = 0; i < layer_.window && !finished(); ++i) request();
  }

  __device__ void slide_window() {
    Place oldest;
#pragma unroll 1
    while (!finished()) {
      if (next_.tile >= kStages && next_.bundle == 0) {
        wait(shared_.summed[next_.tile % kStages], next_.tile / kStages - 1);
        ptx::fence_for_tma();  // the stage last held sums, which ordinary stores put there
      }
      wait(arrived(oldest), oldest.tile / kStages);
      advance(oldest);
      request();
    }
  }

 private:
  static constexpr int kStages = SharedMemory<Octets>::kStages;

  struct Place {
    unsigned tile = 0, bundle = 0;
  };

  __device__ bool finished() const { return share_.row(next_.tile) >= layer_.n; }
  __device__ uint64_t& arrived(Place place) const {
    return shared_.weights_arrived[place.tile % kStages][place.bundle];
  }
  __device__ void advance(Place& place) const {
    if (++place.bundle * BUNDLE_STRIPS >= share_.strips) place = {place.tile + 1, 0};
  }

  __device__ void request() {
    const int first = next_.bundle * BUNDLE_STRIPS;
    const int strips = min(share_.strips - first, BUNDLE_STRIPS);
    expect_bytes(arrived(next_), strips * kBoxBytes);
#pragma unroll
    for (int i = 0; i < BUNDLE_STRIPS; ++i) {
      if (i >= strips) break;
      ptx::tma_load_with_policy(
          ptx::shared_address(&shared_.ring[next_.tile % kStages][first + i]), layer_.boxes,
          share_.row(next_.tile), (share_.first_k >> 1) + (first + i) * kStripBytes,
          ptx::shared_address(&arrived(next_)), /*blocks=*/0, ptx::cache_policy(layer_.read_once));
    }
    advance(next_);
  }

  SharedMemory<Octets>& shared_;
  const Layer& layer_;
  const Share& share_;
  Place next_;
};

// For one thread of the cluster. A whole tile's scales are contiguous and aligned.
__device__ inline void prefetch_scales(const Layer& layer, const Share& share) {
  const unsigned pitch = unsigned(layer.k) / kGroup;
  const unsigned bytes = kTileRows * pitch * sizeof(__nv_bfloat16);
#pragma unroll
  for (int tile = 0; tile < EARLY_SCALES; ++tile) {
    if (share.row(tile) + kTileRows > layer.n) break;
    const __nv_bfloat16* first = layer.scales + int64_t{share.row(tile)} * pitch;
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes) : "memory");
  }
}

// For one warp. The rows of the scales need not be aligned for TMA, so they come by cp.async.
// Those past an edge arrive as zeros.
template <int Octets>
__device__ void load_scales(SharedMemory<Octets>& shared, const Layer& layer, const Share& share) {
  using Shared = SharedMemory<Octets>;
  constexpr int kGroups = Shared::kStrips * kStripGroups;
  const unsigned lane = threadIdx.x % kWarpSize, group = lane % kGroups;
  const unsigned pitch = unsigned(layer.k) / kGroup, first_group = unsigned(share.first_k) / kGroup;
#pragma unroll 1
  for (unsigned tile = 0; share.row(tile) < layer.n; ++tile) {
    const int stage = tile % Shared::kStages;
    if (tile >= Shared::kStages) wait(shared.multiplied[stage], tile / Shared::kStages - 1);
    const int rows_left = layer.n - share.row(tile);
    const int rows = int(group) * kGroup < share.depth ? rows_left : 0;
    // At an even index, since tiles and strips both start at one.
    const __nv_bfloat16* corner = layer.scales + (int64_t{share.row(tile)} * pitch + first_group);
    // If the count of scales is odd, the word of the last one reaches past the tensor's end. That
    // one comes by an ordinary load.
    const bool ends_odd = rows_left <= kTileRows && (layer.n & pitch & 1);
    const bool has_odd_one = ends_odd && rows > 0 && first_group + group == pitch - 1;
#pragma unroll 4
    for (int i = 0; i < kTileRows; i += kWarpSize / kGroups) {
      const int row = i + lane / kGroups;
      const int bytes = row < rows - has_odd_one ? 4 : 0;
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(
                       ptx::shared_address(&shared.scale_words[stage][row][group])),
                   "l"(corner + ((row * pitch + group) & ~1u)), "r"(bytes)
                   : "memory");
    }
    if (ends_odd) {
      asm volatile("cp.async.wait_all;" ::: "memory");
      __syncwarp();
      if (has_odd_one && lane == group) {
        shared.scale_words[stage][rows - 1][group] =
            __bfloat16_as_ushort(corner[(rows - 1) * pitch + group]);
      }
      arrive(shared.scales_arrived[stage]);
    } else {
      asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(
                       ptx::shared_address(&shared.scales_arrived[stage]))
                   : "memory");
    }
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
}

}  // namespace
