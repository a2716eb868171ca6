// What the loaders and consumers agree on: the order of the tiles, and the ring of stages.
#pragma once

#include <cstdint>

#include "config.cuh"

namespace hopper_fp8_block {

struct Tile {
  int row;
  int col;
};

// A block's share of the work. Cluster i takes jobs i, i + clusters and so on.
template <typename Cfg>
struct Share {
  int rank;  // in the cluster
  int first_job;
  int jobs;
  int first_step;  // A step is one block of K.
  int end_step;

  __device__ explicit Share(const Params& p) {
    const unsigned splits = Cfg::kCanSplit ? p.splits : 1;
    rank = blockIdx.x % (Cfg::kSharers * splits);
    first_job = blockIdx.x / (Cfg::kSharers * splits);
    jobs = p.job_rows * p.job_cols;
    first_step = Cfg::kCanSplit ? p.k_blocks * rank / splits : 0;
    end_step = Cfg::kCanSplit ? p.k_blocks * (rank + 1) / splits : p.k_blocks;
  }

  // Jobs run down a band of rows, then move one column right.
  __device__ Tile tile(const Params& p, unsigned job) const {
    constexpr unsigned kBand = ceil_div(BAND_TILES, Cfg::kSharers);
    const unsigned top = job / (kBand * p.job_cols) * kBand;
    const unsigned height = min(kBand, p.job_rows - top);
    const unsigned index = job - top * p.job_cols;
    const int tile_row = (top + index % height) * Cfg::kSharers + (Cfg::kSharers > 1 ? rank : 0);
    return {tile_row * Cfg::kTileM, static_cast<int>(index / height) * Cfg::kTileN};
  }
};

// One thread's position in the ring. A stage is full when both loaders have arrived and TMA has
// delivered. It is empty when the consumer warps of all the sharers have read it, since a multicast
// overwrites every copy.
template <typename Cfg>
class Ring {
 public:
  __device__ explicit Ring(uint32_t shared_base) : base_(shared_base) {}

  __device__ void init_barriers(int stage) {
    stage_ = stage;
    ptx::barrier_init(full_barrier(), 2);
    ptx::barrier_init(empty_barrier(), Cfg::kConsumerWarps * ptx::kReleaseArrivals<Cfg::kSharers>);
  }

  __device__ uint32_t a() const { return base_ + stage_ * Cfg::kOperandBytes; }
  __device__ uint32_t b() const { return a() + Cfg::kABytes; }
  // For wgmma, of the rows `offset` bytes into the stage. Only the low word differs between stages.
  __device__ uint64_t describe(uint32_t offset) const {
    const uint64_t first = wgmma::descriptor(base_);
    const uint32_t low = uint32_t(first) + stage_ * (Cfg::kOperandBytes / 16) + offset / 16;
    return first >> 32 << 32 | low;
  }
  __device__ uint32_t a_scales() const {
    return base_ + Cfg::kExtraOffset + stage_ * Cfg::kExtraBytes;
  }
  __device__ uint32_t b_scales() const { return a_scales() + Cfg::kAScaleBytes; }
  __device__ uint32_t full_barrier() const { return a_scales() + Cfg::kScaleBytes; }

  __device__ void wait_until_full() const { ptx::barrier_wait(full_barrier(), parity_); }

  // A tile's first stage also says which tile it is, which spares the consumers the divisions.
  __device__ void announce(Tile tile) const {
    ptx::store_shared(announcement(), int2{tile.row, tile.col});
  }

  __device__ Tile announced() const {
    const int2 words = ptx::load_shared<int2>(announcement());
    return {words.x, words.y};
  }

  // Waits for the previous lap's readers, so it passes at once on the first lap.
  __device__ void wait_until_empty() const { ptx::barrier_wait(empty_barrier(), parity_ ^ 1); }

  __device__ void release(int lane) const {
    ptx::release_stage<Cfg::kSharers>(empty_barrier(), lane);
  }

  __device__ void advance() {
    if (++stage_ == Cfg::kStages) {
      stage_ = 0;
      parity_ ^= 1;
    }
  }

 private:
  __device__ uint32_t empty_barrier() const { return full_barrier() + sizeof(uint64_t); }
  __device__ uint32_t announcement() const { return empty_barrier() + sizeof(uint64_t); }

  uint32_t base_;
  uint32_t stage_ = 0;
  uint32_t parity_ = 0;
};

}  // namespace hopper_fp8_block
