// The host's side: weigh the three kernels' plans for the shape, and launch the cheapest.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <map>
#include <vector>

#include "check.cuh"
#include "config.cuh"
#include "correction.cuh"
#include "cost_model.cuh"
#include "elastic/launch.cuh"
#include "few_rows.cuh"
#include "fixed.cuh"
#include "launch.cuh"
#include "options.cuh"
#include "plan.cuh"
#include "plan_options.cuh"

namespace hopper_wgmma {
namespace {

constexpr bool is_allowed(Kernel kernel) {
  if (TILING >= 0) return kernel == Kernel::kFixed;
  return KERNEL < 0 || KERNEL == static_cast<int>(kernel);
}

inline bool is_allowed(const Plan& plan) {
  return (TILE_M == 0 || plan.tile_m == TILE_M) && (TILE_N == 0 || plan.tile_n == TILE_N) &&
         (CLUSTER_M == 0 || plan.down == CLUSTER_M) &&
         (CLUSTER_N == 0 || plan.across == CLUSTER_N) &&
         (SWAPPED < 0 || plan.swapped == (SWAPPED > 0)) && (SPLITS == 0 || plan.parts == SPLITS) &&
         (SUM < 0 || plan.sum == static_cast<Sum>(SUM));
}

// Calls visit(plan, launch) for every plan that the macros allow.
template <typename Ops, typename Visit>
void for_each_plan(const Shape& shape, Visit visit) {
  constexpr bool kIs16Bit = sizeof(typename Ops::Element) == 2;
  const auto offer = [&](const Plan& plan, Launch<Ops> launch) {
    if (is_allowed(plan)) visit(plan, launch);
  };
  if constexpr (is_allowed(Kernel::kFixed)) fixed::for_each_plan<Ops>(shape, offer);
  if constexpr (is_allowed(Kernel::kElastic) && kIs16Bit) elastic::for_each_plan<Ops>(shape, offer);
  if constexpr (is_allowed(Kernel::kFewRows) && kIs16Bit && Ops::kBMajor == Major::kK) {
    few_rows::for_each_plan<Ops>(shape, offer);
  }
}

template <typename Ops>
struct Choice {
  Plan plan;
  Launch<Ops> launch = nullptr;
  double nanoseconds = 0;
};

// The plans that the formulas think likely, in the order of their corrected times.
template <typename Ops>
std::vector<Choice<Ops>> shortlist(const Shape& shape) {
  std::vector<Choice<Ops>> list;
  for_each_plan<Ops>(shape, [&](const Plan& plan, Launch<Ops> launch) {
    list.push_back({plan, launch, cost::estimate(shape, plan).total});
  });
  if (list.empty()) fail("the macros allow no plan for this shape and device");
  const auto sooner = [](const auto& x, const auto& y) { return x.nanoseconds < y.nanoseconds; };
  std::stable_sort(list.begin(), list.end(), sooner);
  list.resize(std::min<size_t>(list.size(), cost::kMostCorrected));
  while (list.back().nanoseconds > cost::kFurthestCorrected * list.front().nanoseconds)
    list.pop_back();
  for (Choice<Ops>& choice : list) choice.nanoseconds = cost::nanoseconds(shape, choice.plan);
  std::stable_sort(list.begin(), list.end(), sooner);
  return list;
}

template <typename Ops>
Choice<Ops> choose(const Shape& shape) {
  const Choice<Ops> best = shortlist<Ops>(shape).front();
  if constexpr (PRINT_PLAN) {
    const Plan& plan = best.plan;
    std::fprintf(stderr,
                 "hopper_wgmma: %dx%dx%d KERNEL=%d SWAPPED=%d TILE_M=%d TILE_N=%d CLUSTER_M=%d "
                 "CLUSTER_N=%d SPLITS=%d SUM=%d, about %.1f us\n",
                 shape.m, shape.n, shape.k, static_cast<int>(plan.kernel), plan.swapped,
                 plan.tile_m, plan.tile_n, plan.down, plan.across, plan.parts,
                 static_cast<int>(plan.sum), best.nanoseconds / 1000);
  }
  return best;
}

// Weighing the plans takes up to half a millisecond, so choices are kept.
template <typename Ops>
const Choice<Ops>& choice_for(const Shape& shape) {
  constexpr size_t kMostKept = 16384;  // A model's few kinds of layer, at thousands of lengths.
  thread_local std::map<std::array<int, 4>, Choice<Ops>> kept;
  const std::array<int, 4> call = {shape.m, shape.n, shape.k, current_device()};
  if (const auto found = kept.find(call); found != kept.end()) return found->second;
  if (kept.size() == kMostKept) kept.clear();
  return kept[call] = choose<Ops>(shape);
}

template <typename Ops>
Problem<Ops> problem_of(const typename Ops::Element* a, const typename Ops::Element* b,
                        typename Ops::Output* c, const Shape& shape) {
  [[maybe_unused]] const int b_rows = shape.b_along_k ? shape.n : shape.k;
  [[maybe_unused]] const int b_cols = shape.b_along_k ? shape.k : shape.n;
  return {
      {a, shape.m, shape.k, shape.k}, {b, b_rows, b_cols, b_cols}, {c, shape.m, shape.n, shape.n}};
}

// c[m,n] = a[m,k] times b, which is b[k,n] if MN-major, and the transpose of b[n,k] if K-major.
template <Major BMajor, typename In, typename Out>
void gemm(const In* a, const In* b, Out* c, int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  for (const int64_t size : {m, n, k}) {
    // TMA takes 32-bit signed coordinates.
    if (size < 0 || size > std::numeric_limits<int>::max()) {
      fail("m, n and k must be from 0 to 2^31 - 1");
    }
  }
  if (m == 0 || n == 0) return;
  if (k == 0) return check(cudaMemsetAsync(c, 0, m * n * sizeof(Out), stream), "clear c");

  using Ops = Operands<In, Out, BMajor>;
  const Shape shape = {static_cast<int>(m), static_cast<int>(n), static_cast<int>(k), sizeof(In),
                       BMajor == Major::kK};
  const Choice<Ops>& choice = choice_for<Ops>(shape);
  choice.launch(problem_of<Ops>(a, b, c, shape), shape, choice.plan, stream);
}

}  // namespace
}  // namespace hopper_wgmma
