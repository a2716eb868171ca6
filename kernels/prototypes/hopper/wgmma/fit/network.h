// Trains the network of ../correction.cuh on what the formulas miss.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "../correction.cuh"
#include "constants.h"
#include "records.h"

namespace hopper_wgmma::fit {

using cost::Network;
using Weights = std::array<float, sizeof(Network) / sizeof(float)>;

struct Example {
  cost::Features features;
  float wanted;  // In the network's unit.
  float weight;
};

inline std::vector<Example> examples_of(const Record<Plan>& record,
                                        const cost::Constants& constants) {
  std::vector<Example> examples;
  for (const Trial<Plan>& trial : record.trials) {
    const cost::Estimate e = cost::estimate(record.shape, trial.plan, constants);
    // The fastest plans were timed more often, and it is their order that matters.
    const double weight = 0.5 + std::exp((record.best_log_ns - trial.log_ns) / 0.05);
    examples.push_back({cost::features(record.shape, trial.plan, e),
                        static_cast<float>((trial.log_ns - std::log(e.total)) / Network::kUnit),
                        static_cast<float>(weight)});
  }
  return examples;
}

// Adds one example's share to `slopes`, and returns the slopes before the rectifier that fed the
// layer.
template <int Inputs, int Outputs>
std::array<float, Inputs> back(const cost::Layer<Inputs, Outputs>& layer,
                               cost::Layer<Inputs, Outputs>& slopes, const float* inputs,
                               const float* after) {
  std::array<float, Inputs> before = {};
  for (int j = 0; j < Outputs; ++j) slopes.bias[j] += after[j];
  for (int i = 0; i < Inputs; ++i) {
    if (inputs[i] == 0) continue;
    for (int j = 0; j < Outputs; ++j) {
      slopes.weights[i][j] += inputs[i] * after[j];
      before[i] += layer.weights[i][j] * after[j];
    }
  }
  return before;
}

// An error that all of a shape's plans share does not change the choice, so it counts for little.
// Large errors count only in proportion, since a disturbed timing can be far out. Too low an
// estimate counts for more, which steers the choice away from plans that are sometimes much slower.
inline void add_slopes(const Network& network, const std::vector<Example>& examples,
                       Network& slopes) {
  constexpr float kForgiven = 0.85f, kMostOver = 0.25f, kMostUnder = 0.7f;
  std::vector<std::array<float, Network::kFirst>> firsts;
  std::vector<std::array<float, Network::kSecond>> seconds;
  std::vector<float> errors;
  for (const Example& example : examples) {
    firsts.push_back(cost::rectified(network.first(example.features)));
    seconds.push_back(cost::rectified(network.second(firsts.back())));
    errors.push_back(network.last(seconds.back())[0] - example.wanted);
  }
  std::vector<float> sorted = errors;
  std::nth_element(sorted.begin(), sorted.begin() + sorted.size() / 2, sorted.end());
  for (size_t i = 0; i < examples.size(); ++i) {
    const float error = errors[i] - kForgiven * sorted[sorted.size() / 2];
    const float slope =
        examples[i].weight * std::clamp(error, -kMostUnder, kMostOver) / examples.size();
    const auto second = back(network.last, slopes.last, seconds[i].data(), &slope);
    const auto first = back(network.second, slopes.second, firsts[i].data(), second.data());
    back(network.first, slopes.first, examples[i].features.data(), first.data());
  }
}

// Adam with weight decay, a few shapes at a time. The seed is fixed, so a run can be repeated.
inline Network train_network(const Records<Plan>& records, const cost::Constants& constants,
                             int epochs) {
  constexpr float kFirstStep = 0.005f, kDecay = 0.25f, kMomentum = 0.9f, kMemory = 0.99f;
  constexpr int kShapesInStep = 8;
  std::vector<std::vector<Example>> shapes;
  for (const Record<Plan>& record : records) shapes.push_back(examples_of(record, constants));
  std::mt19937 random;
  Weights weights, mean = {}, square = {};
  for (float& weight : weights) weight = std::normal_distribution<float>(0, 0.12f)(random);

  const int steps = epochs * shapes.size() / kShapesInStep;
  for (int step = 1; step <= steps; ++step) {
    const auto network = same_bytes<Network>(weights);
    Network sum = {};
    for (int i = 0; i < kShapesInStep; ++i)
      add_slopes(network, shapes[random() % shapes.size()], sum);
    const auto slopes = same_bytes<Weights>(sum);
    const float rate = kFirstStep * (1 - (step - 1.0f) / steps);
    const float warmed = 1 - std::pow(kMemory, step);
    for (size_t i = 0; i < weights.size(); ++i) {
      mean[i] += (1 - kMomentum) * (slopes[i] - mean[i]);
      square[i] += (1 - kMemory) * (slopes[i] * slopes[i] - square[i]);
      weights[i] -=
          rate * (mean[i] / (std::sqrt(square[i] / warmed) + 1e-6f) + kDecay * weights[i]);
    }
  }
  // As they are written out.
  for (float& weight : weights) weight = static_cast<int>(std::lround(1000 * weight)) / 1000.0f;
  return same_bytes<Network>(weights);
}

}  // namespace hopper_wgmma::fit
