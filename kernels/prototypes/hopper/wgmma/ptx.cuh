// The PTX for clusters, mbarriers, TMA and stmatrix. A uint32_t address is one in shared memory.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <cstring>

namespace hopper_wgmma::ptx {

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// True in one lane of a converged warp, the same lane every time. Unlike a test of the lane number,
// it tells the compiler that a single thread runs, so TMA's operands can stay in uniform registers.
__device__ __forceinline__ bool elect_one() {
  uint32_t elected;
  asm volatile(
      "{ .reg .pred p;\n"
      "  elect.sync _|p, 0xffffffff;\n"
      "  selp.u32 %0, 1, 0, p; }"
      : "=r"(elected));
  return elected != 0;
}

// Every thread of a warpgroup must make the same call. Growing waits for another to shrink.
template <int Registers>
__device__ __forceinline__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
__device__ __forceinline__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

// ---- The block's shared memory ----

// One load of a value of one, two or four words, such as a float2 or an int4. The words move as
// floats: an accumulator that passes through an integer makes ptxas serialize its multiplies.
template <typename T>
__device__ __forceinline__ T load_shared(uint32_t address) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8 || sizeof(T) == 16);
  float w[4];
  if constexpr (sizeof(T) == 4) {
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(w[0]) : "r"(address) : "memory");
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
                 : "=f"(w[0]), "=f"(w[1])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(w[0]), "=f"(w[1]), "=f"(w[2]), "=f"(w[3])
                 : "r"(address)
                 : "memory");
  }
  T value;
  memcpy(&value, w, sizeof value);
  return value;
}

// One store of two or four words.
template <typename T>
__device__ __forceinline__ void store_shared(uint32_t address, T value) {
  static_assert(sizeof(T) == 8 || sizeof(T) == 16);
  float w[4];
  memcpy(w, &value, sizeof value);
  if constexpr (sizeof(T) == 8) {
    asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(w[0]), "f"(w[1])
                 : "memory");
  } else {
    asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(address), "f"(w[0]), "f"(w[1]),
                 "f"(w[2]), "f"(w[3])
                 : "memory");
  }
}

// ---- Barriers among threads, and the cluster's shared memory ----

// Waits until `threads` threads have synchronized on, or arrived at, the block's barrier `id`.
__device__ __forceinline__ void named_sync(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ __forceinline__ void named_arrive(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

// Every thread of the cluster calls it, and then sees what the others wrote before.
__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive.release;\nbarrier.cluster.wait.acquire;" ::: "memory");
}

// The same meeting without publishing any write, so it need not wait for stores to land.
__device__ __forceinline__ void cluster_meet() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// The two halves of a meeting, for a thread that has other work to do in between.
__device__ __forceinline__ void cluster_arrive() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ __forceinline__ void cluster_wait() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

// Writes at the same offset in the cluster's block number `rank`, and credits that block's mbarrier
// with the 16 bytes, as TMA would. The writer does not wait.
__device__ __forceinline__ void send_to_block(uint32_t address, float4 value, uint32_t barrier,
                                              uint32_t rank) {
  asm volatile(
      "{ .reg .b32 to, credit;\n"
      "  mapa.shared::cluster.u32 to, %0, %2;\n"
      "  mapa.shared::cluster.u32 credit, %1, %2;\n"
      "  st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
      " [to], {%3, %4, %5, %6}, [credit]; }" ::"r"(address),
      "r"(barrier), "r"(rank), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
      : "memory");
}

// Writes at the same offset in the cluster's block number `rank`, for cluster_sync to publish.
__device__ __forceinline__ void store_in_block(uint32_t address, float4 value, uint32_t rank) {
  asm volatile(
      "{ .reg .b32 mapped;\n"
      "  mapa.shared::cluster.u32 mapped, %0, %1;\n"
      "  st.shared::cluster.v4.f32 [mapped], {%2, %3, %4, %5}; }" ::"r"(address),
      "r"(rank), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
      : "memory");
}

// Reads at the same offset in the cluster's block number `rank`.
__device__ __forceinline__ float4 load_from_block(uint32_t address, uint32_t rank) {
  float4 value;
  asm volatile(
      "{ .reg .b32 mapped;\n"
      "  mapa.shared::cluster.u32 mapped, %4, %5;\n"
      "  ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [mapped]; }"
      : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w)
      : "r"(address), "r"(rank)
      : "memory");
  return value;
}

// ---- Order among blocks and kernels ----

