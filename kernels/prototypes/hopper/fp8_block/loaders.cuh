// The two loaders that fill the ring: a thread for A, its scales and B, and a warp for B's scales.
#pragma once

#include <cstdint>

#include "config.cuh"
#include "ring.cuh"

namespace hopper_fp8_block {

template <typename Cfg>
__device__ __forceinline__ void load_operands(const Params& p, uint32_t shared_base) {
  const Share<Cfg> share(p);
  const uint64_t b_policy = ptx::cache_policy(/*read_once=*/EVICT_FIRST && p.job_rows == 1);
  Ring<Cfg> ring(shared_base);
  for (int job = share.first_job; job < share.jobs; job += p.clusters) {
    const Tile tile = share.tile(p, job);
    // TMA is slower to fill rows with zeros than to load them, so rows past A's end are left as
    // they are. They reach only rows of C that are never stored.
    const int rows = min(max(p.m - tile.row, 0), Cfg::kTileM);
    const CUtensorMap& a = rows == Cfg::kTileM ? p.a : p.a_last;
#pragma unroll 1
    for (int step = share.first_step; step < share.end_step; ++step, ring.advance()) {
      const uint32_t full = ring.full_barrier();
      ring.wait_until_empty();
      if (step == share.first_step) ring.announce(tile);
      ptx::barrier_arrive_expecting(full, (rows + Cfg::kTileN) * kRowBytes + Cfg::kAScaleBytes);
      if constexpr (Cfg::kSharers == 1) {
        ptx::tma_load_with_policy(ring.b(), p.b, tile.col, step * kBlock, full, /*blocks=*/0,
                                  b_policy);
      } else {
        const int first = share.rank * (Cfg::kTileN / Cfg::kSharers);
        ptx::tma_load_multicast(ring.b() + first * kRowBytes, p.b, tile.col + first, step * kBlock,
                                full, (1 << Cfg::kSharers) - 1);
      }
      if (rows > 0) ptx::tma_load(ring.a(), a, tile.row, step * kBlock, full);
      ptx::tma_load_1d(ring.a_scales(), p.a_scale, (step * p.m + tile.row) & ~3, full);
    }
  }
  // A block must not exit while a peer may still release one of its stages.
  if constexpr (Cfg::kSharers > 1) {
    for (int stage = 0; stage < Cfg::kStages; ++stage, ring.advance()) ring.wait_until_empty();
  }
}

// Scales ride the ring with their operands, so a consumer never waits for global memory. Copying
// them with cp.async instead makes the multiplies a tenth slower.
//
// B's are too few for TMA. Each lane reads those of one step, 32 steps at a time, and hands them
// over when that step comes. Past the edge the last block's scale is repeated.
template <typename Cfg>
__device__ __forceinline__ void load_b_scales(const Params& p, uint32_t shared_base, int lane) {
  const Share<Cfg> share(p);
  Ring<Cfg> ring(shared_base);
  for (int job = share.first_job; job < share.jobs; job += p.clusters) {
    const Tile tile = share.tile(p, job);
    for (int first = share.first_step; first < share.end_step; first += 32) {
      const int steps = min(32, share.end_step - first);
      float scales[Cfg::kStrips + 1] = {};
#pragma unroll
      for (int strip = 0; strip < Cfg::kStrips; ++strip) {
        const int64_t block = min(tile.col + strip * Cfg::kStripCols, p.n - 1) / kBlock;
        if (lane < steps) scales[strip] = __ldg(p.b_scale + block * p.k_blocks + first + lane);
      }
#pragma unroll 1
      for (int i = 0; i < steps; ++i, ring.advance()) {
        ring.wait_until_empty();
        if (lane == i) {
#pragma unroll
          for (int strip = 0; strip < Cfg::kStrips; strip += 2) {
            ptx::store_shared(ring.b_scales() + strip * sizeof(float),
                              float2{scales[strip], scales[strip + 1]});
          }
          ptx::barrier_arrive(ring.full_barrier());
        }
        __syncwarp();
      }
    }
  }
}

}  // namespace hopper_fp8_block
