// The tilings, and the choice of one for a shape.
#pragma once

#include <cmath>
#include <iterator>
#include <limits>
#include <tuple>

#include "config.cuh"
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

// The microseconds that a step of each takes when nothing holds it up.
constexpr double kStepUs[] = {0.61, 0.51, 0.44, 0.35, 0.22, 0.22, 0.13, 0.21};
static_assert(std::size(kStepUs) == std::tuple_size_v<Tilings> && TILING < int{std::size(kStepUs)});
static_assert(SPLITS == 0 || SPLITS == 1 || SPLITS == 2 || SPLITS == 4 || SPLITS == 8);

struct Plan {
  int tiling;
  int splits;
};

// Calls `visit` with a value of each tiling that is compiled, and its index.
template <int Index = 0, typename Visit>
void for_each_tiling(Visit visit) {
  if constexpr (Index < std::tuple_size_v<Tilings>) {
    if constexpr (TILING < 0 || TILING == Index)
      visit(std::tuple_element_t<Index, Tilings>{}, Index);
    for_each_tiling<Index + 1>(visit);
  }
}

// A plan's time, less what all plans share. The SMs, L2 and device memory each set a floor, and
// floors that are close together delay one another. The constants are fitted to an H100 SXM, at
// 96 shapes with 1 to 4,096 rows. TILING and SPLITS let tune_kernel try the other plans.
template <typename Cfg>
double estimate_us(const Problem& problem, double step_us, int splits) {
  constexpr double kSharedSmSlowdown = 1.47;  // of a step, when two blocks have one SM
  constexpr double kStoreUs = 1.67;           // for each 128 x 256 tile
  constexpr double kLastStoreUs = 0.7;        // more for the last, which no multiply hides
  constexpr double kL2BytesPerUs = 18e6;  // above L2's rate: the steps' times hold part of its cost
  constexpr double kMemoryBytesPerUs = 3.05e6;
  constexpr double kSumUs = 0.85;  // for 64 columns, if K is split
  constexpr double kSumUsPerSplit = 0.12;

  const double m = problem.m, n = problem.n, k = problem.k;
  const double job_cols = ceil_div(problem.n, Cfg::kTileN);
  const double jobs = job_cols * ceil_div(problem.m, Cfg::kSharers * Cfg::kTileM);
  const int resident = resident_clusters<Cfg>(Cfg::kSharers * splits);
  const double size = Cfg::kTileM * Cfg::kTileN / (128.0 * 256);
  if (jobs * Cfg::kBlocksPerSm > resident && Cfg::kBlocksPerSm > 1) step_us *= kSharedSmSlowdown;

  const int steps = ceil_div(ceil_div(problem.k, kBlock), splits);
  const double sm_us = std::ceil(jobs / resident) * (steps * step_us + size * kStoreUs);
  const double l2_us = (job_cols * m + jobs * Cfg::kTileN) * k / kL2BytesPerUs;
  const double memory_us = (m * k + n * k + 2 * m * n) / kMemoryBytesPerUs;
  const double sum_us = splits > 1 ? (kSumUs + splits * kSumUsPerSplit) * Cfg::kTileN / 64 : 0;
  const double fourth_powers = std::pow(sm_us, 4) + std::pow(l2_us, 4) + std::pow(memory_us, 4);
  return std::pow(fourth_powers, 0.25) + sum_us + size * kLastStoreUs;
}

inline Plan choose_plan(const Problem& problem) {
  Plan best = {};
  double best_us = std::numeric_limits<double>::infinity();
  for_each_tiling([&](auto cfg, int index) {
    using Cfg = decltype(cfg);
    // No block may be left without a step.
    int most = Cfg::kCanSplit ? (SPLITS > 0 ? SPLITS : 8) : 1;
    while (most > ceil_div(problem.k, kBlock)) most /= 2;
    for (int splits = SPLITS > 0 ? most : 1; splits <= most; splits *= 2) {
      const double us = estimate_us<Cfg>(problem, kStepUs[index], splits);
      if (us < best_us) {
        best = {index, splits};
        best_us = us;
      }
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
