// An estimate of the time that a plan takes from a cold L2. It only has to rank the plans.
//
// This is plain C++, so that fit/fit.cpp can try other constants in the same formulas.
#pragma once

#include <algorithm>
#include <cmath>

#include "../wgmma/cost_model.cuh"
#include "../wgmma/plan.cuh"
#include "cost_constants.cuh"

namespace hopper_fp8_block {

using hopper_wgmma::Shape;
using hopper_wgmma::cost::overlapped;
using hopper_wgmma::cost::pieces;
using hopper_wgmma::cost::straddling_share;

struct Plan {
  int tiling = 0;  // An index into Tilings in plan.cuh.
  int splits = 1;  // The blocks that divide one tile's K.

  // What follows from that choice, and from the card.
  int tile_m = 0;
  int tile_n = 0;
  int sharers = 1;
  int blocks_per_sm = 1;
  int resident_clusters = 0;
  int peak_gb_per_s = 0;  // Of device memory, which is where an H100 and an H200 differ.
};

// The time for a step of one block in a wave of `jobs`: its multiplies, or the arrival of its rows.
inline double step_us(const Shape& shape, const Plan& plan, double jobs, const Constants& c) {
  const bool shares_sm =
      plan.blocks_per_sm > 1 && jobs * plan.blocks_per_sm > plan.resident_clusters;
  const double rows = std::min(shape.m, plan.tile_m) + plan.tile_n;
  const double intake_us =
      rows * c.intake_row_us * (1 + c.straddling_intake * straddling_share(shape.k));
  return overlapped(c.step_us[plan.tiling], intake_us) * (shares_sm ? c.shared_sm_slowdown : 1);
}

// Blocks in one group of SMs that ask for a line together get one answer. Lone blocks fill one
// group after another and gain by that, while clusters are dealt to the groups in turn.
inline double l2_us(const Shape& shape, const Plan& plan, double jobs, const Constants& c) {
  const double rows = pieces(shape.n, plan.tile_n) * shape.m + jobs * plan.tile_n;
  const double served = plan.splits > 1 ? c.split_l2 : plan.sharers > 1 ? 1 : c.lone_l2;
  return rows * shape.k * served * (1 + c.straddling_l2 * straddling_share(shape.k)) /
         c.l2_bytes_per_us;
}

inline double memory_us(const Shape& shape, const Plan& plan, const Constants& c) {
  const double m = shape.m, n = shape.n, k = shape.k;
  const double slowdown = 1 + c.a_rows * std::min(shape.m, plan.tile_m) / plan.tile_n;
  return (m * k + n * k + c.written * 2 * m * n) * slowdown /
         (1000.0 * plan.peak_gb_per_s * c.share_of_peak);
}

// The SMs, L2 and device memory each set a floor on a wave, and floors that are close together
// delay one another. A last wave of few jobs asks little of memory, but still takes all its steps.
inline double estimate_us(const Shape& shape, const Plan& plan, const Constants& c = {}) {
  const double jobs = pieces(shape.n, plan.tile_n) * pieces(shape.m, plan.sharers * plan.tile_m);
  const double steps = pieces(pieces(shape.k, 128), plan.splits);
  const double size = plan.tile_m * plan.tile_n / (128.0 * 256);
  const double between_us = plan.splits > 1 ? c.restart_us : c.tile_us + size * c.store_us;
  const double stall_us = plan.blocks_per_sm == 1 ? c.stall_us : 0;
  const double loads_us = overlapped(l2_us(shape, plan, jobs, c), memory_us(shape, plan, c)) / jobs;
  const auto wave_us = [&](double jobs_in_wave, double extra_us) {
    return overlapped(steps * step_us(shape, plan, jobs_in_wave, c) + extra_us,
                      jobs_in_wave * loads_us);
  };

  const double full_waves = pieces(jobs, plan.resident_clusters) - 1;
  const double sum_us = plan.splits > 1 ? c.sum_us * plan.tile_n / 64 : 0;
  return c.start_us[plan.tiling] +
         full_waves * (wave_us(plan.resident_clusters, between_us) + stall_us) +
         wave_us(jobs - full_waves * plan.resident_clusters, 0) + sum_us;
}

}  // namespace hopper_fp8_block
