// The kernel for large layers, whose weights stream through a ring by TMA.
//
// - One thread requests the activations and then the weights, which it paces so that tiles arrive
//   in order (load.cuh). So the warps that multiply do nothing else.
// - A cluster shares a deep k, so that no SM reads more than 64 KiB of activations. Two warps add
//   the strips, across the cluster too, and write the output (sum.cuh).
//
// layout.cuh names the parts, and plan.cuh sizes the grid. Right for any shape of the problem.
#pragma once

#include "../../wgmma/cluster_launch.cuh"
#include "../../wgmma/scratch.cuh"
#include "../../wgmma/tensor_map.cuh"
#include "load.cuh"
#include "plan.cuh"
#include "sum.cuh"

namespace {

// The grid counts tiles of tokens in x, the blocks of a cluster in y, and clusters in z.
template <int Octets, bool Clustered>
__device__ Share share_of_block(const Layer& layer) {
  Share share;
  share.part = Clustered ? blockIdx.y : 0;
  share.parts = Clustered ? gridDim.y : 1;
  if (Clustered) __builtin_assume(share.parts > 1);
  share.strips = blockDim.x / kWarpSize - kMultiply;
  share.first_k = (layer.first_strip + share.part * share.strips) * kStrip;
  share.depth = min(layer.k - share.first_k, share.strips * kStrip);
  share.first_row = blockIdx.z * kTileRows;
  share.row_step = gridDim.z * kTileRows;
  share.first_token = blockIdx.x * SharedMemory<Octets>::kTokens;
  share.tokens = min(layer.m - share.first_token, SharedMemory<Octets>::kTokens);
  return share;
}

// For one thread of each warp. A thread makes its barriers one after another, so the warps share
// the job, and the loader requests its first bytes as soon as it has the barriers for them.
template <int Octets>
__device__ void start(SharedMemory<Octets>& shared, const Layer& layer, const Share& share,
                      int role, WeightLoader<Octets>& weights) {
  if (role == kLoadWeights) {
    ptx::prefetch_tensor_map(layer.boxes);
    init_barrier(shared.activations_arrived, 1);
    ptx::publish_barriers();
    load_activations(shared, layer, share);
#pragma unroll
    for (auto& stage : shared.weights_arrived) {
#pragma unroll
      for (uint64_t& barrier : stage) init_barrier(barrier, 1);
    }
    ptx::publish_barriers();
    weights.open_window();
  } else if (role == kLoadScales) {
    if (share.part == 0) prefetch_scales(layer, share);
#pragma unroll
    for (uint64_t& barrier : shared.scales_arrived) init_barrier(barrier, kWarpSize);
  } else if (role == kSendSums) {
#pragma unroll
    for (uint64_t& barrier : shared.multiplied) init_barrier(barrier, share.strips * kWarpSize);
  } else if (role == kWriteSums) {
    const int summing_warps = share.parts > 1 ? 2 : 1;
#pragma unroll
    for (uint64_t& barrier : shared.summed) init_barrier(barrier, summing_warps * kWarpSize);
  } else if (share.parts > 1) {
#pragma unroll 1
    for (int round = role - kMultiply; share.row(round * share.parts) < layer.n;
         round += share.strips) {
      init_barrier(shared.sums_arrived[round], 1);
    }
    ptx::publish_barriers();
  }
}

template <int Octets>
__device__ void multiply_tiles(SharedMemory<Octets>& shared, const Layer& layer, const Share& share,
                               int strip) {
  constexpr int kStages = SharedMemory<Octets>::kStages;
  // The row that the lane names to ldmatrix. TMA's swizzle XORs a piece's index with row % 8.
  const unsigned lane = held(threadIdx.x % kWarpSize);
  const unsigned piece_offset =
      held(lane % 16 * kStripBytes + (lane / 16 ^ lane % 8) * kChunkBytes);
  const unsigned first_scale = lane / 4 * (layer.k / kGroup);
  const uint32_t halves[kStripGroups] = {held(scale_selector(first_scale)),
                                         held(scale_selector(first_scale + 1))};

  wait(shared.activations_arrived, 0);
  const Activations<Octets, kStripGroups> activations([&](int octet, int piece) {
    const uint4* row = shared.activations[octet * kOctetTokens + lane / 4];
    const bool inside = strip * kStrip + piece / kGroupPieces * kGroup < share.depth;
    return inside ? row[(strip * kStripPieces + piece) * 4 + lane % 4] : uint4{};
  });
  if (share.parts > 1) ptx::cluster_arrive();  // the inbox is free

#pragma unroll 1
  for (unsigned tile = 0; share.row(tile) < layer.n; ++tile) {
    const int stage = tile % kStages;
    auto& box = shared.ring[stage][strip];
    wait(shared.scales_arrived[stage], tile / kStages);
    const uint2 upper_words = reinterpret_cast<uint2*>(shared.scale_words[stage][lane / 4])[strip];
    const uint2 lower_words =
        reinterpret_cast<uint2*>(shared.scale_words[stage][lane / 4 + 8])[strip];
    wait(shared.weights_arrived[stage][unsigned(strip) / BUNDLE_STRIPS], tile / kStages);
    uint4 words[kStripPieces / 2];
#pragma unroll
    for (int i = 0; i < kStripPieces / 2; ++i) {
      words[i] = load_matrices(box.weights + (piece_offset ^ 2 * i * kChunkBytes));
    }

    Sums sums[Octets] = {};
#pragma unroll
    for (int group = 0; group < kStripGroups; ++group) {
      const auto scale = [&](uint2 pair) {
        return __uint_as_float(__byte_perm(group == 0 ? pair.x : pair.y, 0, halves[group]));
      };
      activations.multiply(words, group, {scale(upper_words), scale(lower_words)}, sums);
    }
    __syncwarp();
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) box.sums[octet][lane] = sums[octet];
    arrive(shared.multiplied[stage]);
  }
}

