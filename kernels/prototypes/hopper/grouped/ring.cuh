// The ring of stages between the loader and the consumers.
#pragma once

#include <cstdint>

#include "config.cuh"
#include "schedule.cuh"

namespace hopper_grouped {

// One thread's position in the ring. A stage is full when TMA has delivered its slices. It is empty
// when the consumer warps of all the sharers are done with it, since a multicast overwrites both.
class Ring {
 public:
  __device__ explicit Ring(uint32_t shared_base, int stage = 0)
      : base_(shared_base), stage_(stage) {}

  __device__ void init_barriers() const {
    ptx::barrier_init(full_barrier(), 1);
    ptx::barrier_init(empty_barrier(), kConsumerWarps * ptx::kReleaseArrivals<SHARERS>);
  }

  __device__ uint32_t data() const { return base_ + stage_ * kStageBytes; }
  __device__ uint32_t full_barrier() const { return control(); }

  __device__ void wait_until_full() const { ptx::barrier_wait(full_barrier(), parity_); }

  // Waits for the previous lap's readers, so it passes at once on the first lap.
  __device__ void wait_until_empty() const { ptx::barrier_wait(empty_barrier(), parity_ ^ 1); }

  // A tile's first stage also says which tile it is, so consumers never search the groups.
  __device__ void announce(const Tile& tile) const {
    ptx::store_shared(announcement(), int4{tile.row, tile.tokens, tile.col, 0});
  }

  __device__ Tile announced() const {
    const int4 words = ptx::load_shared<int4>(announcement());
    // The shuffle shows the compiler that all lanes take the same branch for the width.
    return {0, words.x, __shfl_sync(0xffffffff, words.y, 0), words.z, false};
  }

  __device__ void release_previous(int lane) const {
    ptx::release_stage<SHARERS>(previous().empty_barrier(), lane);
  }

  __device__ uint32_t previous_data() const { return previous().data(); }

  __device__ void advance() {
    stage_ = (stage_ + 1) % kStages;
    parity_ ^= stage_ == 0;
  }

 private:
  __device__ Ring previous() const { return Ring(base_, (stage_ + kStages - 1) % kStages); }
  __device__ uint32_t control() const {
    return base_ + kStages * kStageBytes + stage_ * kControlBytes;
  }
  __device__ uint32_t empty_barrier() const { return control() + sizeof(uint64_t); }
  __device__ uint32_t announcement() const { return control() + 2 * sizeof(uint64_t); }

  uint32_t base_;
  uint32_t stage_;
  uint32_t parity_ = 0;
};

}  // namespace hopper_grouped
