// Chooses, on the host, how many blocks of a cluster share k, if the sliced kernel can take the
// layer at all. All its clusters must run at once.
#pragma once

#include <cmath>

#include "../../wgmma/cluster_launch.cuh"
#include "../../wgmma/tensor_map.cuh"
#include "kernel.cuh"

// The KiB of weights that a block has in flight, before its activations have come and after.
#ifndef SLICED_FIRST_KIB
#define SLICED_FIRST_KIB 24
#endif
#ifndef SLICED_WINDOW_KIB
#define SLICED_WINDOW_KIB 48
#endif

namespace {
namespace sliced {

// Nanoseconds that rank the sizes of cluster, fitted to a sweep of the layers of language models on
// an H200.
constexpr double kBoxNs = 240;    // for each strip of a tile that the busiest scheduler multiplies
constexpr double kTileNs = 270;   // the least that a tile takes, however thin the slice is
constexpr double kStripNs = 300;  // for each strip of activations that an SM reads

// For a single token, the other kernels are as fast or faster up to a k of 8192.
template <int Octets>
constexpr int kMinStrips = Octets == 1 ? 5 : 2;

struct Plan {
  double ns = INFINITY;
  void (*kernel)(Layer) = nullptr;
  hopper_wgmma::ClusterGrid grid;
  unsigned strips, stages, tiles;
};

// Replaces `best` if clusters of `parts` blocks are faster.
template <int Octets, int Strips = kMinStrips<Octets>>
void consider(const Product& product, int parts, Plan& best) {
  using Shape = Block<Octets, Strips>;
  constexpr auto kKernel = w4a16_sliced<Octets, Strips>;
  constexpr int kBytes = sizeof(Shape);
  const int strips = product.k / (kStripGroups * kGroup);
  if (strips > parts * Strips) {
    if constexpr (Strips < kMaxStrips) consider<Octets, Strips + 1>(product, parts, best);
    return;
  }
  if (strips <= (parts - 1) * Strips) return;  // The last block would have no work.

  const int resident = hopper_wgmma::resident_clusters<kKernel, Shape::kThreads, kBytes>(parts);
  const int token_tiles = ceil_div(product.m, Octets * kOctetTokens);
  if (token_tiles > resident) return;
  const unsigned tiles = ceil_div(product.n, resident / token_tiles * kTileRows);
  const double boxes = double(ceil_div(Shape::kMultipliers, kSchedulers)) / Shape::kCrews;
  const double ns = tiles * std::max(kBoxNs * boxes, kTileNs) + kStripNs * Strips;
  if (tiles > kMaxTiles || ns >= best.ns) return;
  const dim3 blocks(parts, token_tiles, ceil_div(product.n, tiles * kTileRows));
  const hopper_wgmma::ClusterGrid grid = {blocks, dim3(parts), Shape::kThreads, kBytes};
  best = {ns, kKernel, grid, Strips, Shape::kStages, tiles};
}

inline void launch(const Product& product, const Plan& plan, cudaStream_t stream) {
  const unsigned strips = product.k / (kStripGroups * kGroup), parts = plan.grid.cluster.x;
  const double tile_kib = plan.strips * kTileRows * kStripBytes / 1024.0;
  const unsigned window = std::clamp<int>(std::ceil(SLICED_WINDOW_KIB / tile_kib), 1, plan.stages);
  const unsigned first_window =
      std::clamp<int>(std::lround(SLICED_FIRST_KIB / tile_kib), 1, window);
  // A box is a line of 8 pairs of rows, first the even ones and then the odd, for each strip.
  const CUtensorMap boxes =
      hopper_wgmma::make_tensor_map(CU_TENSOR_MAP_DATA_TYPE_UINT8, product.b,
                                    {{kStripBytes, 1, kStripBytes},
                                     {product.n / 2, product.k, kTileRows / 2},
                                     {2, product.k / 2, 2},
                                     {strips, kStripBytes, plan.strips}},
                                    {/*swizzle=*/true, /*next_line=*/false});
  const bool read_once = plan.grid.blocks.y == 1;
  const Layer layer = {product,      strips, plan.tiles, parts, (1 << 16) / parts + 1,
                       first_window, window, read_once,  boxes};
  hopper_wgmma::launch_clusters(plan.kernel, plan.grid, layer, stream);
}

// Returns false, having done nothing, if the layer is not one for this kernel.
template <int Octets>
bool try_launch(const Product& product, cudaStream_t stream) {
  constexpr int kStrip = kStripGroups * kGroup;
  if (product.k % kStrip != 0 || product.n % 2 != 0) return false;
  if (Octets == 1 && product.k <= (kMinStrips<Octets> - 1) * kMaxParts * kStrip) return false;
  Plan best;
  for (int parts = 2; parts <= kMaxParts; ++parts) consider<Octets>(product, parts, best);
  if (best.kernel == nullptr) return false;
  launch(product, best, stream);
  return true;
}

}  // namespace sliced
}  // namespace
