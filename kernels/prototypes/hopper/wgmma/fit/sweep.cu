// Times the likely plans for each shape on standard input (MxNxK), and prints them for fit.cpp.
//
//     sweep LIBCUPTI [SECONDS] < shapes >> times
//
// LANE chooses the operands: 0 is BF16 with b[n,k], 1 is BF16 with b[k,n], and 2 is FP8. Times are
// taken as the judge takes them, from CUPTI with cold caches. Every plan's output is compared with
// the first plan's, and a difference ends the sweep.

#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

#include "../gemm.cuh"
#include "stopwatch.cuh"

#ifndef LANE
#define LANE 0
#endif

using namespace hopper_wgmma;
using Output = __nv_bfloat16;
using Element = std::conditional_t<LANE == 2, __nv_fp8_e4m3, __nv_bfloat16>;
using Ops = Operands<Element, Output, LANE == 1 ? Major::kMN : Major::kK>;

namespace {

struct Trial : fit::Timed {
  Plan plan;
  double rank;
};

// The model's own choice comes first. Noise in the others' estimates lets in plans that it
// underrates.
std::vector<Trial> likely_plans(const Shape& shape, const Problem<Ops>& problem,
                                cudaStream_t stream) {
  static std::mt19937 random;
  std::lognormal_distribution<double> noise(0, 0.07);
  std::vector<Trial> trials;
  for (const auto& [plan, launch, nanoseconds] : shortlist<Ops>(shape)) {
    trials.push_back({{[=, plan = plan, launch = launch] { launch(problem, shape, plan, stream); }},
                      plan,
                      nanoseconds});
  }
  const auto by_rank = [](const Trial& x, const Trial& y) { return x.rank < y.rank; };
  // Each shape gets about as long on the card, of which the flush takes 60 us a call.
  const size_t count = std::clamp(3e6 / (trials[0].rank + 6e4), 8.0, 36.0);
  if (trials.size() <= count) return trials;
  const auto rest = trials.begin() + count / 5;
  for (auto trial = rest; trial != trials.end(); ++trial) trial->rank *= noise(random);
  std::sort(rest, trials.end(), by_rank);
  trials.resize(count);
  return trials;
}

void print(const Shape& shape, const std::vector<Trial>& trials) {
  fit::print_shape(shape);
  for (const Trial& trial : trials) {
    const Plan& p = trial.plan;
    std::printf("%d %d %d %d %d %d %d %d %d %d %d %d %lld %.2f\n", static_cast<int>(p.kernel),
                p.swapped, p.tile_m, p.tile_n, p.down, p.across, static_cast<int>(p.sum), p.parts,
                p.resident_clusters, p.ring_slices, p.band_rows, p.shared_jobs,
                static_cast<long long>(p.slices), trial.median_us());
    if (trial.differs) fail("the last plan printed gave another result than the shape's first");
  }
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) fail("usage: sweep LIBCUPTI [SECONDS] < shapes");
  const auto end = std::chrono::steady_clock::now() +
                   std::chrono::duration<double>(argc > 2 ? std::atof(argv[2]) : 1e6);
  fit::Stopwatch stopwatch(argv[1]);
  const warpsmith::DeviceBuffer<Element> a(fit::kMostElements), b(fit::kMostElements);
  warpsmith::fill_normal(a, 1, stopwatch.stream());
  warpsmith::fill_normal(b, 2, stopwatch.stream());

  Shape shape = {0, 0, 0, sizeof(Element), Ops::kBMajor == Major::kK};
  while (fit::read_shape(shape) && std::chrono::steady_clock::now() < end) {
    std::vector<Trial> trials = likely_plans(
        shape, problem_of<Ops>(a.data(), b.data(), stopwatch.output(), shape), stopwatch.stream());
    stopwatch.race(trials, shape);
    print(shape, trials);
  }
}
