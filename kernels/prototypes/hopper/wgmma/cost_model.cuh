// An estimate of the time that a plan takes from a cold L2. It only has to rank the plans.
//
// Large tiles load the fewest lines for each multiply, but may leave SMs idle or the last wave
// nearly empty. Small tiles fill the chip, but wait on L2. Dividing K fills the chip with large
// tiles, and pays for a sum at the end.
//
// These formulas give the reasons, and correction.cuh adds what they miss. Both are plain C++, so
// that fit/fit.cpp can try other constants in the same formulas.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

#include "cost_constants.cuh"
#include "plan.cuh"

namespace hopper_wgmma::cost {

constexpr int kSliceBytes = 128;  // Also a line of L2.

inline double pieces(double count, double size) {
  return std::ceil(count / size);
}

// Activities never overlap perfectly: where two take equally long, this is 9% more than either.
template <typename... Times>
double overlapped(Times... times) {
  const auto eighth_power = [](double x) { return x *= x, x *= x, x * x; };
  return std::sqrt(std::sqrt(std::sqrt((eighth_power(times) + ...))));
}

// The share of a box's rows that lie in two lines, where the rows start at multiples of `bytes`.
inline double straddling_share(int64_t bytes) {
  return 1 - 1.0 * std::gcd(bytes % kSliceBytes, int64_t{kSliceBytes}) / kSliceBytes;
}

inline const Overheads& overheads(const Shape& shape, const Plan& plan, const Constants& c) {
  if (plan.kernel == Kernel::kElastic) return c.elastic;
  return shape.element_bytes == 1 ? c.fixed_fp8 : c.fixed;
}

// A plan's tiles on the chip.
struct Grid {
  double job_rows, job_cols, band_rows, waves, tiles, busy_sms;

