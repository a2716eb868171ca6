// Combines the summaries of a block's or a cluster's threads, and gives each of them the result.
// The order of combination is fixed, so the result has the same bits on every run.
// Explained in: skill-warp-primitives, skill-barrier-optimization, skill-memory-ordering.
#pragma once

#include <cstring>

#include "../common/matrix.cuh"

namespace {

constexpr int kMaxThreads = 1024;

// The largest cluster that every card with clusters can run.
constexpr int kMaxClusterBlocks = 8;

// Within each aligned group of `lanes` lanes, a power of two. The whole warp must call it.
template <typename Combine>
__device__ float reduce_lanes(float value, int lanes, Combine combine) {
#pragma unroll
  for (int step = 1; step < kWarpSize; step *= 2) {
    if (step < lanes) value = combine(value, __shfl_xor_sync(~0u, value, step));
  }
  return value;
}

__device__ inline float sum_lanes(float value, int lanes) {
  return reduce_lanes(value, lanes, [](float a, float b) { return a + b; });
}

// Combines `count` summaries in shared memory, where count <= lanes. Each warp does so for itself,
// which is cheaper than the barrier that a broadcast would need.
template <typename Op>
__device__ typename Op::Summary reduce_shared(const typename Op::Summary* summaries, int count,
                                              int lanes) {
  const int lane = threadIdx.x % lanes;
  return Op::across_lanes(lane < count ? summaries[lane] : Op::empty(), lanes);
}

// For one call in a kernel, whose blocks are whole warps.
template <typename Op>
__device__ typename Op::Summary reduce_block(typename Op::Summary summary) {
  __shared__ typename Op::Summary warps[kMaxThreads / kWarpSize];
  summary = Op::across_lanes(summary, kWarpSize);
  if (threadIdx.x % kWarpSize == 0) warps[threadIdx.x / kWarpSize] = summary;
  __syncthreads();
  return reduce_shared<Op>(warps, blockDim.x / kWarpSize, kWarpSize);
}

#if __CUDA_ARCH__ >= 900

__device__ inline unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

// The same variable in another block of the cluster.
__device__ inline unsigned peer_address(const void* pointer, unsigned rank) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

// Sets up a barrier that opens once `bytes` have been sent to this block. Peers may use it after
// the cluster's next meeting.
__device__ inline void open_barrier(uint64_t* barrier, unsigned bytes) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;\n"
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
      "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(barrier)),
      "r"(bytes)
      : "memory");
}

// Once it has opened, makes the barrier wait for `bytes` more.
__device__ inline void reuse_barrier(uint64_t* barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :
               : "r"(shared_address(barrier)), "r"(bytes)
               : "memory");
}

// Writes a word to block `rank`, and counts it on that block's barrier when it lands.
__device__ inline void send_word(void* target, unsigned word, uint64_t* barrier, unsigned rank) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
               :
               : "r"(peer_address(target, rank)), "r"(word), "r"(peer_address(barrier, rank))
               : "memory");
}

// `parity` is 0 for a barrier's first phase, 1 for its second, and so on in turn.
__device__ inline bool bytes_arrived(uint64_t* barrier, unsigned parity) {
  unsigned done;
  asm volatile(
      "{ .reg .pred p;\n"
      "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2;\n"
      "selp.u32 %0, 1, 0, p; }"
      : "=r"(done)
      : "r"(shared_address(barrier)), "r"(parity)
      : "memory");
  return done;
}

// Lives in shared memory. Each block pushes its summary to all of them and reads only its own
// copy. So no block needs a fence over global memory, nor has to outlive its peers' reads.
template <typename Op>
class ClusterExchange {
  using Summary = typename Op::Summary;

 public:
  // Every thread calls open, announce and reduce, once each and in that order.
  __device__ void open(int blocks) {
    if (threadIdx.x == 0) open_barrier(&barrier_, blocks * sizeof(Summary));
  }

  // Belongs just after the loads are issued, so that the cluster's barrier passes while they
  // travel.
  __device__ void announce() { __cluster_barrier_arrive_relaxed(); }

  // Takes the block's summary and returns the cluster's.
  __device__ Summary reduce(Summary summary, int rank, int blocks) {
    __cluster_barrier_wait();  // every peer has started, and has set up its barrier
    if (threadIdx.x < blocks) {
      unsigned words[sizeof summary / sizeof(unsigned)];
      memcpy(words, &summary, sizeof summary);
      unsigned* target = reinterpret_cast<unsigned*>(&summaries_[rank]);
#pragma unroll
      for (unsigned word : words) send_word(target++, word, &barrier_, threadIdx.x);
    }
    while (!bytes_arrived(&barrier_, 0)) continue;
    return reduce_shared<Op>(summaries_, blocks, kMaxClusterBlocks);
  }

 private:
  uint64_t barrier_;
  Summary summaries_[kMaxClusterBlocks];
};

#endif

}  // namespace
