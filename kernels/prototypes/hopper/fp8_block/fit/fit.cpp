// Fits the cost model to the times that sweep.cu printed. It needs no GPU.
//
//     fit LANE_FOLDER [STEPS] < times
//
// It starts from the constants that it was compiled with. First it leaves out every fifth shape, to
// report how well the model chooses for those. Then it uses them all, and rewrites
// cost_constants.cuh.

#include <cstdlib>
#include <iterator>
#include <string>

#include "../../wgmma/fit/constants.h"
#include "../../wgmma/fit/records.h"
#include "../cost_model.cuh"

using namespace hopper_fp8_block;
using namespace hopper_wgmma::fit;

namespace {

// As sweep.cu prints it.
Plan read_plan(std::istream& words) {
  Plan p;
  words >> p.tiling >> p.splits >> p.tile_m >> p.tile_n >> p.sharers >> p.blocks_per_sm >>
      p.resident_clusters >> p.peak_gb_per_s;
  if (p.tiling < 0 || p.tiling >= int(std::size(Constants{}.step_us)))
    words.setstate(std::ios::failbit);
  return p;
}

double nanoseconds(const Shape& shape, const Plan& plan, const Constants& constants) {
  return 1000 * estimate_us(shape, plan, constants);
}

void report(const char* name, const Records<Plan>& records, const Constants& constants) {
  print_losses(name, records, [&](const Shape& shape, const Plan& plan) {
    return estimate_us(shape, plan, constants);
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) fail("usage: fit LANE_FOLDER [STEPS] < times");
  const int steps = argc > 2 ? std::atoi(argv[2]) : 200;
  const Records<Plan> all = read_records(read_plan);
  const auto [seen, held_back] = Division(all);
  const Constants present;

  print_heading();
  report("All, present constants", all, present);
  report("Held back", held_back, fit_constants(seen, present, nanoseconds, steps));
  const Constants constants = fit_constants(all, present, nanoseconds, steps);
  report("Fitted", all, constants);
  write_constants(std::string(argv[1]) + "/cost_constants.cuh", constants);
  return 0;
}
