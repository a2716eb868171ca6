// The times that sweep.cu printed: a line for each shape, and one for each of its plans.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "../plan.cuh"

namespace hopper_wgmma::fit {

struct Trial {
  Plan plan;
  double log_ns;
};

struct Record {
  Shape shape;
  std::vector<Trial> trials;
  double best_log_ns = 1e9;
};

[[noreturn]] inline void fail(const std::string& cause) {
  std::cerr << "fit: " << cause << '\n';
  std::exit(1);
}

inline std::vector<Record> read_records() {
  std::vector<Record> records;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty() || line[0] == '#') continue;
    std::istringstream words(line);
    if (line.rfind("shape ", 0) == 0) {
      Shape& s = records.emplace_back().shape;
      words.ignore(6) >> s.m >> s.n >> s.k >> s.element_bytes >> s.b_along_k;
      if (!words) fail("cannot read: " + line);
      continue;
    }
    Plan p;
    int kernel = 0, sum = 0;
    double us = 0;
    words >> kernel >> p.swapped >> p.tile_m >> p.tile_n >> p.down >> p.across >> sum >> p.parts >>
        p.resident_clusters >> p.ring_slices >> p.band_rows >> p.shared_jobs >> p.slices >> us;
    if (!words || records.empty() || us <= 0) fail("cannot read: " + line);
    p.kernel = static_cast<Kernel>(kernel);
    p.sum = static_cast<Sum>(sum);
    Record& record = records.back();
    record.trials.push_back({p, std::log(1000 * us)});
    record.best_log_ns = std::min(record.best_log_ns, record.trials.back().log_ns);
  }
  records.erase(std::remove_if(records.begin(), records.end(),
                               [](const Record& record) { return record.trials.empty(); }),
                records.end());
  return records;
}

}  // namespace hopper_wgmma::fit
