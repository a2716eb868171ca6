// Which tiles of C and which part of K a block computes, and in what order.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hardware.cuh"
#include "plan.cuh"

namespace hopper_wgmma {

// The first element of a tile of C.
struct Tile {
  int row;
  int col;
};

// The furthest tile that stays inside C, whose columns TMA addresses in eights.
inline Tile last_tile_of(int m, int n, int tile_m, int tile_n) {
  return {std::max(m - tile_m, 0), std::max((n - 1) / 8 * 8 - (tile_n - 8), 0)};
}

// A run of steps along K, each one stage deep.
struct Steps {
  int first;
  int count;

  // One of `parts` near-equal runs. The first ones take the remainder.
  __device__ Steps part(int index, int parts) const {
    const int each = count / parts;
    const int extra = count % parts;
    return {first + index * each + min(index, extra), each + (index < extra)};
  }
};

struct Split {
  Sum sum = Sum::kNone;
  int parts = 1;
};

// One stretch of work for a block.
struct Piece {
  int job;
  Steps steps;
};

// A job is one cluster's work: kDown by kAcross tiles. Where they do not divide the matrix evenly,
// some would cross its edge. TMA is slow to fill rows with zeros, so those move back and overlap
// their neighbours, and both store the same bits there. Under Sum::kByOwner the two could add in
// different orders, so there the tiles stay, and TMA drops what they store outside.
//
// Jobs are numbered down each column of a band kRasterGroup jobs high, then band by band. The jobs
// that run together so cover a near-square patch of C, and fetch few panels of A and B into L2.
template <typename Cfg>
class Schedule {
 public:
  Schedule(int m, int n, int k, Split split, int resident_clusters)
      : rows_(ceil_div(m, Cfg::kDown * Cfg::kTileM)),
        cols_(ceil_div(n, Cfg::kAcross * Cfg::kTileN)),
        steps_(ceil_div(k, Cfg::kTileK)),
        split_(split),
        last_tile_(split.sum == Sum::kByOwner ? Tile{INT32_MAX, INT32_MAX}
                                              : last_tile_of(m, n, Cfg::kTileM, Cfg::kTileN)),
        whole_jobs_(jobs()) {
    if (split.sum == Sum::kNone) {
      // The fewest clusters that need no extra wave: more would only leave the last wave emptier.
      clusters_ = ceil_div(jobs(), ceil_div(jobs(), resident_clusters));
    } else if (split.sum == Sum::kByOwner) {
      clusters_ = resident_clusters;
      whole_waves_ = jobs() / clusters_;
      whole_jobs_ = whole_waves_ * clusters_;
      // An owner should finish just as its last helper has handed over.
      const int64_t turns = ceil_div(slots(), helpers());
      const int64_t helped = parts() - 1;
      owner_steps_ = turns * (steps_ + helped * kHandoverSteps) / (helped + turns);
    } else {
      // A cluster takes only one piece, since its sum may overwrite the ring.
      clusters_ = sums_in_memory() ? jobs() * parts() : jobs();
    }
  }

  // Whether every part of a divided job has a step to do.
  bool is_possible() const {
    if (split_.sum != Sum::kByOwner) return parts() <= steps_;
    return shared_jobs() > 0 && steps_ - owner_steps_ >= parts() - 1;
  }

  // Of the busiest block.
  int64_t most_steps() const {
    if (split_.sum == Sum::kByOwner) return int64_t{whole_waves_} * steps_ + owner_steps_;
    return int64_t{ceil_div(jobs(), clusters_)} * ceil_div(steps_, parts());
  }

  __host__ __device__ int jobs() const { return rows_ * cols_; }
  __host__ __device__ int steps() const { return steps_; }
  __host__ __device__ int parts() const { return split_.parts; }
  __host__ __device__ int clusters() const { return clusters_; }
  __host__ __device__ int cluster_size() const {
    return sums_in_cluster() ? parts() : Cfg::kSharers;
  }
  __host__ __device__ bool sums_in_cluster() const {
    return Cfg::kSumsInCluster && split_.sum == Sum::kInCluster;
  }
  __host__ __device__ bool sums_in_memory() const {
    return Cfg::kSumsInMemory && split_.sum == Sum::kInMemory;
  }

  // The last wave under Sum::kByOwner: a cluster for each job, and the rest as helpers.
  __host__ __device__ int shared_jobs() const { return jobs() - whole_jobs_; }
  __host__ __device__ int helpers() const { return clusters_ - shared_jobs(); }
  __host__ __device__ int slots() const { return shared_jobs() * (parts() - 1); }
  __host__ __device__ int owner_steps() const { return owner_steps_; }

  // The grid has one dimension, so a cluster is a run of consecutive blocks.
  __device__ int cluster() const { return blockIdx.x / cluster_size(); }
  __device__ int rank() const { return blockIdx.x % cluster_size(); }

  // This block's piece in the given wave. After its last, the piece has no steps.
  __device__ Piece piece(int wave) const {
    const Steps all = {0, steps_};
    if (sums_in_cluster() || sums_in_memory()) {
      if (wave > 0) return {};
      if (sums_in_cluster()) return {cluster(), all.part(rank(), parts())};
      return {cluster() % jobs(), all.part(cluster() / jobs(), parts())};
    }
    const int job = wave * clusters_ + cluster();
    if (job < whole_jobs_) return {job, all};
    if (shared_jobs() == 0) return {};

    const int at = slot(wave);
    if (!is_helper()) return {whole_jobs_ + at, {0, wave > whole_waves_ ? 0 : owner_steps_}};
    if (at >= slots()) return {};
    const Steps rest = {owner_steps_, steps_ - owner_steps_};
    return {whole_jobs_ + at % shared_jobs(), rest.part(at / shared_jobs(), parts() - 1)};
  }

  __device__ bool is_shared(int wave) const { return wave >= whole_waves_; }

  // Helpers wait for nobody, and have the low numbers, which are launched first.
  __device__ bool is_helper() const { return cluster() < helpers(); }

  // Where a helper leaves its piece. An owner collects from here and every shared_jobs()-th after.
  __device__ int slot(int wave) const {
    return cluster() + (is_helper() ? wave - whole_waves_ : -1) * helpers();
  }

  // This block's tile of `job`.
  __device__ Tile tile(int job) const {
    const int band_top = job / cols_ / Cfg::kRasterGroup * Cfg::kRasterGroup;
    const int rows_left = rows_ - band_top;
    const int band_rows = rows_left < Cfg::kRasterGroup ? rows_left : Cfg::kRasterGroup;
    const int in_band = job - band_top * cols_;
    const int job_row = band_top + in_band % band_rows;
    return {
        min((job_row * Cfg::kDown + Cfg::down()) * Cfg::kTileM, last_tile_.row),
        min((in_band / band_rows * Cfg::kAcross + Cfg::across()) * Cfg::kTileN, last_tile_.col)};
  }

 private:
  // Storing a tile in FP32 takes about as long as this many of its steps, whatever its size.
  static constexpr int kHandoverSteps = 5;

  int rows_;
  int cols_;
  int steps_;
  Split split_;
  Tile last_tile_;
  int whole_jobs_;
  int whole_waves_ = INT32_MAX;
  int clusters_;
  int owner_steps_ = 0;
};

}  // namespace hopper_wgmma
