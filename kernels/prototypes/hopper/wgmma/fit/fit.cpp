// Fits the cost model to the times that sweep.cu printed. It needs no GPU.
//
//     fit LANE_FOLDER [STEPS] < times
//
// It fits the formulas' constants in STEPS steps, from those that it was compiled with, and then
// trains the correction. First it does so without every fifth shape, to report how well the model
// chooses for shapes that it has not seen. Then it uses them all, and rewrites cost_constants.cuh
// and correction_weights.cuh.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

#include "../correction.cuh"
#include "constants.h"
#include "network.h"
#include "records.h"

using namespace hopper_wgmma;
using namespace hopper_wgmma::fit;

namespace {

constexpr int kEpochs = 200;

void report(const char* name, const std::vector<Record>& records, const cost::Constants& constants,
            const Network& network) {
  std::vector<double> losses;
  for (const Record& record : records) {
    const auto time = [&](const Trial& trial) {
      return cost::nanoseconds(record.shape, trial.plan, constants, network);
    };
    const Trial& chosen =
        *std::min_element(record.trials.begin(), record.trials.end(),
                          [&](const Trial& x, const Trial& y) { return time(x) < time(y); });
    losses.push_back(100 * std::expm1(chosen.log_ns - record.best_log_ns));
  }
  std::sort(losses.begin(), losses.end());
  std::printf("%-28s %6zu %6.1f%% %6.1f%% %6.1f%%\n", name, losses.size(),
              std::accumulate(losses.begin(), losses.end(), 0.0) / losses.size(),
              losses[losses.size() * 95 / 100], losses.back());
}

// Replaces, in order, the numbers that initialize the members of `Constants`.
void write_constants(const std::string& path, const cost::Constants& constants) {
  std::stringstream file;
  file << std::ifstream(path).rdbuf();
  std::string rest = file.str(), text;
  const std::regex number(R"((= \{?|,\s+)[0-9][0-9.e+-]*(?=[,;}]))");
  std::smatch match;
  for (const double value : same_bytes<Point>(constants)) {
    if (!std::regex_search(rest, match, number)) fail("too few numbers in " + path);
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.4g", value);
    text += match.prefix().str() + match[1].str() + digits;
    rest = match.suffix().str();
  }
  if (std::regex_search(rest, number)) fail("too many numbers in " + path);
  if (!(std::ofstream(path) << text << rest)) fail("cannot write " + path);
}

void write_weights(const std::string& path, const Network& network) {
  std::ofstream file(path);
  file << "// The weights of the network in correction.cuh, written by fit/refit.sh.\n// "
          "clang-format off";
  int count = 0;
  for (const float weight : same_bytes<Weights>(network))
    file << (count++ % 14 == 0 ? "\n" : "") << weight << ',';
  if (!(file << "\n    // clang-format on\n")) fail("cannot write " + path);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) fail("usage: fit LANE_FOLDER [STEPS] < times");
  const std::string folder = argv[1];
  const int steps = argc > 2 ? std::atoi(argv[2]) : 60;
  const std::vector<Record> all = read_records();
  if (all.size() < 5) fail("there must be five shapes at least");
  std::vector<Record> seen, held_back;
  for (size_t i = 0; i < all.size(); ++i) (i % 5 == 4 ? held_back : seen).push_back(all[i]);

  const cost::Constants constants = fit_constants(seen, {}, steps);
  std::printf(
      "How much slower the chosen plan is than the best one timed:\n%-28s %6s %7s %7s %7s\n", "",
      "shapes", "mean", "95th", "most");
  report("Held back, formulas alone", held_back, constants, {});
  report("Held back, corrected", held_back, constants, train_network(seen, constants, kEpochs));
  const Network network = train_network(all, constants, kEpochs);
  report("Fitted, corrected", all, constants, network);
  write_constants(folder + "/cost_constants.cuh", constants);
  write_weights(folder + "/correction_weights.cuh", network);
  return 0;
}
