// The times that a sweep printed, here or in ../../fp8_block/fit/: a line for each shape, and one
// for each of its plans.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "../plan.cuh"

namespace hopper_wgmma::fit {

template <typename Plan>
struct Trial {
  Plan plan;
  double log_ns;
};

template <typename Plan>
struct Record {
  Shape shape;
  std::vector<Trial<Plan>> trials;
  double best_log_ns = 1e9;
};

template <typename Plan>
using Records = std::vector<Record<Plan>>;

[[noreturn]] inline void fail(const std::string& cause) {
  std::cerr << "fit: " << cause << '\n';
  std::exit(1);
}

// `read_plan` takes a plan's own numbers from its line, which ends with the time.
template <typename Plan>
Records<Plan> read_records(Plan (*read_plan)(std::istream&)) {
  Records<Plan> records;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty() || line[0] == '#') continue;
    std::istringstream words(line);
    if (line.rfind("shape ", 0) == 0) {
      Shape& s = records.emplace_back().shape;
      words.ignore(6) >> s.m >> s.n >> s.k >> s.element_bytes >> s.b_along_k;
      if (!words) fail("cannot read: " + line);
      continue;
    }
    const Plan p = read_plan(words);
    double us = 0;
    if (!(words >> us) || records.empty() || us <= 0) fail("cannot read: " + line);
    Record<Plan>& record = records.back();
    record.trials.push_back({p, std::log(1000 * us)});
    record.best_log_ns = std::min(record.best_log_ns, record.trials.back().log_ns);
  }
  records.erase(std::remove_if(records.begin(), records.end(),
                               [](const auto& record) { return record.trials.empty(); }),
                records.end());
  if (records.size() < 5) fail("there must be five shapes at least");
  return records;
}

// Every fifth shape is held back, to show how well a model chooses for shapes that it has not seen.
template <typename Plan>
struct Division {
  Records<Plan> seen, held_back;

  explicit Division(const Records<Plan>& all) {
    for (size_t i = 0; i < all.size(); ++i) (i % 5 == 4 ? held_back : seen).push_back(all[i]);
  }
};

inline void print_heading() {
  std::printf(
      "How much slower the chosen plan is than the best one timed:\n%-28s %6s %7s %7s %7s\n", "",
      "shapes", "mean", "95th", "most");
}

// Prints what is lost by choosing the plan for which `model(shape, plan)` is least.
template <typename Plan, typename Model>
void print_losses(const char* name, const Records<Plan>& records, Model model) {
  std::vector<double> losses;
  for (const Record<Plan>& record : records) {
    const auto sooner = [&](const auto& x, const auto& y) {
      return model(record.shape, x.plan) < model(record.shape, y.plan);
    };
    const auto chosen = std::min_element(record.trials.begin(), record.trials.end(), sooner);
    losses.push_back(100 * std::expm1(chosen->log_ns - record.best_log_ns));
  }
  std::sort(losses.begin(), losses.end());
  std::printf("%-28s %6zu %6.1f%% %6.1f%% %6.1f%%\n", name, losses.size(),
              std::accumulate(losses.begin(), losses.end(), 0.0) / losses.size(),
              losses[losses.size() * 95 / 100], losses.back());
}

}  // namespace hopper_wgmma::fit