  Grid(const Shape& shape, const Plan& plan)
      : job_rows(pieces(shape.m, plan.down * plan.tile_m)),
        job_cols(pieces(shape.n, plan.across * plan.tile_n)),
        band_rows(std::min<double>(plan.band_rows, job_rows)),
        waves(pieces(job_rows * job_cols, plan.resident_clusters)),
        tiles(job_rows * job_cols * plan.down * plan.across),
        busy_sms(tiles * pieces(1.0 * shape.k * shape.element_bytes, kSliceBytes) / plan.slices) {}
};

// The tensor cores' time for a slice. A narrow multiply waits for its operands instead.
inline double multiplies(const Shape& shape, const Plan& plan, const Grid& grid,
                         const Constants& c) {
  const double consumers = pieces(plan.swapped ? plan.tile_n : plan.tile_m, 64);
  const double width = plan.swapped ? plan.tile_m : plan.tile_n;
  const double one =
      overlapped(64 * width * c.element, (64 + width) * c.operand_row) + 64 * c.reread_row;
  return consumers * one * (1 + c.busy_slowdown * grid.busy_sms / 128) *
             (shape.element_bytes == 1 ? c.promotion : 1) +
         (consumers == 1 ? c.lone_consumer : 0) + (consumers > 2 ? c.tall : 0) +
         overheads(shape, plan, c).slice;
}

// The share of a block's requests for a, and for b, that L2 has to serve. Blocks in one group of
// SMs that ask for a line together get one answer. Lone blocks fill one group after another, while
// clusters are dealt to the eight groups in turn.
inline std::pair<double, double> served_shares(const Plan& plan, const Grid& grid,
                                               const Constants& c) {
  if (plan.down * plan.across > 1 || plan.sum == Sum::kInCluster) {
    const int band_rows = grid.band_rows;
    const double merged = std::min(c.merged_in_clusters, 1.0) * std::gcd(band_rows, 8) / band_rows *
                          (1 - 1 / std::clamp(grid.job_cols / 4, 1.0, 8.0));
    const double factor = plan.parts > 1 && plan.sum != Sum::kByOwner ? c.split
                          : plan.down * plan.across == 2              ? c.pair
                                                                      : c.large_cluster;
    return {factor * (1 - merged) * (1 + c.multicast * (plan.across - 1)) / plan.across,
            factor * (1 + c.multicast * (plan.down - 1)) / plan.down};
  }
  constexpr double kGroupSms = 16;
  const bool in_panels = plan.kernel == Kernel::kElastic && grid.band_rows > 4;
  const double cols =
      std::min(grid.job_cols, in_panels ? panel_width(plan.tile_m, plan.tile_n) : kGroupSms);
  const double rows = std::min(grid.band_rows, in_panels ? kGroupSms / cols : kGroupSms);
  const double unmerged = c.unmerged + (grid.band_rows > 4 ? c.unmerged_panel : 0) +
                          (8 % int(rows) != 0 ? c.unmerged_odd : 0);
  return {unmerged + (1 - unmerged) / std::min(grid.job_cols, kGroupSms / rows),
          unmerged + (1 - unmerged) / rows};
}

// The bounds on the time for a slice: the tensor cores, the SM's intake, L2, and the ring's size.
struct Bounds {
  double multiplies = 1, intake = 1, l2 = 1, trip = 1;
};

inline Bounds bounds(const Shape& shape, const Plan& plan, const Grid& grid, const Constants& c) {
  const double a_rows = std::min(plan.tile_m, shape.m);
  const double b_boxes = shape.b_along_k ? 1 : pieces(plan.tile_n, 64);
  const double b_rows = shape.b_along_k ? std::min(plan.tile_n, shape.n) : 64 * b_boxes;
  const double a_split = a_rows * straddling_share(int64_t{shape.k} * shape.element_bytes);
  const double b_split =
      b_rows *
      straddling_share(int64_t{shape.b_along_k ? shape.k : std::gcd(shape.n, plan.tile_n)} *
                       shape.element_bytes);
  // Tiles move back inside the matrix, unless it is too small or the last wave is shared.
  double outside = plan.tile_m - a_rows + (shape.b_along_k ? plan.tile_n - b_rows : 0);
  if (plan.sum == Sum::kByOwner) {
    outside = std::min<double>(grid.job_rows * plan.down * plan.tile_m - shape.m, plan.tile_m) /
              (grid.job_rows > grid.band_rows ? 2 : 1);
  }
  const double intake =
      (a_rows + b_rows + c.straddling_intake * (a_split + b_split)) * c.intake_row +
      outside / plan.across * c.outside_row;
  const double issue = c.issue + b_boxes * c.issue_box;
  const auto [a_share, b_share] = served_shares(plan, grid, c);
  const double straddling = c.straddling + (plan.down * plan.across == 1 ? c.straddling_lone : 0);
  const double l2 =
      grid.busy_sms * c.l2_row *
      ((a_rows + straddling * a_split) * a_share + (b_rows + straddling * b_split) * b_share);
  const double trip =
      (c.trip + (plan.down * plan.across > 1 ? c.multicast_trip : 0)) / (plan.ring_slices - 1);
  return {multiplies(shape, plan, grid, c), overlapped(intake, issue), l2, trip};
}

// What follows the last multiply.
inline double finish(const Shape& shape, const Plan& plan, const Grid& grid, const Constants& c) {
  const Overheads& own = overheads(shape, plan, c);
  const double elements = 1.0 * std::min(shape.m, plan.tile_m) * plan.tile_n;
  switch (plan.sum) {
    case Sum::kInCluster:
      return own.cluster_sum + plan.parts * own.cluster_sum_part +
             elements * own.cluster_sum_element;
    case Sum::kInMemory:
      return c.second_kernel +
             plan.parts * (c.second_kernel_part + grid.tiles * elements * c.second_kernel_element);
    case Sum::kByOwner:
      return elements * own.last_element + c.handover +
             (plan.parts - 1) * elements * c.handover_element;
    default:
      const bool direct = plan.kernel == Kernel::kElastic && plan.tile_n % 64 != 0 && plan.swapped;
      return elements * (own.last_element + (direct ? grid.waves * c.direct_element : 0));
  }
}

// The bytes that come from device memory more than once. Each band reads b again, and each wave its
// band of a, unless they are still in L2.
inline double reread_bytes(const Shape& shape, const Grid& grid) {
  constexpr double kCachedBytes = 24e6;  // Each half of L2 keeps its own copy of a shared line.
  if (grid.waves == 1) return 0;
  const double a_bytes = 1.0 * shape.m * shape.k * shape.element_bytes;
  const double b_bytes = 1.0 * shape.n * shape.k * shape.element_bytes;
  const double bands = pieces(grid.job_rows, grid.band_rows);
  const double wave_bytes = a_bytes / bands + b_bytes * bands / grid.waves;
  return std::clamp(wave_bytes / kCachedBytes - 1, 0.0, 1.0) *
         (b_bytes * (bands - 1) + a_bytes * std::max(grid.waves / bands - 1, 0.0));
}

// The time for a byte of device memory, which depends a little on how the blocks ask for it.
inline double byte(const Shape& shape, const Plan& plan, const Grid& grid, const Constants& c) {
  const double order = shape.b_along_k ? c.b_rows * plan.tile_n / 64
                                       : c.short_rows * 64 / (plan.tile_n * plan.across);
  return c.byte * (1 + order + c.idle_sms * std::max(1 - grid.busy_sms / 132, 0.0) +
                   c.a_rows * plan.tile_m / (plan.tile_n * plan.across) +
                   c.unpaced / (plan.down * plan.across));
}

// What comes before the first multiply.
inline double start(const Shape& shape, const Plan& plan, const Grid& grid, const Constants& c) {
  const int sharers = plan.down * plan.across;
  const int cluster_size = sharers * (plan.sum == Sum::kInCluster ? plan.parts : 1);
  const double readers = std::min(std::max(grid.band_rows, grid.job_cols), grid.busy_sms / sharers);
  return overheads(shape, plan, c).start + grid.busy_sms * c.block + readers * c.reader +
         (plan.tile_m + plan.tile_n) * (c.first_row + plan.ring_slices * c.ring_row) +
         (sharers > 1 ? c.cluster_start : 0) + (cluster_size - 1) * c.cluster_block;
}

// A plan's time, and the parts of it that the correction reads.
struct Estimate {
  double total, work, memory;
  Bounds slice;
};

inline Estimate with_tma(const Shape& shape, const Plan& plan, const Constants& c) {
  const Overheads& own = overheads(shape, plan, c);
  const Grid grid(shape, plan);
  const double c_bytes = 2.0 * shape.m * shape.n;
  // Helpers work at another depth of K than the owners, so less of a shared wave's data is in L2.
  const double slices = plan.slices * (1 + (plan.shared_jobs > 0 ? c.shared_wave / grid.waves : 0));
  const double between_tiles = own.tile + plan.tile_m * plan.tile_n * own.tile_element;
  const Bounds slice = bounds(shape, plan, grid, c);
  const double work = slices * overlapped(slice.multiplies, slice.intake, slice.l2, slice.trip) +
                      (grid.waves - 1) * between_tiles;

  const double reread = reread_bytes(shape, grid);
  const double bytes = (1.0 * shape.m + shape.n) * shape.k * shape.element_bytes +
                       c.written * c_bytes + c.reread * reread;
  const double memory = bytes * byte(shape, plan, grid, c);
  const double total = start(shape, plan, grid, c) + overlapped(work, memory) +
                       reread * c.byte * c.reread_energy + c_bytes * c.write_stall +
                       finish(shape, plan, grid, c);
  return {total, work, memory, slice};
}

// Here `resident_clusters` counts the SMs, each of which has registers for about 16 warps.
inline Estimate with_few_rows(const Shape& shape, const Plan& plan, const Constants& c) {
  const double blocks = pieces(shape.n, plan.tile_n);
  const double row_bytes = 1.0 * shape.k * shape.element_bytes;
  const double waves = std::max(blocks / (plan.resident_clusters * (16 / plan.parts)), 1.0);
  const double block = 1.0 * plan.slices / plan.ring_slices * c.few_round + c.few_block;
  const double memory = row_bytes * (shape.n * c.few_byte + blocks * shape.m * c.few_a_byte);
  const double intake =
      pieces(blocks, plan.resident_clusters) * (plan.tile_n + shape.m) * row_bytes * c.few_sm_byte;
  // A last wave that is nearly empty has too few loads in flight.
  const double tail = (std::ceil(waves) - waves) * block * c.few_tail;
  const double work = overlapped(intake, waves * block);
  return {
      c.few_start + overlapped(memory, work) + tail + plan.parts * c.few_warp, work, memory, {}};
}

inline Estimate estimate(const Shape& shape, const Plan& plan, const Constants& c = {}) {
  return plan.kernel == Kernel::kFewRows ? with_few_rows(shape, plan, c) : with_tma(shape, plan, c);
}

}  // namespace hopper_wgmma::cost
