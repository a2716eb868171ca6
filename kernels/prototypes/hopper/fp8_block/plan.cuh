// The tilings, and the choice of one for a shape.
#pragma once

#include <limits>
#include <tuple>
#include <type_traits>

#include "config.cuh"
#include "cost_model.cuh"
#include "launch.cuh"

namespace hopper_fp8_block {
namespace {

// Each is a kernel of its own.
using Tilings = std::tuple<Tiling<128, 256, 2>,    // 0: the fewest loads for each multiply
                           Tiling<128, 192, 2>,    // 1: where 256 leaves SMs idle
                           Tiling<128, 160, 2>,    // 2
                           Tiling<128, 128, 1>,    // 3: for tile rows that do not pair up
                           Tiling<128, 64, 2>,     // 4: for a few hundred rows
                           Tiling<64, 128, 1>,     // 5: for few rows
                           Tiling<64, 64, 1>,      // 6
                           Tiling<64, 64, 1, 2>>;  // 7: one block's start hides behind another's

static_assert(TILING < int{std::tuple_size_v<Tilings>}, "TILING is not an index into Tilings");
static_assert(std::extent_v<decltype(Constants::step_us)> == std::tuple_size_v<Tilings>);
static_assert(SPLITS == 0 || SPLITS == 1 || SPLITS == 2 || SPLITS == 4 || SPLITS == 8);

// Calls `visit` with a value of each tiling that is compiled, and its index.
template <int Index = 0, typename Visit>
void for_each_tiling(Visit visit) {
  if constexpr (Index < std::tuple_size_v<Tilings>) {
    if constexpr (TILING < 0 || TILING == Index)
      visit(std::tuple_element_t<Index, Tilings>{}, Index);
    for_each_tiling<Index + 1>(visit);
  }
}

// Asking for the clock is slow, so the answer is kept.
inline int peak_gb_per_s() {
  thread_local int known_device = -1, peak = 0;
  if (const int device = hopper_wgmma::current_device(); device != known_device) {
    int kilohertz = 0, bits = 0;
    hopper_wgmma::check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, device),
                        "read the memory's clock");
    hopper_wgmma::check(cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, device),
                        "read the memory's width");
    peak = 2e-6 * kilohertz * bits / 8;  // Data moves on both edges of the clock.
    known_device = device;
  }
  return peak;
}

// Calls `visit` with each plan that the macros allow.
template <typename Visit>
void for_each_plan(const Shape& shape, Visit visit) {
  for_each_tiling([&](auto cfg, int index) {
    using Cfg = decltype(cfg);
    // No block may be left without a step.
    int most = Cfg::kCanSplit ? (SPLITS > 0 ? SPLITS : hopper_wgmma::kMaxClusterSize) : 1;
    while (most > ceil_div(shape.k, kBlock)) most /= 2;
    for (int splits = SPLITS > 0 ? most : 1; splits <= most; splits *= 2) {
      visit(Plan{index, splits, Cfg::kTileM, Cfg::kTileN, Cfg::kSharers, Cfg::kBlocksPerSm,
                 resident_clusters<Cfg>(Cfg::kSharers * splits), peak_gb_per_s()});
    }
  });
}

inline Plan choose_plan(const Problem& problem) {
  const Shape shape = {problem.m, problem.n, problem.k, /*element_bytes=*/1, /*b_along_k=*/true};
  Plan best;
  double best_us = std::numeric_limits<double>::infinity();
  for_each_plan(shape, [&](const Plan& plan) {
    if (const double us = estimate_us(shape, plan); us < best_us) {
      best = plan;
      best_us = us;
    }
  });
  return best;
}

inline void launch(const Problem& problem, Plan plan, cudaStream_t stream) {
  for_each_tiling([&](auto cfg, int index) {
    if (index == plan.tiling) launch<decltype(cfg)>(problem, plan.splits, stream);
  });
}

}  // namespace
}  // namespace hopper_fp8_block