// A thread whose load_acquire sees this value also sees every write that came before it.
__device__ __forceinline__ void store_release(uint64_t* word, uint64_t value) {
  asm volatile("st.release.gpu.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
}

__device__ __forceinline__ uint64_t load_acquire(const uint64_t* word) {
  uint64_t value;
  asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  return value;
}

// Lets the next kernel in the stream start its blocks, if it was launched to allow that.
__device__ __forceinline__ void release_next_kernel() {
  asm volatile("griddepcontrol.launch_dependents;");
}

// Waits until the kernel before this one has ended and its writes are visible.
__device__ __forceinline__ void wait_for_earlier_kernel() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

// ---- mbarriers ----

__device__ __forceinline__ void barrier_init(uint32_t barrier, uint32_t arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Makes new barriers visible to TMA and, after a meeting, to the rest of the cluster.
__device__ __forceinline__ void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ __forceinline__ void barrier_arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives, and keeps the phase open until TMA has also delivered `bytes`.
__device__ __forceinline__ void barrier_arrive_expecting(uint32_t barrier, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Arrives at the barrier that has the same offset in the cluster's block number `rank`.
__device__ __forceinline__ void barrier_arrive_in_block(uint32_t barrier, uint32_t rank) {
  asm volatile(
      "{ .reg .b32 mapped;\n"
      "  mapa.shared::cluster.u32 mapped, %0, %1;\n"
      "  mbarrier.arrive.shared::cluster.b64 _, [mapped]; }" ::"r"(barrier),
      "r"(rank)
      : "memory");
}

// A whole warp gives a stage back, in a cluster of one block or two. Here every lane arrives, and
// in the other block one does. One lane would do here too, but racecheck counts an arrival only for
// that lane's own reads, even after __syncwarp, and reports the others' as racing with the next
// ordinary store to the stage. The 31 further arrivals take no time that can be measured.
template <int Blocks>
__device__ __forceinline__ void release_stage(uint32_t barrier, int lane) {
  static_assert(Blocks == 1 || Blocks == 2);
  barrier_arrive(barrier);
  if (Blocks == 2 && lane == 0) barrier_arrive_in_block(barrier, ~blockIdx.x & 1);
}

// The arrivals that each block's barrier gets, for each warp of a block that calls release_stage.
template <int Blocks>
constexpr int kReleaseArrivals = 32 + (Blocks - 1);

// Waits for the end of the phase with this parity. On a new barrier, parity 1 passes at once.
__device__ __forceinline__ void barrier_wait(uint32_t barrier, uint32_t parity) {
  uint32_t ended;
  do {
    asm volatile(
        "{ .reg .pred p;\n"
        "  mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
        "  selp.u32 %0, 1, 0, p; }"
        : "=r"(ended)
        : "r"(barrier), "r"(parity)
        : "memory");
  } while (!ended);
}

// ---- TMA. A box is named by its first element; PTX lists the column before the row. ----

__device__ __forceinline__ void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Elements outside the matrix arrive as zeros, and the barrier is credited with the whole box.
__device__ __forceinline__ void tma_load(uint32_t box, const CUtensorMap& map, int row, int col,
                                         uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(box),
      "l"(&map), "r"(col), "r"(row), "r"(barrier)
      : "memory");
}

// Reads the box once; each block in the mask gets the data and the credit, at the same offsets.
__device__ __forceinline__ void tma_load_multicast(uint32_t box, const CUtensorMap& map, int row,
                                                   int col, uint32_t barrier, uint16_t blocks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(box),
      "l"(&map), "r"(col), "r"(row), "r"(barrier), "h"(blocks)
      : "memory");
}

// What L2 should do with the lines that a load brings. Those read only once are best evicted first.
// The other value is that of a load with no policy. createpolicy's evict_normal is not the same:
// with it, blocks that read the same lines take up to twice as long.
__device__ __forceinline__ uint64_t cache_policy(bool read_once) {
  constexpr uint64_t kDefault = uint64_t{1} << 60;
  uint64_t evict_first;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(evict_first));
  return read_once ? evict_first : kDefault;
}

// A load under a cache policy, for the blocks in the mask, or with a mask of 0 for this one alone.
__device__ __forceinline__ void tma_load_with_policy(uint32_t box, const CUtensorMap& map, int row,
                                                     int col, uint32_t barrier, uint16_t blocks,
                                                     uint64_t policy) {
  if (blocks == 0) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(box),
        "l"(&map), "r"(col), "r"(row), "r"(barrier), "l"(policy)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(box),
        "l"(&map), "r"(col), "r"(row), "r"(barrier), "h"(blocks), "l"(policy)
        : "memory");
  }
}

// As tma_load, from a map with one dimension.
__device__ __forceinline__ void tma_load_1d(uint32_t box, const CUtensorMap& map, int first,
                                            uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2}], [%3];" ::"r"(box),
      "l"(&map), "r"(first), "r"(barrier)
      : "memory");
}

// As tma_load, from matrix number `plane` of a stack, under a cache policy.
__device__ __forceinline__ void tma_load_3d(uint32_t box, const CUtensorMap& map, int plane,
                                            int row, int col, uint32_t barrier, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(box),
      "l"(&map), "r"(col), "r"(row), "r"(plane), "r"(barrier), "l"(policy)
      : "memory");
}

// Starts a store, as a bulk group of its own. Elements outside the matrix are dropped.
__device__ __forceinline__ void tma_store(const CUtensorMap& map, int row, int col, uint32_t box) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(col), "r"(row), "r"(box)
      : "memory");
}

// As tma_store, into matrix number `plane` of a stack.
__device__ __forceinline__ void tma_store_3d(const CUtensorMap& map, int plane, int row, int col,
                                             uint32_t box) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(col), "r"(row), "r"(plane), "r"(box)
      : "memory");
}

// Waits until all but this thread's latest `Pending` stores have read their shared memory.
template <int Pending>
__device__ __forceinline__ void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// Makes this thread's ordinary writes to shared memory visible to TMA. A barrier alone does not.
__device__ __forceinline__ void fence_for_tma() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// ---- stmatrix ----

// Stores four 8x8 matrices of 16-bit values, one from each register. Lane 8i + r passes the
// address of row r of matrix i.
__device__ __forceinline__ void store_matrices(uint32_t row_address, uint32_t m0, uint32_t m1,
                                               uint32_t m2, uint32_t m3) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address),
      "r"(m0), "r"(m1), "r"(m2), "r"(m3)
      : "memory");
}

// The same, but each matrix is transposed on the way: the addressed row gets a column.
__device__ __forceinline__ void store_matrices_transposed(uint32_t row_address, uint32_t m0,
                                                          uint32_t m1, uint32_t m2, uint32_t m3) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address),
      "r"(m0), "r"(m1), "r"(m2), "r"(m3)
      : "memory");
}

// Transposes an 8x8 matrix of 16-bit values, of which lane 4r + i holds pair i of row r.
__device__ __forceinline__ uint32_t transpose_matrix(uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

}  // namespace hopper_wgmma::ptx
