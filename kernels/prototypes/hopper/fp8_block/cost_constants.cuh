// The cost model's constants. fit/refit.sh rewrites the numbers, which it fits so as to lose the
// least by the choice of plan. They are no measure of the hardware.
#pragma once

namespace hopper_fp8_block {

struct Constants {
  // For each tiling: the start and the last stores, and a step when nothing holds it up.
  double start_us[8] = {4.361, 4.236, 3.922, 3.397, 3.064, 3.083, 2.9, 3.176};
  double step_us[8] = {0.6439, 0.5257, 0.474, 0.3706, 0.2076, 0.2312, 0.1298, 0.2108};
  double shared_sm_slowdown = 1.411;  // Of a step, when two blocks have one SM.

  // Between two tiles: a fixed time, and more for each 128 x 256 of them.
  double tile_us = 0.1582;
  double store_us = 1.214;
  double restart_us = 3.656;  // In their place if K is split: a cluster ends with its tile.
  double stall_us = 0.1047;   // The loads pause too, unless a second block has the SM.

  // An SM's intake and L2. Both slow down where rows straddle two lines.
  double intake_row_us = 0.0001905;
  double straddling_intake = 7.925;
  double l2_bytes_per_us = 1.11e+07;
  double straddling_l2 = 0.5388;
  double lone_l2 = 0.7289;  // The share of requests that it serves, relative to pairs,
  double split_l2 = 1.248;  // and the same where K is split.

  // Device memory, and the share of C that reaches it before the kernel ends.
  double share_of_peak = 0.8668;
  double written = 0.7169;
  double a_rows = 0.0122;  // A stream of B is slower with more rows of A beside it.

  // The sum of 64 columns, if K is split.
  double sum_us = 0.9298;
};

}  // namespace hopper_fp8_block
