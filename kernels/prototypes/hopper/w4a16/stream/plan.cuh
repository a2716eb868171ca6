// Chooses, on the host, how the product is divided: k among warps, blocks and launches, and the
// tiles among as many clusters as the card holds at once.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "../../common/host.cuh"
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

struct Card {
  int clusters;  // that fit at once. A cluster cannot straddle GPCs, so some SMs may stay idle.
  double bytes_per_ns;
};

// Asking is slow, so it is done once for each device and kind of launch.
template <int Octets>
Card ask_card(void (*kernel)(Layer), const cudaLaunchConfig_t& config) {
  static std::mutex mutex;
  static std::map<std::tuple<int, unsigned, unsigned>, Card> cards;
  const std::lock_guard<std::mutex> lock(mutex);
  Card& card = cards[{current_device(), config.gridDim.y, config.blockDim.x}];
  if (card.clusters == 0) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               config.dynamicSmemBytes),
          "ask for shared memory");
    check(cudaOccupancyMaxActiveClusters(&card.clusters, kernel, &config),
          "count the clusters that fit");
    check(card.clusters > 0 ? cudaSuccess : cudaErrorInvalidClusterSize, "fit a cluster");
    // The clock is in kHz, and data moves on both of its edges.
    card.bytes_per_ns = 2e-6 * device_attribute(cudaDevAttrMemoryClockRate) *
                        (device_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8);
  }
  return card;
}

// The clusters that share the tiles: whole waves, and no more than make the longest share shorter.
template <int Octets>
int clusters_for(int tiles, int token_tiles, const Split& split, const Card& card) {
  const int rounds = SharedMemory<Octets>::kInboxSlots / std::max(split.parts - 1, 1);
  const int64_t fewest = split.parts > 1 ? ceil_div(tiles, rounds * split.parts) : 1;
  const int64_t waves = ceil_div(fewest * token_tiles, card.clusters);
  return ceil_div(tiles, ceil_div(tiles, waves * card.clusters / token_tiles));
}

// In bundles. It stays inside the ring, so that no barrier is waited for a lap late.
template <int Octets>
int window_for(int64_t clusters, const Split& split, const Card& card) {
  const int blocks = std::min<int64_t>(clusters, card.clusters) * split.parts;
  const double tiles = WINDOW_NS * card.bytes_per_ns / blocks / (split.strips * kBoxBytes);
  const int bundles = ceil_div(split.strips, BUNDLE_STRIPS);
  return std::clamp<int>(std::lround(tiles * bundles), 1,
                         SharedMemory<Octets>::kStages * bundles - 1);
}

}  // namespace
