// A correction to the cost model's estimate, by a small network that fit/fit.cpp trains.
//
// The formulas leave out much that is worth a few percent each: which blocks happen to share a
// group of SMs, how evenly they drain memory, how far the code has to jump. Many plans lie within
// a few percent of each other, so those decide. The network only scales the estimate, within
// limits, and only for plans that the formulas already think likely.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "cost_model.cuh"
#include "plan.cuh"

namespace hopper_wgmma::cost {

// The likely plans. The sweep times only these, so the network knows nothing of the others.
constexpr int kMostCorrected = 128;
constexpr double kFurthestCorrected = 1.3;
// In the logarithm of the time.
constexpr float kLargestCorrection = 0.3f;

// The sweep also stops at this size (fit/shapes.py), beyond which the network would only guess.
// What the formulas miss there is small and steady: fixed tiles hide their stores, and multicast
// saves power.
constexpr double kMostFlopTimed = 2.5e11;
constexpr double kElasticBeyond = 1.03;
constexpr double kLoneBeyond = 1.01;

constexpr int kFeatures = 40;
using Features = std::array<float, kFeatures>;

// What the network reads, each scaled to lie near -1 to 1.
inline Features features(const Shape& shape, const Plan& plan, const Estimate& e) {
  const Grid grid(shape, plan);
  const auto size = [](double value, double usual, double doublings) {
    return std::log2(value / usual) / doublings;
  };
  const auto flag = [](bool is) { return is ? 1.0 : 0.0; };
  const auto is_power_of_two = [&](int value) { return flag((value & (value - 1)) == 0); };
  const bool few = plan.kernel == Kernel::kFewRows;
  const int height = plan.swapped ? plan.tile_n : plan.tile_m,
            width = plan.swapped ? plan.tile_m : plan.tile_n;
  const double slice = overlapped(e.slice.multiplies, e.slice.intake, e.slice.l2, e.slice.trip);
  const double k_bytes = 1.0 * shape.k * shape.element_bytes;
  const double values[] = {
      size(e.total, 2e4, 2),
      3 * e.work / e.total - 2,
      3 * e.memory / e.total - 2,
      3 * e.slice.multiplies / slice - 2,
      3 * e.slice.intake / slice - 2,
      3 * e.slice.l2 / slice - 2,
      3 * e.slice.trip / slice - 1,
      size(shape.m, 128, 3),
      size(shape.n, 4096, 2),
      size(k_bytes, 8192, 2),
      flag(shape.b_along_k),
      flag(shape.element_bytes == 1),
      straddling_share(k_bytes),
      shape.b_along_k ? 0 : straddling_share(2 * std::gcd(shape.n, plan.tile_n)),
      flag(plan.kernel == Kernel::kFixed),
      flag(few),
      flag(plan.swapped),
      size(plan.tile_m, 64, 1.5),
      size(plan.tile_n, 96, 1),
      flag(height <= 64),
      flag(height > 128),
      flag(height % 64 != 0),
      flag(width <= 64),
      size(plan.down, 1, 1.5),
      size(plan.across, 1, 1.5),
      size(plan.parts, 1, 1.5),
      flag(plan.down * plan.across == 1),
      is_power_of_two(plan.parts),
      flag(plan.sum == Sum::kInCluster),
      flag(plan.sum == Sum::kInMemory),
      flag(plan.sum == Sum::kByOwner),
      few ? 0 : size(grid.waves, 1, 1.5),
      few ? 0 : grid.busy_sms / 24 - 4.5,
      size(grid.band_rows, 2, 1.5),
      is_power_of_two(grid.band_rows),
      flag(grid.job_rows == 1),
      few ? 0 : size(grid.job_cols, 24, 2),
      size(plan.slices * (few ? plan.parts : 1) * kSliceBytes / k_bytes, 1, 1.5),
      size(plan.ring_slices, 8, 1),
      few ? 0 : size(grid.tiles * plan.tile_m * plan.tile_n, 1.0 * shape.m * shape.n, 2)};
  static_assert(sizeof values / sizeof *values == kFeatures);
  Features result;
  std::copy_n(values, kFeatures, result.begin());
  return result;
}

template <int Inputs, int Outputs>
struct Layer {
  float bias[Outputs];
  float weights[Inputs][Outputs];

  std::array<float, Outputs> operator()(const std::array<float, Inputs>& inputs) const {
    std::array<float, Outputs> sums;
    std::copy_n(bias, Outputs, sums.begin());
    for (int i = 0; i < Inputs; ++i) {
      for (int j = 0; j < Outputs; ++j) sums[j] += inputs[i] * weights[i][j];
    }
    return sums;
  }
};

template <size_t Count>
std::array<float, Count> rectified(std::array<float, Count> values) {
  for (float& value : values) value = std::max(value, 0.0f);
  return values;
}

struct Network {
  static constexpr int kFirst = 48, kSecond = 24;
  // An output of 1 stands for about 10%.
  static constexpr float kUnit = 0.1f;

  Layer<kFeatures, kFirst> first;
  Layer<kFirst, kSecond> second;
  Layer<kSecond, 1> last;

  float log_factor(const Features& features) const {
    return std::clamp(kUnit * last(rectified(second(rectified(first(features)))))[0],
                      -kLargestCorrection, kLargestCorrection);
  }
};

constexpr Network kNetwork = {
#include "correction_weights.cuh"
};

inline double nanoseconds(const Shape& shape, const Plan& plan, const Constants& constants = {},
                          const Network& network = kNetwork) {
  const Estimate e = estimate(shape, plan, constants);
  if (2.0 * shape.m * shape.n * shape.k > kMostFlopTimed) {
    return e.total * (plan.kernel == Kernel::kElastic ? kElasticBeyond : 1) *
           (plan.down * plan.across == 1 ? kLoneBeyond : 1);
  }
  return e.total * std::exp(network.log_factor(features(shape, plan, e)));
}

}  // namespace hopper_wgmma::cost
