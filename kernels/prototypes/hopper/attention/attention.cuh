// The kernel, which gives each warpgroup its role, and its launch.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "../wgmma/check.cuh"
#include "../wgmma/cluster_launch.cuh"
#include "config.cuh"
#include "consumer.cuh"
#include "producer.cuh"
#include "schedule.cuh"
#include "tensor.cuh"

namespace hopper_attention {
// Two builds of this lane with different macros may be loaded into one process.
namespace {

using hopper_wgmma::fail;

template <typename Cfg>
struct Params {
  CUtensorMap q;
  CUtensorMap k;
  CUtensorMap v;
  CUtensorMap o;
  Schedule<Cfg> schedule;
};

// setmaxnreg needs the register count at entry to be known, which the launch bounds provide.
template <typename Cfg>
__global__ void __launch_bounds__(Cfg::kThreads, 1)
    attention_kernel(const __grid_constant__ Params<Cfg> params) {
  extern __shared__ uint8_t shared[];
  const uint32_t shared_base =
      (ptx::shared_address(shared) + kSwizzleBytes - 1) / kSwizzleBytes * kSwizzleBytes;
  // The shuffle shows the compiler that all lanes agree, so descriptors stay in uniform registers.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpThreads, 0);

  if (threadIdx.x == 0) {
    ptx::prefetch_tensor_map(params.q);
    ptx::prefetch_tensor_map(params.k);
    ptx::prefetch_tensor_map(params.v);
    ptx::prefetch_tensor_map(params.o);
    Ring<Cfg>::init_barriers(shared_base, params.schedule.cluster());
    StripBuffer<Cfg>::init_barriers(shared_base);
    ptx::publish_barriers();
  }
  __syncthreads();
  if (params.schedule.cluster() > 1) ptx::cluster_meet();

  if (warp < kWarpgroupWarps) {
    ptx::shrink_registers<Cfg::kProducerRegisters>();
    if (warp == 0 && ptx::elect_one()) produce(params.k, params.v, params.schedule, shared_base);
  } else {
    ptx::grow_registers<Cfg::kConsumerRegisters>();
    Consumer<Cfg>(params.schedule, shared_base, warp - kWarpgroupWarps).run(params.q, params.o);
  }
}

struct Tensors {
  const __nv_bfloat16* q;
  const __nv_bfloat16* k;
  const __nv_bfloat16* v;
  __nv_bfloat16* o;
};

template <typename Cfg>
Schedule<Cfg> cheapest_schedule(const Shape& shape) {
  static_assert(CLUSTER >= 0 && CLUSTER <= 2, "CLUSTER must be 0, 1 or 2");
  const auto with = [&](int cluster) {
    const int resident =
        hopper_wgmma::resident_clusters<attention_kernel<Cfg>, Cfg::kThreads, Cfg::kSharedBytes>(
            cluster);
    if (resident == 0) fail("no cluster of the attention kernel fits this device");
    return Schedule<Cfg>(shape, cluster, resident);
  };
  if (CLUSTER != 0) return with(CLUSTER);
  const Schedule<Cfg> alone = with(1);
  const Schedule<Cfg> paired = with(2);
  return paired.cost() < alone.cost() ? paired : alone;
}

template <typename Cfg>
void launch(const Tensors& tensors, const Shape& shape, const Schedule<Cfg>& schedule,
            cudaStream_t stream) {
  const auto map = [&](const __nv_bfloat16* tensor, int heads, int box_rows) {
    return make_tensor_map(tensor, shape.batch, shape.seq, heads * Cfg::kDim, box_rows);
  };
  const Params<Cfg> params = {map(tensors.q, shape.heads, kStripRows),
                              map(tensors.k, shape.kv_heads, schedule.share_rows()),
                              map(tensors.v, shape.kv_heads, schedule.share_rows()),
                              map(tensors.o, shape.heads, kStripRows), schedule};
  const hopper_wgmma::ClusterGrid grid = {dim3(schedule.blocks()), dim3(schedule.cluster()),
                                          Cfg::kThreads, Cfg::kSharedBytes};
  hopper_wgmma::launch_clusters(attention_kernel<Cfg>, grid, params, stream);
}

enum class Mask { kNone, kCausal };

inline void attention(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                      __nv_bfloat16* o, int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                      int64_t dim, Mask mask, cudaStream_t stream) {
  if (batch == 0 || seq == 0 || heads == 0) return;
  if (dim != 64 && dim != 128) fail("dim must be 64 or 128");
  if (kv_heads <= 0 || heads % kv_heads != 0) fail("heads must be a multiple of kv_heads");
  // Rows, columns and tiles are counted in 32 bits. A q of this many rows takes 128 GiB or more.
  constexpr int64_t kLimit = int64_t{1} << 30;
  if (batch * seq * heads > kLimit || heads * dim > kLimit) fail("q has too many rows or heads");

  const Shape shape = {static_cast<int>(batch), static_cast<int>(seq), static_cast<int>(heads),
                       static_cast<int>(kv_heads), mask == Mask::kCausal};
  const Tensors tensors = {q, k, v, o};
  if (dim == 128) return launch(tensors, shape, cheapest_schedule<Config<128, 2>>(shape), stream);

  static_assert(CONSUMERS == 0 || CONSUMERS == 2 || CONSUMERS == 3, "CONSUMERS must be 0, 2 or 3");
  const auto two = cheapest_schedule<Config<64, 2>>(shape);
  const auto three = cheapest_schedule<Config<64, 3>>(shape);
  if (CONSUMERS == 0 ? two.cost() < three.cost() : CONSUMERS == 2) {
    launch(tensors, shape, two, stream);
  } else {
    launch(tensors, shape, three, stream);
  }
}

}  // namespace
}  // namespace hopper_attention
