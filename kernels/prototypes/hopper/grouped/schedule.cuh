// Which tile a job is. The groups' sizes are known only on the device, so a warp works it out.
//
// A group's rows are cut into the fewest runs that fit a tile, all about equally long. Jobs are
// numbered group by group: down a band of runs, so that those share weights in L2, then right.
// Cluster i takes jobs i, i + clusters and so on. If the last wave leaves clusters over, its jobs
// are cut again, into fewer tokens each.
#pragma once

#include <cstdint>

#include "config.cuh"

namespace hopper_grouped {

struct Tile {
  int group;
  int row;
  int tokens;  // 0 when no job is left
  int col;
  bool alone;  // No other tile reads these weights.

  __device__ int width() const { return ceil_div(tokens, kWidthUnit) * kWidthUnit; }

  // Parts are dealt whole units, so only the last has padding. Those left over get no tokens.
  __device__ Tile part(unsigned index, unsigned parts) const {
    const unsigned units = ceil_div(tokens, kWidthUnit);
    const unsigned share = units / parts, extra = units % parts;
    const int start = (index * share + min(index, extra)) * kWidthUnit;
    const int width = (share + (index < extra)) * kWidthUnit;
    return {group, row + start, min(width, max(tokens - start, 0)), col, alone && width >= tokens};
  }
};

// Looks at 32 groups at a time, one a lane. All lanes call it together, with rising waves.
class Schedule {
 public:
  __device__ Schedule(const Params& p, int rank, int lane) : p_(p), rank_(rank), lane_(lane) {
    int jobs = 0;
#pragma unroll 4
    for (int group = lane; group < p.groups; group += 32) jobs += jobs_for(rows_of(group));
    jobs_ = __reduce_add_sync(kAll, jobs);
  }

  __device__ Tile tile_in_wave(int wave) {
    const int clusters = gridDim.x / SHARERS;
    const int cluster = blockIdx.x / SHARERS;
    const int left = jobs_ - wave * clusters;
    if (left <= 0) return {};
    const int parts = min(max(clusters / left, 1), TAIL_PARTS);
    if (cluster >= left * parts) return {};
    return find(wave * clusters + cluster % left).part(cluster / left, parts);
  }

 private:
  static constexpr uint32_t kAll = 0xffffffff;

  __device__ Tile find(int job) {
    uint32_t later;  // the lanes whose groups end after this job
    while ((later = __ballot_sync(kAll, job < end_job_)) == 0) read_groups();
    const int owner = __ffs(later) - 1;
    const int first_row = __shfl_sync(kAll, first_row_, owner);
    const int rows = __shfl_sync(kAll, rows_, owner);
    const unsigned runs = ceil_div(rows, MAX_TOKENS);
    const unsigned index = job - (__shfl_sync(kAll, end_job_, owner) - runs * p_.job_cols);

    const unsigned top = index / (BAND_RUNS * p_.job_cols) * BAND_RUNS;
    const unsigned height = min(BAND_RUNS, runs - top);
    const unsigned in_band = index - top * p_.job_cols;
    const int col = (in_band / height * SHARERS + rank_) * kTileCols;
    const Tile all_rows = {next_group_ - 32 + owner, first_row, rows, col, /*alone=*/true};
    return all_rows.part(top + in_band % height, runs);
  }

  // Groups past the last are empty. Clamping keeps faulty ends from reaching outside the tensors.
  __device__ int end_of(int group) const {
    return group < 0 ? 0 : min(max(__ldg(p_.ends + min(group, p_.groups - 1)), 0), p_.m);
  }

  __device__ int rows_of(int group) const { return max(end_of(group) - end_of(group - 1), 0); }
  __device__ int jobs_for(int rows) const { return ceil_div(rows, MAX_TOKENS) * p_.job_cols; }

  __device__ void read_groups() {
    first_row_ = end_of(next_group_ + lane_ - 1);
    rows_ = rows_of(next_group_ + lane_);
    int jobs = jobs_for(rows_);
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int before = __shfl_up_sync(kAll, jobs, distance);
      if (lane_ >= distance) jobs += before;
    }
    end_job_ = __shfl_sync(kAll, end_job_, 31) + jobs;
    next_group_ += 32;
  }

  const Params& p_;
  int rank_;
  int lane_;
  int jobs_;
  int next_group_ = 0;
  // Of this lane's group.
  int first_row_ = 0;
  int rows_ = 0;
  int end_job_ = 0;
};

}  // namespace hopper_grouped
