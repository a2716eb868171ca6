// The producer: one thread that keeps the ring filled with keys and values.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "config.cuh"
#include "ring.cuh"
#include "schedule.cuh"
#include "tensor.cuh"

namespace hopper_attention {

// Each block of the cluster loads its share of the rows, for all of them.
template <typename Cfg>
__device__ __forceinline__ void load_block(uint32_t block, const CUtensorMap& map, Corner at,
                                           uint32_t barrier, const Schedule<Cfg>& schedule) {
  const int row = schedule.rank() * schedule.share_rows();
#pragma unroll
  for (int slab = 0; slab < Cfg::kSlabs; ++slab) {
    load_box(block + slab * Cfg::kSlabBytes + row * kSwizzleRowBytes, map,
             {at.batch, at.row + row, at.col + slab * kSlabCols}, barrier, schedule.cluster());
  }
}

template <typename Cfg>
__device__ __forceinline__ void produce(const CUtensorMap& k, const CUtensorMap& v,
                                        const Schedule<Cfg>& schedule, uint32_t shared_base) {
  Ring<Cfg> ring(shared_base, schedule.cluster());
  Corner previous = {};
  // Values lag keys by one stage, so the first stage has no values and the last no keys.
  const auto fill = [&](bool has_keys, bool has_values, Corner at) {
    ring.wait_until_empty();
    ptx::barrier_arrive_expecting(ring.full_barrier(), (has_keys + has_values) * Cfg::kBlockBytes);
    if (has_keys) load_block(ring.keys(), k, at, ring.full_barrier(), schedule);
    if (has_values) load_block(ring.values(), v, previous, ring.full_barrier(), schedule);
    previous = at;
    ring.advance();
  };

  const int tiles = schedule.tiles();
  for (int nth = 0; nth < tiles; ++nth) {
    const Tile tile = schedule.tile(nth);
#pragma unroll 1
    for (int block = 0; block < tile.blocks; ++block) {
      fill(true, nth > 0 || block > 0, {tile.batch, block * Cfg::kKeys, tile.kv_head * Cfg::kDim});
    }
  }
  fill(false, true, {});

  // A block must not exit while its peer may still arrive at its barriers.
  if (schedule.cluster() > 1) {
    for (int stage = 0; stage < Cfg::kStages; ++stage, ring.advance()) ring.wait_until_empty();
  }
}

}  // namespace hopper_attention
