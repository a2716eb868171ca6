// Chooses, on the host, how the streaming kernel divides k among warps, blocks and launches, and
// the tiles among as many clusters as the card holds at once.
#pragma once

#include <algorithm>
#include <cmath>

#include "../../../common/host.cuh"
#include "layout.cuh"

// The weights in flight on the whole card, as the time that memory needs for them. It must cover
// the latency under load. Beyond that, the last tiles arrive all at once.
#ifndef WINDOW_NS
#define WINDOW_NS 1600
#endif

namespace {

struct Split {
  int launches, parts, strips;  // the strips of a block
};

// The fewest launches, then the fewest blocks, and the strips spread evenly over those.
template <int Octets>
Split split_k(int k) {
  constexpr int kStrips = SharedMemory<Octets>::kStrips;
  const int strips = ceil_div(k, kStrip);
  const int launches = ceil_div(strips, kMaxParts * kStrips);
  const int parts = ceil_div(strips, launches * kStrips);
  return {launches, parts, int(ceil_div(strips, launches * parts))};
}

// The clusters that share the tiles: whole waves, and no more than make the longest share shorter.
template <int Octets>
int clusters_for(int tiles, int token_tiles, const Split& split, int resident) {
  const int rounds = SharedMemory<Octets>::kInboxSlots / std::max(split.parts - 1, 1);
  const int64_t fewest = split.parts > 1 ? ceil_div(tiles, rounds * split.parts) : 1;
  const int64_t waves = ceil_div(fewest * token_tiles, resident);
  return ceil_div(tiles, ceil_div(tiles, waves * resident / token_tiles));
}

// In bundles. It stays inside the ring, so that no barrier is waited for a lap late.
template <int Octets>
int window_for(int clusters, const Split& split) {
  // The clock is in kHz, and data moves on both of its edges. Asking for it is slow.
  static const double bytes_per_ns = 2e-6 * device_attribute(cudaDevAttrMemoryClockRate) *
                                     (device_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8);
  const double tiles =
      WINDOW_NS * bytes_per_ns / (clusters * split.parts * split.strips * kBoxBytes);
  const int bundles = ceil_div(split.strips, BUNDLE_STRIPS);
  return std::clamp<int>(std::lround(tiles * bundles), 1,
                         SharedMemory<Octets>::kStages * bundles - 1);
}

}  // namespace