template <int Octets, bool Clustered>
__global__ void __launch_bounds__((kMultiply + SharedMemory<Octets>::kStrips) * kWarpSize, 1)
    w4a16_stream(const __grid_constant__ Layer layer) {
  extern __shared__ __align__(1024) uint8_t shared_bytes[];
  auto& shared = *reinterpret_cast<SharedMemory<Octets>*>(shared_bytes);
  const Share share = share_of_block<Octets, Clustered>(layer);
  // The shuffle tells the compiler that all lanes agree, so TMA's operands stay uniform.
  const int role = __shfl_sync(~0u, threadIdx.x / kWarpSize, 0);
  WeightLoader<Octets> weights(shared, layer, share);
  if (ptx::elect_one()) start(shared, layer, share, role, weights);
  // No cp.async starts before this meeting: it would hold up the barrier instructions above.
  __syncthreads();

  if (role >= kMultiply) {
    multiply_tiles(shared, layer, share, role - kMultiply);
    return;
  }
  if (Clustered) ptx::cluster_arrive();
  if (role == kLoadWeights) {
    if (ptx::elect_one()) weights.slide_window();
  } else if (role == kLoadScales) {
    load_scales(shared, layer, share);
  } else {
    if (Clustered)
      ptx::cluster_wait();  // until every block has its barriers and has freed its inbox
    if (role == kWriteSums) {
      write_sums(shared, layer, share);
    } else if (Clustered) {
      send_sums(shared, layer, share);
    }
  }
}

// How many clusters of `parts` blocks run at once, with one block on an SM.
template <int Octets>
int streaming_clusters(int parts) {
  using hopper_wgmma::resident_clusters;
  constexpr int kThreads = (kMultiply + SharedMemory<Octets>::kStrips) * kWarpSize;
  constexpr int kBytes = sizeof(SharedMemory<Octets>);
  const int clusters = parts > 1
                           ? resident_clusters<w4a16_stream<Octets, true>, kThreads, kBytes>(parts)
                           : resident_clusters<w4a16_stream<Octets, false>, kThreads, kBytes>(1);
  check(clusters > 0 ? cudaSuccess : cudaErrorInvalidClusterSize, "fit a cluster");
  return clusters;
}

template <int Octets>
void launch_stream(const Product& product, cudaStream_t stream) {
  const auto& [a, b, scales, c, m, n, k] = product;
  const Split split = split_k<Octets>(k);
  const int resident = streaming_clusters<Octets>(split.parts);
  const int token_tiles = ceil_div(m, SharedMemory<Octets>::kTokens);
  const int clusters = clusters_for<Octets>(ceil_div(n, kTileRows), token_tiles, split, resident);
  const hopper_wgmma::ClusterGrid grid = {
      dim3(token_tiles, split.parts, clusters), dim3(1, split.parts),
      (kMultiply + split.strips) * kWarpSize, sizeof(SharedMemory<Octets>)};
  const auto kernel = split.parts > 1 ? w4a16_stream<Octets, true> : w4a16_stream<Octets, false>;

  // A line that L2 fetches for being a neighbour would not be evicted first.
  const CUtensorMap boxes = hopper_wgmma::make_tensor_map(
      CU_TENSOR_MAP_DATA_TYPE_UINT8, b, {{k / 2, 1, kStripBytes}, {n, k / 2, kTileRows}},
      {/*swizzle=*/true, /*next_line=*/false});
  const int window =
      window_for<Octets>(std::min<int64_t>(int64_t{clusters} * token_tiles, resident), split);
  Layer layer = {boxes, a, scales, c, m, n, k, token_tiles == 1, window};
  const hopper_wgmma::Scratch<float> sums(split.launches > 1 ? int64_t{m} * n : 0, stream);
  for (int i = 0; i < split.launches; ++i) {
    layer.first_strip = i * split.parts * split.strips;
    layer.earlier_sums = i > 0 ? sums.data() : nullptr;
    layer.later_sums = i + 1 < split.launches ? sums.data() : nullptr;
    hopper_wgmma::launch_clusters(kernel, grid, layer, stream);
  }
}

}  // namespace
