// The elastic kernel's way from device memory to sums: a block's place, its ring, and both ends of
// that. They work as ../ring.cuh, ../producer.cuh and ../mainloop.cuh do, with sizes as variables.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "../config.cuh"
#include "../ptx.cuh"
#include "../schedule.cuh"
#include "../wgmma.cuh"
#include "../widths.cuh"
#include "layout.cuh"

namespace hopper_wgmma::elastic {

// A cluster is `across` by `down` by `parts` blocks, and clusters follow each other along x.
struct Place {
  int x, y, part, cluster;
  uint32_t a_sharers, b_sharers;  // Masks of ranks, this block's among them.
  Steps steps;

  __device__ explicit Place(const Layout& l) {
    x = blockIdx.x & (l.across - 1);
    y = blockIdx.y;
    part = blockIdx.z;
    cluster = blockIdx.x >> (__ffs(l.across) - 1);
    const int first = part * l.sharers();
    const uint32_t every_row = l.across == 1   ? 0xff
                               : l.across == 2 ? 0x55
                               : l.across == 4 ? 0x11
                                               : 1;
    a_sharers = ((1 << l.across) - 1) << (first + y * l.across);
    b_sharers = (every_row & ((1 << l.sharers()) - 1)) << (first + x);
    steps = {part * l.steps_each + min(part, l.steps_extra), l.steps_each + (part < l.steps_extra)};
  }

  __device__ Tile tile(const Layout& l, int job) const {
    const auto [band, in_band] = l.by_band.quotient_and_rest(job);
    const Divisor by_panel = band < l.whole_bands ? l.by_panel : l.by_last_band_panel;
    const auto [panel, in_panel] = by_panel.quotient_and_rest(in_band);
    const Divisor by_cols = panel < l.whole_panels ? l.by_panel_cols : l.by_last_panel_cols;
    const auto [row, col] = by_cols.quotient_and_rest(in_panel);
    return {min(((band * l.band_rows + row) * l.down + y) * l.tile_m, l.last_tile.row),
            min(((panel * l.panel_cols + col) * l.across + x) * l.tile_n, l.last_tile.col)};
  }
};

// One thread's position in the ring, and the addresses of the block's shared memory.
struct Ring {
  uint32_t base;
  int stage = 0;
  uint32_t lap_parity = 0;

  __device__ uint32_t full() const { return base + 16 * stage; }
  __device__ uint32_t empty() const { return full() + 8; }
  __device__ uint32_t inbox_barrier(int warp) const { return base + 16 * kMaxStages + 8 * warp; }
  __device__ uint32_t start() const { return base + kBarriersBytes; }
  __device__ uint32_t data(const Layout& l) const { return start() + stage * l.stage_bytes; }

