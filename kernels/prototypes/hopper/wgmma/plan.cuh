// A plan: one way to compute a product, in the plain numbers that the cost model weighs.
#pragma once

#include <cstdint>

namespace hopper_wgmma {

struct Shape {
  int m;
  int n;
  int k;
  int element_bytes;
  bool b_along_k;  // As in b[n,k].
};

enum class Kernel {
  kFixed,    // roles.cuh: tiles of a size that is compiled in, for the largest products and FP8.
  kElastic,  // elastic/kernel.cuh: a tile of any size, chosen so that the tiles fill the SMs.
  kFewRows,  // few_rows.cuh: plain loads, for up to 8 rows.
};

// How the parts of a tile whose K was divided come together.
enum class Sum {
  kNone,       // Nothing is divided.
  kInCluster,  // Every tile is, among the blocks of a cluster: cluster_sum.cuh.
  kInMemory,   // Every tile is, and a second kernel adds the parts: memory_sum.cuh.
  kByOwner,    // Only the last wave's tiles are, and idle blocks help with them: handover.cuh.
};

struct Plan {
  Kernel kernel = Kernel::kFixed;
  bool swapped = false;  // Whether b is wgmma's left operand, so that the sums are C's transpose.
  int tile_m = 0;
  int tile_n = 0;
  int down = 1;    // A cluster's blocks along M, which share b,
  int across = 1;  // and along N, which share a.
  Sum sum = Sum::kNone;
  int parts = 1;  // Of K. With few rows, each is a warp of the block.

  // What follows from that choice. A job is one cluster's tiles, and a slice 128 bytes of K.
  int resident_clusters = 0;
  int ring_slices = 0;
  int band_rows = 0;    // The height, in jobs, of a band in their order.
  int shared_jobs = 0;  // Under Sum::kByOwner.
  int64_t slices = 0;   // Of the busiest block.
};

// The width, in tiles, at which a dozen tiles cover the squarest patch of C: see
// elastic/layout.cuh.
constexpr int panel_width(int tile_m, int tile_n) {
  return 2 * tile_n > 3 * tile_m ? 2 : 4;
}

}  // namespace hopper_wgmma
