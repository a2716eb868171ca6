// Fits the constants of the cost model's formulas.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "../cost_model.cuh"
#include "records.h"

namespace hopper_wgmma::fit {

// The fit moves logarithms, so a constant keeps its sign and a step is a share of its size.
using Point = std::array<double, sizeof(cost::Constants) / sizeof(double)>;

inline cost::Constants constants_at(Point point) {
  for (double& value : point) value = std::exp(value);
  cost::Constants constants;
  std::memcpy(static_cast<void*>(&constants), point.data(), sizeof constants);
  return constants;
}

// What a choice by the model loses, made smooth: plans whose estimates are within about kSoftness
// share the choice. A large loss counts for more than several small ones. The error of the
// estimates counts too, which keeps them near real times for plans unlike those measured.
inline double loss(const std::vector<Record>& records, const Point& point) {
  constexpr double kSoftness = 0.02, kLargeLoss = 15, kErrorWeight = 3, kSmallError = 0.03;
  const cost::Constants constants = constants_at(point);
  double total = 0;
  std::vector<double> estimates;
  for (const Record& record : records) {
    estimates.clear();
    for (const Trial& trial : record.trials) {
      estimates.push_back(std::log(cost::estimate(record.shape, trial.plan, constants).total));
    }
    const double least = *std::min_element(estimates.begin(), estimates.end());
    double weights = 0, lost = 0, error = 0;
    for (size_t i = 0; i < estimates.size(); ++i) {
      const double weight = std::exp((least - estimates[i]) / kSoftness);
      const double regret = record.trials[i].log_ns - record.best_log_ns;
      const double miss = estimates[i] - record.trials[i].log_ns;
      weights += weight;
      lost += weight * regret * (1 + kLargeLoss * regret);
      error += std::sqrt(miss * miss + kSmallError * kSmallError);
    }
    total += lost / weights + kErrorWeight * error / estimates.size();
  }
  return total / records.size();
}

// Adam, on finite differences, with a step that falls to nothing.
inline cost::Constants fit_constants(const std::vector<Record>& records,
                                     const cost::Constants& start, int steps) {
  Point point;
  std::memcpy(point.data(), &start, sizeof start);
  for (double& value : point) value = std::log(value);

  constexpr double kFirstStep = 0.06, kNudge = 1e-5, kMomentum = 0.8, kMemory = 0.98;
  Point mean = {}, square = {};
  for (int step = 1; step <= steps; ++step) {
    const Point from = point;
    const double here = loss(records, from);
    for (size_t i = 0; i < point.size(); ++i) {
      Point nudged = from;
      nudged[i] += kNudge;
      const double slope = (loss(records, nudged) - here) / kNudge;
      mean[i] += (1 - kMomentum) * (slope - mean[i]);
      square[i] += (1 - kMemory) * (slope * slope - square[i]);
      const double scale = std::sqrt(square[i] / (1 - std::pow(kMemory, step))) + 1e-5;
      point[i] -= kFirstStep * (1 - (step - 1.0) / steps) * mean[i] / scale;
    }
  }
  return constants_at(point);
}

}  // namespace hopper_wgmma::fit
