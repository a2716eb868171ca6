// Fits the constants of a cost model's formulas: a struct of nothing but positive doubles.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

#include "records.h"

namespace hopper_wgmma::fit {

template <typename To, typename From>
To same_bytes(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <typename Constants>
using Numbers = std::array<double, sizeof(Constants) / sizeof(double)>;

// The fit moves logarithms, so a constant keeps its sign and a step is a share of its size.
template <typename Constants>
Constants constants_at(Numbers<Constants> point) {
  for (double& value : point) value = std::exp(value);
  return same_bytes<Constants>(point);
}

// What a choice by the model loses, made smooth: plans whose estimates are within about kSoftness
// share the choice. A large loss counts for more than several small ones. The error of the
// estimates counts too, which keeps them near real times for plans unlike those measured.
template <typename Plan, typename Constants, typename Model>
double loss(const Records<Plan>& records, const Constants& constants, Model model) {
  constexpr double kSoftness = 0.02, kLargeLoss = 15, kErrorWeight = 3, kSmallError = 0.03;
  double total = 0;
  std::vector<double> estimates;
  for (const Record<Plan>& record : records) {
    estimates.clear();
    for (const Trial<Plan>& trial : record.trials) {
      estimates.push_back(std::log(model(record.shape, trial.plan, constants)));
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

// Adam, on finite differences, with a step that falls to nothing. `model(shape, plan, constants)`
// is an estimate in nanoseconds.
template <typename Plan, typename Constants, typename Model>
Constants fit_constants(const Records<Plan>& records, const Constants& start, Model model,
                        int steps) {
  using Point = Numbers<Constants>;
  const auto loss_at = [&](const Point& point) {
    return loss(records, constants_at<Constants>(point), model);
  };
  Point point = same_bytes<Point>(start);
  for (double& value : point) value = std::log(value);

  constexpr double kFirstStep = 0.06, kNudge = 1e-5, kMomentum = 0.8, kMemory = 0.98;
  Point mean = {}, square = {};
  for (int step = 1; step <= steps; ++step) {
    const Point from = point;
    const double here = loss_at(from);
    for (size_t i = 0; i < point.size(); ++i) {
      Point nudged = from;
      nudged[i] += kNudge;
      const double slope = (loss_at(nudged) - here) / kNudge;
      mean[i] += (1 - kMomentum) * (slope - mean[i]);
      square[i] += (1 - kMemory) * (slope * slope - square[i]);
      const double scale = std::sqrt(square[i] / (1 - std::pow(kMemory, step))) + 1e-5;
      point[i] -= kFirstStep * (1 - (step - 1.0) / steps) * mean[i] / scale;
    }
  }
  return constants_at<Constants>(point);
}

// Replaces, in order, the numbers that initialize the members of `Constants`.
template <typename Constants>
void write_constants(const std::string& path, const Constants& constants) {
  std::stringstream file;
  file << std::ifstream(path).rdbuf();
  std::string rest = file.str(), text;
  const std::regex number(R"((=\s+\{?|,\s+)[0-9][0-9.e+-]*(?=[,;}]))");
  std::smatch match;
  for (const double value : same_bytes<Numbers<Constants>>(constants)) {
    if (!std::regex_search(rest, match, number)) fail("too few numbers in " + path);
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.4g", value);
    text += match.prefix().str() + match[1].str() + digits;
    rest = match.suffix().str();
  }
  if (std::regex_search(rest, number)) fail("too many numbers in " + path);
  if (!(std::ofstream(path) << text << rest)) fail("cannot write " + path);
}

}  // namespace hopper_wgmma::fit
