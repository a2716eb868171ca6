// The ring of shared-memory stages between the producer and the consumers.
//
// A stage holds what one turn on the tensor cores needs: a block of keys, and the values of the
// block before it. Its `full` barrier completes when TMA has delivered both, and its `empty`
// barrier when every consumer warp of the cluster has finished, since a multicast overwrites all
// copies.
#pragma once

#include <cstdint>

#include "config.cuh"

namespace hopper_attention {

// One thread's position in the ring. It carries on from tile to tile, as the barriers' phases do.
template <typename Cfg>
class Ring {
 public:
  __device__ Ring(uint32_t shared_base, int cluster) : base_(shared_base), cluster_(cluster) {}

  static __device__ void init_barriers(uint32_t shared_base, int cluster) {
    Ring ring(shared_base, cluster);
    for (int stage = 0; stage < Cfg::kStages; ++stage, ring.advance()) {
      ptx::barrier_init(ring.full_barrier(), 1);
      ptx::barrier_init(ring.empty_barrier(), cluster * Cfg::kConsumerWarps);
    }
  }

  __device__ uint32_t keys() const { return base_ + Cfg::kRingOffset + stage_ * Cfg::kStageBytes; }
  __device__ uint32_t values() const { return keys() + Cfg::kBlockBytes; }

  __device__ uint32_t full_barrier() const {
    return base_ + Cfg::kRingBarrierOffset + 2 * stage_ * kBarrierBytes;
  }

  __device__ void wait_until_full() const { ptx::barrier_wait(full_barrier(), lap_parity_); }

  // Waits for the previous lap's readers, so it passes at once on the first lap.
  __device__ void wait_until_empty() const { ptx::barrier_wait(empty_barrier(), lap_parity_ ^ 1); }

  // Tells each block of the cluster that this warp has finished with the stage.
  __device__ void release(int lane) const {
    if (lane < cluster_) ptx::barrier_arrive_in_block(empty_barrier(), lane);
  }

  __device__ Ring next() const {
    Ring ring = *this;
    ring.advance();
    return ring;
  }

  __device__ void advance() {
    if (++stage_ == Cfg::kStages) {
      stage_ = 0;
      lap_parity_ ^= 1;
    }
  }

 private:
  __device__ uint32_t empty_barrier() const { return full_barrier() + kBarrierBytes; }

  uint32_t base_;
  int cluster_;
  uint32_t stage_ = 0;
  uint32_t lap_parity_ = 0;
};

}  // namespace hopper_attention
