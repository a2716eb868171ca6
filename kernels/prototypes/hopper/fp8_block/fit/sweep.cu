// Times the likely plans for each shape on standard input (MxNxK), and prints them for fit.cpp.
//
//     sweep LIBCUPTI < shapes >> times
//
// Every plan's output is compared with the first plan's, and a difference ends the sweep.

#include <cuda_fp8.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "../../wgmma/fit/stopwatch.cuh"
#include "../plan.cuh"

using namespace hopper_fp8_block;
using hopper_wgmma::fail;
using hopper_wgmma::fit::kMostElements;
using hopper_wgmma::fit::Timed;

namespace {

struct Trial : Timed {
  Plan plan;
};

// Plans that the model puts further than this from its best are not worth the card's time.
constexpr double kFurthestTimed = 2;

std::vector<Trial> likely_plans(const Shape& shape, const Problem& problem, cudaStream_t stream) {
  const double best_us = estimate_us(shape, choose_plan(problem));
  std::vector<Trial> trials;
  for_each_plan(shape, [&](const Plan& plan) {
    if (estimate_us(shape, plan) > kFurthestTimed * best_us) return;
    trials.push_back({{[=] { launch(problem, plan, stream); }}, plan});
  });
  return trials;
}

void print(const Shape& shape, const std::vector<Trial>& trials) {
  hopper_wgmma::fit::print_shape(shape);
  for (const Trial& trial : trials) {
    const Plan& p = trial.plan;
    std::printf("%d %d %d %d %d %d %d %d %.2f\n", p.tiling, p.splits, p.tile_m, p.tile_n, p.sharers,
                p.blocks_per_sm, p.resident_clusters, p.peak_gb_per_s, trial.median_us());
    if (trial.differs) fail("the last plan printed gave another result than the shape's first");
  }
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) fail("usage: sweep LIBCUPTI < shapes");
  hopper_wgmma::fit::Stopwatch stopwatch(argv[1]);
  const warpsmith::DeviceBuffer<__nv_fp8_e4m3> a(kMostElements), b(kMostElements);
  // With k of 64 or more, no scale stands for fewer than 64 values.
  const warpsmith::DeviceBuffer<float> a_scale(kMostElements / 64), b_scale(kMostElements / 64);
  warpsmith::fill_normal(a, 1, stopwatch.stream());
  warpsmith::fill_normal(b, 2, stopwatch.stream());
  warpsmith::fill_normal(a_scale, 3, stopwatch.stream());
  warpsmith::fill_normal(b_scale, 4, stopwatch.stream());

  for (Shape shape = {0, 0, 0, 1, true}; hopper_wgmma::fit::read_shape(shape);) {
    if (shape.k < 64) fail("k must be 64 or more");
    const Problem problem = {a.data(),           b.data(), a_scale.data(), b_scale.data(),
                             stopwatch.output(), shape.m,  shape.n,        shape.k};
    std::vector<Trial> trials = likely_plans(shape, problem, stopwatch.stream());
    stopwatch.race(trials, shape);
    print(shape, trials);
  }
}