  __device__ void advance(const Layout& l, int steps = 1) {
    stage += steps;
    if (stage >= l.stages) {
      stage -= l.stages;
      lap_parity ^= 1;
    }
  }
};

// Starts the loads of one share of a, or b, for a step: to the blocks in the mask, or with a mask
// of 0 to this one.
template <Major Lie, bool IsB>
__device__ __forceinline__ void load_share(const CUtensorMap& map, const Layout& l, Tile tile,
                                           const Ring& ring, int step, int share, uint16_t blocks) {
  const Feed& feed = IsB ? l.b : l.a;
  const uint64_t policy = ptx::cache_policy(IsB && l.evicts_b);
  const int first = IsB ? tile.col : tile.row;
  const int row = share * feed.share;
  uint32_t to = ring.data(l) + feed.offset + row * kSwizzleRowBytes;
  int k = step * l.depth * kSliceK;
  int slices = l.depth;
#pragma unroll 1
  do {
    if constexpr (Lie == Major::kK) {
      ptx::tma_load_with_policy(to, map, first + row, k, ring.full(), blocks, policy);
    } else {
#pragma unroll
      for (int box = 0; box < kMaxOctets / kBoxOctets; ++box) {
        if (box > 0 && box * kBoxBytes >= feed.bytes) break;
        ptx::tma_load_with_policy(to + box * kBoxBytes, map, k + row, first + box * kSliceK,
                                  ring.full(), blocks, policy);
      }
    }
    k += kSliceK;
    to += l.slice_bytes;
  } while (--slices > 0);
}

// Fills a stage for the first time, and fetches every share itself. So the thread that has just
// made the stage's barriers can do it, before the block or the cluster has met.
template <Major Lie, bool IsB>
__device__ __forceinline__ void load_early(const CUtensorMap& map, const Layout& l,
                                           const Place& place, Tile tile, const Ring& ring) {
  ptx::barrier_arrive_expecting(ring.full(), l.depth * (IsB ? l.b : l.a).bytes);
  int share = 0;
#pragma unroll 1
  do {
    load_share<Lie, IsB>(map, l, tile, ring, place.steps.first + ring.stage, share, /*blocks=*/0);
  } while (++share < (IsB ? l.down : l.across));
}

// A producer, a single thread that loads a, or b, at every second step after the early ones.
template <Major Lie, bool IsB>
__device__ __forceinline__ void produce(const CUtensorMap& map, const Layout& l, const Place& place,
                                        Tile tile, Ring ring, int turn) {
  const uint16_t sharers = IsB ? place.b_sharers : place.a_sharers;
  const uint16_t blocks = (IsB ? l.down : l.across) > 1 ? sharers : 0;
  int step = l.early_steps + turn;
  ring.advance(l, step);
#pragma unroll 1
  for (int job = place.cluster; job < l.jobs; job += l.clusters, tile = place.tile(l, job)) {
#pragma unroll 1
    for (; step < place.steps.count; step += kTurns, ring.advance(l, kTurns)) {
      ptx::barrier_wait(ring.empty(), ring.lap_parity ^ 1);
      ptx::barrier_arrive_expecting(ring.full(), l.depth * (IsB ? l.b : l.a).bytes);
      load_share<Lie, IsB>(map, l, tile, ring, place.steps.first + step, IsB ? place.y : place.x,
                           blocks);
    }
    step -= place.steps.count;
  }
  // A block must outlast its peers' last releases, which one more lap of waiting does.
  if (IsB && l.sharers() > 1) {
#pragma unroll 1
    for (; step < l.stages; step += kTurns, ring.advance(l, kTurns)) {
      ptx::barrier_wait(ring.empty(), ring.lap_parity ^ 1);
    }
  }
}

// A consumer's walk along K for one tile, `Octets` wide, of which it multiplies `Halves` times 64
// rows. Lane r of each warp releases stages to rank r, if `releases` says that it fills them.
template <typename Element, Major Left, Major Right, int Octets, int Halves>
__device__ __forceinline__ void sum_steps(Sums& d, const Layout& l, Ring& ring, int steps,
                                          int consumer, bool releases, int lane) {
  // K runs along the rows of a K-major box, and down the rows of an MN-major one.
  constexpr int kMmaK = 16;
  constexpr int kLeftBytes = kMmaK * (Left == Major::kK ? sizeof(Element) : kSwizzleRowBytes);
  constexpr int kRightBytes = kMmaK * (Right == Major::kK ? sizeof(Element) : kSwizzleRowBytes);
  constexpr int kHalfSums = 4 * kMaxOctets / 2;
  uint32_t previous = 0;
  int step = 0;
#pragma unroll 1
  do {
    ptx::barrier_wait(ring.full(), ring.lap_parity);
    uint32_t slice = ring.data(l);
    int i = 0;
#pragma unroll 1
    do {
      const uint64_t left = wgmma::descriptor(slice + consumer * kBoxBytes);
      const uint64_t right =
          wgmma::descriptor(slice + l.right_offset, Right == Major::kK ? 0 : kBoxBytes);
      wgmma::fence();
#pragma unroll
      for (int j = 0; j < kSliceK / kMmaK; ++j) {
#pragma unroll
        for (int half = 0; half < Halves; ++half) {
          wgmma::multiply<Element, Left, Right>(
              wgmma::Width<Octets>{}, d + half * kHalfSums,
              wgmma::advance(left, j * kLeftBytes + half * kMaxConsumers * kBoxBytes),
              wgmma::advance(right, j * kRightBytes), j > 0 || (step | i) != 0);
        }
      }
      wgmma::commit();
      wgmma::wait<1>();
      if (i == 0 && step > 0 && releases) ptx::barrier_arrive_in_block(previous, lane);
      slice += l.slice_bytes;
    } while (++i < l.depth);
    previous = ring.empty();
    ring.advance(l);
  } while (++step < steps);
  wgmma::wait<0>();
#pragma unroll
  for (int i = 0; i < 4 * Octets * Halves; ++i) {
    asm volatile("" : "+f"(d[i / (4 * Octets) * kHalfSums + i % (4 * Octets)])::"memory");
  }
  if (releases) ptx::barrier_arrive_in_block(previous, lane);
}

// Calls `work` with `octets` as a constant, which is `Unit` times one of Low to High.
template <int Unit, int Low, int High, typename Work>
__device__ __forceinline__ void with_width(int octets, Work work) {
  constexpr int kMiddle = (Low + High) / 2;
  if constexpr (Low == High) {
    work(wgmma::Width<Low * Unit>{});
  } else if (octets <= kMiddle * Unit) {
    with_width<Unit, Low, kMiddle>(octets, work);
  } else {
    with_width<Unit, kMiddle + 1, High>(octets, work);
  }
}

// Finds the loop for the tile's width, and runs it.
template <typename Size, typename Element, Major Left, Major Right>
__device__ __forceinline__ void sum_tile(Sums& d, const Layout& l, Ring& ring, int steps,
                                         int consumer, bool releases, int lane) {
  constexpr int kUnit = Right == Major::kK ? 1 : kMnMajorOctets;
  with_width<kUnit, (Size::kLeast + kUnit - 1) / kUnit, Size::kMost / kUnit>(
      l.octets, [&](auto width) {
        sum_steps<Element, Left, Right, decltype(width)::value, Size::kTall ? 2 : 1>(
            d, l, ring, steps, consumer, releases, lane);
      });
}

}  // namespace hopper_wgmma::elastic
