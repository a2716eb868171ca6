// The host's side of the kernel with fixed tiles (roles.cuh): its plans, and their launch.
#pragma once

#include <cuda_runtime.h>

#include <atomic>
#include <cstdint>
#include <tuple>

#include "check.cuh"
#include "config.cuh"
#include "launch.cuh"
#include "options.cuh"
#include "plan.cuh"
#include "roles.cuh"
#include "schedule.cuh"
#include "scratch.cuh"
#include "tensor_map.cuh"

namespace hopper_wgmma::fixed {
namespace {

// Each is a kernel of its own.
// Clusters of four and eight leave some SMs unused, and suit rows that straddle cache lines.
using Tilings = std::tuple<Tiling<128, 256, 2>,     // 0: the fewest loads for each multiply
                           Tiling<128, 256, 1>,     // 1: for tile rows that do not pair up
                           Tiling<128, 192, 2>,     // 2: where 256 leaves SMs idle
                           Tiling<128, 192, 2, 2>,  // 3
                           Tiling<128, 160, 2>,     // 4
                           Tiling<128, 160, 2, 2>,  // 5
                           Tiling<128, 128, 1>,     // 6
                           Tiling<128, 128, 2>,     // 7
                           Tiling<128, 128, 2, 4>,  // 8
                           Tiling<128, 64, 1>,      // 9: fills the chip from a million elements
                           Tiling<64, 128, 1>,      // 10: for few rows
                           Tiling<64, 64, 1>>;      // 11: the shortest way through a tiny problem
static_assert(TILING < int{std::tuple_size_v<Tilings>}, "TILING is not an index into Tilings");

// With 16-bit inputs the elastic kernel does the work of most of them. It cannot hide the stores of
// the widest tiles, help with a last wave, or divide K among more blocks than a cluster has.
template <typename Ops>
constexpr bool is_compiled(int index) {
  if (TILING >= 0) return index == TILING;
  return sizeof(typename Ops::Element) == 1 || index <= 2 || index == 6 || index == 11;
}

// Never 0, never the same twice, and unlike any data that scratch memory may have held.
inline uint64_t fresh_token() {
  static std::atomic<uint64_t> next = 0xffa5'7fc3'0000'0000;  // Its upper half is a NaN in FP32.
  return next++;
}

template <typename Cfg>
void sum_partials(const Params<Cfg>& params, cudaStream_t stream) {
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t launch = {};
  launch.gridDim = dim3(params.schedule.jobs() * Cfg::kSharers, Cfg::kTileN / 8);
  launch.blockDim = Cfg::kConsumerThreads;
  launch.stream = stream;
  launch.attrs = &early;
  launch.numAttrs = 1;
  check(cudaLaunchKernelEx(&launch, sum_partials_kernel<Cfg>, params.schedule, params.partials,
                           params.c_matrix),
        "launch the sum");
}

template <typename Ops, typename Cfg>
void launch(const Problem<Ops>& problem, const Shape& shape, const Plan& plan,
            cudaStream_t stream) {
  const Schedule<Cfg> schedule(shape.m, shape.n, shape.k, {plan.sum, plan.parts},
                               plan.resident_clusters);
  const int64_t partial_tiles =
      Cfg::kSharers * (schedule.sums_in_memory() ? schedule.clusters() : schedule.slots());
  const Scratch<float4> partials(partial_tiles * Cfg::kTileM * Cfg::kTileN / 4, stream);
  const Scratch<uint64_t> flags(schedule.slots() * Cfg::kSharers * Cfg::kConsumerWarps, stream);
  const Params<Cfg> params = {
      make_tensor_map(problem.a, Cfg::kALoadM, Cfg::kTileK),
      Cfg::kBMajor == Major::kK ? make_tensor_map(problem.b, Cfg::kBBoxN, Cfg::kTileK)
                                : make_tensor_map(problem.b, Cfg::kBLoadK, Cfg::kBBoxN),
      make_tensor_map(problem.c, Cfg::kWarpRows, Cfg::kCBoxCols),
      schedule,
      problem.c,
      partials.data(),
      {flags.data(), fresh_token()},
  };
  const dim3 cluster(schedule.cluster_size());
  launch_clusters(gemm_kernel<Cfg>,
                  {schedule.clusters() * cluster.x, cluster, Cfg::kThreads, Cfg::kSharedBytes},
                  params, stream);
  if constexpr (Cfg::kSumsInMemory) {
    if (schedule.sums_in_memory()) sum_partials(params, stream);
  }
}

// Shows `visit` every split of the tilings from number `Index` on.
template <typename Ops, int Index = 0, typename Visit>
void for_each_plan(const Shape& shape, Visit& visit) {
  if constexpr (is_compiled<Ops>(Index)) {
    using Cfg = Config<Ops, std::tuple_element_t<Index, Tilings>>;
    constexpr auto count = resident_clusters<gemm_kernel<Cfg>, Cfg::kThreads, Cfg::kSharedBytes>;
    const auto offer = [&](Split split, int resident) {
      if (resident == 0) return;
      const Schedule<Cfg> schedule(shape.m, shape.n, shape.k, split, resident);
      // A split is there to fill idle SMs, not to add waves.
      if (!schedule.is_possible() || schedule.clusters() > resident) return;
      visit(Plan{Kernel::kFixed, /*swapped=*/false, Cfg::kTileM, Cfg::kTileN, Cfg::kDown,
                 Cfg::kAcross, split.sum, split.parts, resident, Cfg::kStages, Cfg::kRasterGroup,
                 schedule.shared_jobs(), schedule.most_steps()},
            launch_padded<Ops, launch<Ops, Cfg>>);
    };
    const int resident = count(Cfg::kSharers);
    offer({}, resident);
    for (int parts = 2; parts <= kMaxClusterSize; ++parts) {
      if (Cfg::kSumsInCluster) offer({Sum::kInCluster, parts}, count(parts));
      offer({Sum::kByOwner, parts}, resident);
    }
    for (int parts = 2; Cfg::kSumsInMemory && parts <= resident; ++parts) {
      offer({Sum::kInMemory, parts}, resident);
    }
  }
  if constexpr (Index + 1 < std::tuple_size_v<Tilings>) for_each_plan<Ops, Index + 1>(shape, visit);
}

}  // namespace
}  // namespace hopper_wgmma::fixed
