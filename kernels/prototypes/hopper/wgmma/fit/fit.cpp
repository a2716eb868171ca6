// Fits the cost model to the times that sweep.cu printed. It needs no GPU.
//
//     fit LANE_FOLDER [STEPS] < times
//
// It fits the formulas' constants in STEPS steps, from those that it was compiled with, and then
// trains the correction. First it does so without every fifth shape, to report how well the model
// chooses for shapes that it has not seen. Then it uses them all, and rewrites cost_constants.cuh
// and correction_weights.cuh.

#include <cstdlib>
#include <fstream>
#include <string>

#include "../correction.cuh"
#include "constants.h"
#include "network.h"
#include "records.h"

using namespace hopper_wgmma;
using namespace hopper_wgmma::fit;

namespace {

constexpr int kEpochs = 200;

// As sweep.cu prints it.
Plan read_plan(std::istream& words) {
  Plan p;
  int kernel = 0, sum = 0;
  words >> kernel >> p.swapped >> p.tile_m >> p.tile_n >> p.down >> p.across >> sum >> p.parts >>
      p.resident_clusters >> p.ring_slices >> p.band_rows >> p.shared_jobs >> p.slices;
  p.kernel = static_cast<Kernel>(kernel);
  p.sum = static_cast<Sum>(sum);
  return p;
}

double formulas(const Shape& shape, const Plan& plan, const cost::Constants& constants) {
  return cost::estimate(shape, plan, constants).total;
}

void report(const char* name, const Records<Plan>& records, const cost::Constants& constants,
            const Network& network) {
  print_losses(name, records, [&](const Shape& shape, const Plan& plan) {
    return cost::nanoseconds(shape, plan, constants, network);
  });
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
  const Records<Plan> all = read_records(read_plan);
  const auto [seen, held_back] = Division(all);

  const cost::Constants constants = fit_constants(seen, cost::Constants{}, formulas, steps);
  print_heading();
  report("Held back, formulas alone", held_back, constants, {});
  report("Held back, corrected", held_back, constants, train_network(seen, constants, kEpochs));
  const Network network = train_network(all, constants, kEpochs);
  report("Fitted, corrected", all, constants, network);
  write_constants(folder + "/cost_constants.cuh", constants);
  write_weights(folder + "/correction_weights.cuh", network);
  return 0;
}
