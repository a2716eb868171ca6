// The host's side of the elastic kernel: the plans worth weighing, and their launch.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "../check.cuh"
#include "../launch.cuh"
#include "../plan.cuh"
#include "../plan_options.cuh"
#include "../tensor_map.cuh"
#include "kernel.cuh"
#include "layout.cuh"

namespace hopper_wgmma::elastic {

// Counts as if a block took all of an SM's shared memory, so every size gives the same answer.
template <typename Size, typename Ops>
int resident_clusters(int cluster_size) {
  return hopper_wgmma::resident_clusters<elastic_kernel<Size, Ops>, kMaxThreads, kSharedLimitBytes>(
      cluster_size);
}

// The kernel for a size, made ready for the current device.
template <typename Size, typename Ops>
auto ready_kernel() {
  resident_clusters<Size, Ops>(1);
  return elastic_kernel<Size, Ops>;
}

template <typename Ops>
void launch(const Problem<Ops>& problem, const Shape& shape, const Plan& plan,
            cudaStream_t stream) {
  const Layout l(shape, plan);
  // Fetching the next line with each miss slows a stream of weights by about 4%.
  constexpr MapOptions kOneLine = {/*swizzle=*/true, /*next_line=*/false};
  Params<Ops> params = {make_tensor_map(problem.a, l.a.share, kSliceK, kOneLine),
                        make_tensor_map(problem.b, l.b.share, kSliceK, kOneLine),
                        {},
                        {},
                        l,
                        problem.c};
  if (l.staged) {
    params.c = params.c_rest = make_tensor_map(problem.c, kMmaRows, kSliceK);
    if (const int rest = l.width() % kSliceK) {
      params.c_rest = l.swapped ? make_tensor_map(problem.c, rest, kSliceK)
                                : make_tensor_map(problem.c, kMmaRows, rest, {/*swizzle=*/false});
    }
  }
  const ClusterGrid grid = {dim3(l.clusters * l.across, l.down, l.parts),
                            dim3(l.across, l.down, l.parts), l.threads(), l.shared_bytes};
  const auto kernel = l.tall                      ? ready_kernel<Tall, Ops>()
                      : l.octets <= Narrow::kMost ? ready_kernel<Narrow, Ops>()
                      : l.octets <= Middle::kMost ? ready_kernel<Middle, Ops>()
                                                  : ready_kernel<Wide, Ops>();
  launch_clusters(kernel, grid, params, stream);
}

// Offers, for one cluster and height, the narrowest tile for each number of waves.
template <typename Ops, typename Visit>
void offer_widths(const Shape& shape, Plan plan, int height, Visit& visit) {
  const auto offer = [&](Plan plan) {
    // No block should be there only to repeat its neighbour.
    if ((plan.down - 1) * plan.tile_m >= shape.m || (plan.across - 1) * plan.tile_n >= shape.n)
      return;
    const Layout l(shape, plan);
    if (!l.is_possible()) return;
    plan.ring_slices = l.stages * l.depth;
    plan.band_rows = l.band_rows;
    plan.slices = int64_t{l.waves} * ceil_div(l.steps, l.parts) * l.depth;
    visit(plan, launch_padded<Ops, launch<Ops>>);
  };
  const auto waves = [&](const Plan& plan) {
    const int64_t jobs = int64_t{ceil_div(shape.m, plan.down * plan.tile_m)} *
                         ceil_div(shape.n, plan.across * plan.tile_n);
    return ceil_div<int64_t>(jobs, plan.resident_clusters);
  };
  int& width = plan.swapped ? plan.tile_m : plan.tile_n;
  (plan.swapped ? plan.tile_n : plan.tile_m) = height;
  if (const int forced = plan.swapped ? TILE_M : TILE_N) {
    width = forced;
    return offer(plan);
  }

  const int step = shape.b_along_k || plan.swapped ? kOctet : kMnMajorOctets * kOctet;
  const int widest = kMaxOctets * kOctet / (height == kTallHeight ? 2 : 1);
  width = widest;
  // Tiles much narrower than the widest load too much to be worth weighing.
  int64_t most_waves = plan.parts > 1 ? 1 : 2 * waves(plan) + 2;
  for (width = step + (height == kTallHeight ? kSliceK : 0); width <= widest; width += step) {
    const int64_t needed = waves(plan);
    // The narrowest that covers the matrix reads the other operand once.
    const int extent = plan.swapped ? shape.m : shape.n;
    const bool covers = width >= extent;
    if (needed > most_waves && !(covers && needed == most_waves + 1)) continue;
    most_waves = needed - 1;
    offer(plan);
    // Where the sums leave without TMA, shorter tiles can put idle SMs to work.
    if (plan.swapped && shape.b_along_k && height < kTallHeight && width <= kMaxDirectWidth &&
        TILE_N == 0) {
      const int job_rows = ceil_div(shape.m, plan.down * plan.tile_m);
      const int64_t job_cols = needed * plan.resident_clusters / job_rows;
      Plan shorter = plan;
      shorter.tile_n = ceil_div<int64_t>(shape.n, job_cols * plan.across * kOctet) * kOctet;
      if (shorter.tile_n < height && shorter.tile_n > height / 2) offer(shorter);
    }
    if (covers) break;
  }
}

template <typename Ops, typename Visit>
void for_each_plan(const Shape& shape, Visit& visit) {
  Plan plan;
  plan.kernel = Kernel::kElastic;
  for (plan.down = 1; plan.down <= kMaxClusterSize; plan.down *= 2) {
    for (plan.across = 1; plan.across <= kMaxClusterSize; plan.across *= 2) {
      const int sharers = plan.down * plan.across;
      for (plan.parts = 1; sharers * plan.parts <= kMaxClusterSize; ++plan.parts) {
        plan.sum = plan.parts > 1 ? Sum::kInCluster : Sum::kNone;
        plan.resident_clusters = resident_clusters<Wide, Ops>(sharers * plan.parts);
        if (plan.resident_clusters == 0) continue;
        for (const bool swapped : {false, true}) {
          plan.swapped = swapped;
          if (const int forced = swapped ? TILE_N : TILE_M) {
            offer_widths<Ops>(shape, plan, forced, visit);
            continue;
          }
          // An MN-major operand comes in whole boxes. Any other can end with the matrix.
          const int unit = swapped && !shape.b_along_k ? kMmaRows : kOctet;
          const int64_t extent = ceil_div<int64_t>(swapped ? shape.n : shape.m, unit) * unit;
          if (extent >= kTallHeight && plan.parts == 1)
            offer_widths<Ops>(shape, plan, kTallHeight, visit);
          if (extent > kMmaRows)
            offer_widths<Ops>(shape, plan, std::min<int64_t>(extent, 2 * kMmaRows), visit);
          offer_widths<Ops>(shape, plan, std::min<int64_t>(extent, kMmaRows), visit);
          if (swapped && shape.b_along_k && shape.m <= kMmaRows && extent > kMmaRows / 2) {
            offer_widths<Ops>(shape, plan, kMmaRows / 2, visit);
          }
        }
      }
    }
  }
}

}  // namespace hopper_wgmma::elastic
