// The loader: one warp that finds its block's tiles and fills the ring with their slices.
#pragma once

#include <cstdint>

#include "config.cuh"
#include "ring.cuh"
#include "schedule.cuh"

namespace hopper_grouped {

// Each sharer fetches its own weights, and its part of the tokens for both. Tokens past the tile's
// last belong to another group: their products are computed and never stored.
__device__ __forceinline__ void load_tile(const Params& p, const Tile& tile, int rank, Ring& ring) {
  const int width = tile.width();
  const int slices = slices_in_stage(width);
  const CUtensorMap& a = p.a[width / kWidthUnit - 1];
  const int first = rank * (width / SHARERS);
  const uint64_t policy = ptx::cache_policy(EVICT_FIRST && tile.alone);
  ptx::prefetch_tensor_map(a);
#pragma unroll 1
  for (int k = 0; k < p.k; ring.advance()) {
    const uint32_t full = ring.full_barrier();
    ring.wait_until_empty();
    if (k == 0) ring.announce(tile);
    ptx::barrier_arrive_expecting(full, slices * slice_bytes(width));
#pragma unroll 1
    for (int slice = 0; slice < slices; ++slice, k += kSliceK) {
      const uint32_t weights = ring.data() + slice * slice_bytes(width);
      const uint32_t tokens = weights + kWeightBytes + first * kRowBytes;
      ptx::tma_load_3d(weights, p.b, tile.group, tile.col, k, full, policy);
      if constexpr (SHARERS == 1) {
        ptx::tma_load(tokens, a, tile.row, k, full);
      } else {
        ptx::tma_load_multicast(tokens, a, tile.row + first, k, full, (1 << SHARERS) - 1);
      }
    }
  }
}

// Only the elected lane moves through the ring.
__device__ __forceinline__ void load(const Params& p, uint32_t shared_base, int lane) {
  const int rank = blockIdx.x % SHARERS;
  Schedule schedule(p, rank, lane);
  Ring ring(shared_base);
  for (int wave = 0;; ++wave) {
    const Tile tile = schedule.tile_in_wave(wave);
    if (tile.tokens == 0) break;
    if (ptx::elect_one()) load_tile(p, tile, rank, ring);
    __syncwarp();
  }
  if (ptx::elect_one()) {
    ring.wait_until_empty();
    ring.announce({});
    ptx::barrier_arrive(ring.full_barrier());
  }
  __syncwarp();
}

}  // namespace hopper_grouped
