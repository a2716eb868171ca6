// Chooses, on the host, how the light kernel divides a layer, if it can take the layer at all.
//
// All its blocks must run at once. Sharing k among more blocks of a cluster leaves each SM fewer
// activations to read and each warp more tiles to multiply, so every division is priced.
#pragma once

#include <algorithm>
#include <cmath>

#include "../../wgmma/cluster_launch.cuh"
#include "kernel.cuh"

// The most that the light kernel takes, as an SM's products of a group, a tile and an octet. Beyond
// it, the streaming kernel's cheaper loads make up for its slower start.
#ifndef LIGHT_LIMIT
#define LIGHT_LIMIT 400
#endif

namespace {
namespace light {

// Nanoseconds that rank the divisions, fitted to a sweep of the layers of language models on an
// H200.
constexpr double kSchedulerNs = 26;    // for each product of the busiest scheduler
constexpr double kWarpNs = 68;         // and again for each of one warp's, which run in a row
constexpr double kActivationNs = 6.5;  // for each group of a token that an SM reads
constexpr double kClusterNs = 100;

constexpr int kSchedulers = 4;
// The kernel's one barrier is padded to the alignment of the streaming kernel's ring, and the
// system takes as much again for each block.
constexpr int kBarrierBytes = 1024;
constexpr int kBlockOverheadBytes = 2 * kBarrierBytes;
constexpr int kSharedBytes = hopper_wgmma::kSharedLimitBytes - kBarrierBytes;
// Beyond this k the streaming kernel's clusters leave SMs idle, so LIGHT_LIMIT does not apply.
constexpr int kDeepK = 8192;

struct Plan {
  double ns = INFINITY;
  void (*kernel)(Layer) = nullptr;
  hopper_wgmma::ClusterGrid grid;
  int tiles;
};

// Replaces `best` if this kernel is faster, with one block on an SM or with two.
template <int Octets, int Groups, int Parts>
void consider(const Product& product, Plan& best) {
  using Room = light::Room<Octets, Groups>;
  constexpr auto kKernel = w4a16_light<Octets, Groups, Parts>;
  const int warps = ceil_div(product.k, Parts * Groups * kGroup);
  if (warps > kMaxWarps || (Parts > 1 && warps < kSchedulers)) return;
  // Asking with all of shared memory counts one block for each SM.
  const int resident = hopper_wgmma::resident_clusters<kKernel, kWarpSize, kSharedBytes>(Parts);
  const int token_tiles = ceil_div(product.m, Octets * kOctetTokens);
  for (int stack = 1; stack <= 2 && stack * warps <= kMaxWarps; ++stack) {
    const int runs = stack * resident / token_tiles;
    if (runs == 0) continue;
    const int tiles = ceil_div(product.n, runs * kTileRows), products = tiles * Groups * Octets;
    const int inbox =
        Parts > 1 ? ceil_div(tiles * Octets, Parts) * Parts * kWarpSize * sizeof(Sums) : 0;
    const int bytes = warps * sizeof(Room) + inbox;
    if (tiles > Room::kMaxTiles || stack * bytes + (stack - 1) * kBlockOverheadBytes > kSharedBytes)
      continue;
    if (stack * warps * products > LIGHT_LIMIT && product.k <= kDeepK) continue;
    const double ns =
        kSchedulerNs * ceil_div(stack * warps, kSchedulers) * products + kWarpNs * products +
        kActivationNs * stack * warps * Groups * std::min(product.m, Octets * kOctetTokens) +
        (Parts > 1 ? kClusterNs : 0);
    if (ns >= best.ns) continue;
    const dim3 blocks(Parts, token_tiles, ceil_div(product.n, tiles * kTileRows));
    best = {ns, kKernel, {blocks, dim3(Parts), warps * kWarpSize, bytes}, tiles};
  }
}

template <int Octets, int Groups>
void consider_clusters(const Product& product, Plan& best) {
  consider<Octets, Groups, 1>(product, best);
  consider<Octets, Groups, 2>(product, best);
  consider<Octets, Groups, 4>(product, best);
  consider<Octets, Groups, 8>(product, best);
}

// Returns false, having done nothing, if the layer is not one for this kernel.
inline bool try_launch(const Product& product, cudaStream_t stream) {
  const unsigned groups = product.k / kGroup;
  // Scales are copied in pairs, and the last of an odd number has no partner.
  if (product.n & groups & 1) return false;
  Plan best;
  if (product.m <= kOctetTokens) {
    consider_clusters<1, 2>(product, best);
  } else {
    consider_clusters<2, 2>(product, best);
    consider_clusters<2, 1>(product, best);
  }
  if (best.kernel == nullptr) return false;
  constexpr unsigned kBf16Bytes = sizeof(__nv_bfloat16);
  const unsigned k = product.k;
  const Layer layer = {product, best.tiles, groups, k * kBf16Bytes, k / 2, groups * kBf16Bytes};
  hopper_wgmma::launch_clusters(best.kernel, best.grid, layer, stream);
  return true;
}

}  // namespace light
}  // namespace
