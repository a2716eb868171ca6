// A linear layer with 4-bit weights and BF16 activations on Hopper, for few tokens, at nearly the
// speed of reading the weights: c[m,n] = a[m,k] times the transpose of (q[n,k] - 8) * scales.
//
// Such a layer takes about 10 us, so its start and its end matter as much as its middle:
//
// - Each warp keeps a strip of the activations in registers, and multiplies that strip of every
//   tile of 16 rows. Weights become mma.sync operands by masking alone (multiply.cuh), as they lie
//   in memory: they need no reordering beforehand.
// - One thread requests the activations and then the weights, which it paces so that tiles arrive
//   in order (load.cuh).
// - A cluster shares a deep k, so that no SM reads more than 64 KiB of activations. Two warps add
//   the strips, across the cluster too, and write the output (sum.cuh).
//
// layout.cuh names the parts, and plan.cuh sizes the grid. Right for any shape whose k is a
// multiple of 128. It suits up to about 64 tokens: each 16 convert the weights again, so beyond
// that a product with BF16 weights is faster.
// Explained in: topic-quantization, skill-async-copy, skill-clusters-dsmem.
//
// Build with -gencode arch=compute_90a,code=sm_90a.
#include "../wgmma/scratch.cuh"
#include "../wgmma/tensor_map.cuh"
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

template <int Octets, bool Clustered>
__global__ void __launch_bounds__((kMultiply + SharedMemory<Octets>::kStrips) * kWarpSize, 1)
    w4a16_gemm(const __grid_constant__ Layer layer) {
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
  if (Clustered) cluster_arrive();
  if (role == kLoadWeights) {
    if (ptx::elect_one()) weights.slide_window();
  } else if (role == kLoadScales) {
    load_scales(shared, layer, share);
  } else {
    if (Clustered) cluster_wait();  // until every block has its barriers and has freed its inbox
    if (role == kWriteSums) {
      write_sums(shared, layer, share);
    } else if (Clustered) {
      send_sums(shared, layer, share);
    }
  }
}

template <int Octets>
void launch(Layer layer, cudaStream_t stream) {
  const Split split = split_k<Octets>(layer.k);
  const auto kernel = split.parts > 1 ? w4a16_gemm<Octets, true> : w4a16_gemm<Octets, false>;
  cudaLaunchAttribute cluster = {};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {1, unsigned(split.parts), 1};
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(1, split.parts);
  config.blockDim = (kMultiply + split.strips) * kWarpSize;
  config.dynamicSmemBytes = sizeof(SharedMemory<Octets>);
  config.stream = stream;
  config.attrs = &cluster;
  config.numAttrs = 1;
  const Card card = ask_card<Octets>(kernel, config);

  const int token_tiles = ceil_div(layer.m, SharedMemory<Octets>::kTokens);
  const int clusters = clusters_for<Octets>(ceil_div(layer.n, kTileRows), token_tiles, split, card);
  config.gridDim = dim3(token_tiles, split.parts, clusters);
  config.numAttrs = split.parts > 1;
  layer.window = window_for<Octets>(int64_t{clusters} * token_tiles, split, card);

  const hopper_wgmma::Scratch<float> sums(split.launches > 1 ? int64_t{layer.m} * layer.n : 0,
                                          stream);
  for (int i = 0; i < split.launches; ++i) {
    layer.first_strip = i * split.parts * split.strips;
    layer.earlier_sums = i > 0 ? sums.data() : nullptr;
    layer.later_sums = i + 1 < split.launches ? sums.data() : nullptr;
    check(cudaLaunchKernelEx(&config, kernel, layer), "launch the product");
  }
}

}  // namespace

extern "C" void run(const __nv_bfloat16* a, const uint8_t* b, const __nv_bfloat16* scales,
                    __nv_bfloat16* c, int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  using Byte = const __nv_fp8_e4m3;  // which a tensor map takes as plain bytes
  const CUtensorMap boxes = hopper_wgmma::make_tensor_map<Byte>(
      {reinterpret_cast<Byte*>(b), n, k / 2, k / 2}, kTileRows, kStripBytes);
  const Layer layer = {boxes, a, scales, c, int(m), int(n), int(k)};
  if (m <= kOctetTokens) {
    launch<1>(layer, stream);
  } else {
    launch<2>(layer, stream);
  }
}
