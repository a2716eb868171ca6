// The cost model's constants. fit/refit.sh rewrites the numbers, which it fits so as to lose the
// least by the choice of plan. They are no measure of the hardware. Times are in nanoseconds.
#pragma once

namespace hopper_wgmma::cost {

// What differs between the kernels that use TMA.
struct Overheads {
  double start;
  double slice;         // Barriers and issue.
  double tile;          // The tensor cores' restart,
  double tile_element;  // and the stores that they wait for.
  double last_element;  // The last tile's stores have no multiplies to hide behind.
  double cluster_sum;
  double cluster_sum_part;
  double cluster_sum_element;
};

struct Constants {
  Overheads fixed = {2415, 23.58, 524.1, 0.0008387, 0.02877, 754.2, 123.7, 0.1125};
  Overheads fixed_fp8 = {2550, 85.75, 576.2, 0.006012, 0.02061, 84.86, 181.8, 0.1416};
  Overheads elastic = {2052, 8.189, 577.8, 0.03237, 0.05099, 249.9, 27.72, 0.1368};

  // The tensor cores, for a slice: each element of C, and each row that they read.
  double element = 0.01733;
  double operand_row = 0.5701;
  double reread_row = 0.01154;
  double busy_slowdown = 0.04833;  // The clock falls as more SMs work.
  double lone_consumer = 23.87;
  double tall = 7.616;
  double promotion = 0.923;

  // An SM's intake, for a slice: each row, one outside the matrix, and a trip to memory.
  double intake_row = 0.7722;
  double outside_row = 3.48;
  double issue = 46.06;
  double issue_box = 51.91;
  double trip = 272.1;
  double multicast_trip = 104.1;

  // L2, for each row that it sends, and the factors on that.
  double l2_row = 0.01633;
  double straddling = 0.239;
  double straddling_intake = 0.3681;
  double multicast = 0.001675;
  double unmerged = 0.2077;        // Of lone blocks' requests that could merge, those that do not.
  double unmerged_panel = 0.1079;  // More, in a tall band.
  double unmerged_odd = 0.05709;   // And where its height is no power of two.
  double straddling_lone = 0.817;
  double merged_in_clusters = 0.3937;
  double pair = 0.9824;
  double large_cluster = 1.104;
  double split = 1.079;

  // Device memory, for each byte, and the share of other traffic that counts.
  double byte = 0.0003083;
  double written = 0.1109;
  double reread = 3.237;
  double reread_energy = 0.07141;
  double idle_sms = 0.003009;
  double short_rows = 0.1072;  // b[k,n] in boxes of a single line.
  double a_rows = 0.01372;
  double b_rows = 0.02037;
  double unpaced = 0.0197;  // Blocks that share nothing drift apart.
  double write_stall = 1.502e-05;

  // Fixed costs of a plan.
  double first_row = 2.592;
  double ring_row = 0.02266;
  double block = 2.302;
  double reader = 3.722;  // Of the same first lines.
  double cluster_start = 359.5;
  double cluster_block = 25.5;
  double direct_element = 0.03583;
  double second_kernel = 2058;
  double second_kernel_part = 134.9;
  double second_kernel_element = 0.001786;
  double handover = 2353;
  double handover_element = 0.0397;
  double shared_wave = 0.02649;

  // The kernel for few rows.
  double few_start = 1129;
  double few_byte = 0.0003027;
  double few_a_byte = 4.759e-06;
  double few_sm_byte = 0.01677;
  double few_round = 1563;
  double few_block = 239.2;
  double few_tail = 0.6411;
  double few_warp = 55.38;
};

}  // namespace hopper_wgmma::cost
