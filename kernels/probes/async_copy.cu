// Rings of cp.async and TMA bulk copies against plain loads into shared memory.
//
// Blocks pass 1 GiB through shared memory tile by tile and hash it. The rings have four stages of
// 8 KiB. Plain loads get the better of an 8 KiB tile and a 32 KiB one, the rings' whole space. With
// one block an SM, only a ring overlaps loads and arithmetic; with a full SM, other blocks do it.
// The bulk copy needs sm_90, and a build for an older target leaves its figures out.
// Explained in knowledge/wiki/skills/skill-async-copy.md.

#include <cuda_pipeline.h>

#include "../harness/probe.cuh"
#include "common/formula.cuh"
#include "common/full_grid.cuh"
#include "common/mbarrier.cuh"

using namespace warpsmith;

namespace {

constexpr int kThreads = 256;
// Sizes count 16-byte vectors. Four stages stay under the 48 KiB that need no opt-in.
constexpr int kStage = 8 * kKiB / sizeof(uint4);
constexpr int kStages = 4;
constexpr size_t kVectors = kGiB / sizeof(uint4);
// On an H100 this much arithmetic should take about half as long as the loads.
constexpr int kHashRounds = 6;

__device__ uint32_t hash(uint32_t word) {
#pragma unroll
  for (int round = 0; round < kHashRounds; ++round) word = (word ^ (word >> 15)) * 0x9e3779b1u;
  return word;
}

// Reads the tile backwards, so that a thread depends on another warp's copies, as in a real tile.
template <int kTile>
__device__ uint32_t hash_tile(const uint4* tile) {
  uint32_t sum = 0;
#pragma unroll
  for (int k = 0; k < kTile; k += kThreads) {
    const uint4 v = tile[kTile - 1 - k - threadIdx.x];
    sum += hash(v.x) + hash(v.y) + hash(v.z) + hash(v.w);
  }
  return sum;
}

// Where this block's tile of a given turn starts: kVectors or more, once it has had them all.
template <int kTile>
__device__ size_t tile_start(unsigned turn) {
  return size_t{blockIdx.x + turn * gridDim.x} * kTile;
}

// The launch bounds leave the compiler enough registers to request a whole tile at once.
template <int kTile>
__global__ void __launch_bounds__(kThreads, 4)
    plain(const uint4* __restrict__ x, uint32_t* checksum) {
  __shared__ uint4 tile[kTile];
  uint32_t sum = 0;
  for (unsigned turn = 0; tile_start<kTile>(turn) < kVectors; ++turn) {
    const uint4* source = x + tile_start<kTile>(turn) + threadIdx.x;
    uint4 items[kTile / kThreads];
#pragma unroll
    for (int k = 0; k < kTile / kThreads; ++k) items[k] = source[k * kThreads];
#pragma unroll
    for (int k = 0; k < kTile / kThreads; ++k) tile[threadIdx.x + k * kThreads] = items[k];
    __syncthreads();
    sum += hash_tile<kTile>(tile);
    __syncthreads();
  }
  add_to_checksum(checksum, sum);
}

__global__ void __launch_bounds__(kThreads) cp_async_ring(const uint4* x, uint32_t* checksum) {
  __shared__ uint4 ring[kStages][kStage];
  const auto fetch = [&](unsigned turn) {
    if (tile_start<kStage>(turn) < kVectors) {
      const uint4* source = x + tile_start<kStage>(turn) + threadIdx.x;
#pragma unroll
      for (int k = 0; k < kStage; k += kThreads) {
        __pipeline_memcpy_async(&ring[turn % kStages][threadIdx.x + k], source + k, sizeof(uint4));
      }
    }
    __pipeline_commit();  // an empty group too, because the wait counts groups
  };
  for (unsigned turn = 0; turn < kStages - 1; ++turn) fetch(turn);
  uint32_t sum = 0;
  for (unsigned turn = 0; tile_start<kStage>(turn) < kVectors; ++turn) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();  // everyone's part of this tile has come, and the previous stage is free
    fetch(turn + kStages - 1);
    sum += hash_tile<kStage>(ring[turn % kStages]);
  }
  add_to_checksum(checksum, sum);
}

__global__ void __launch_bounds__(kThreads) bulk_ring(const uint4* x, uint32_t* checksum) {
#if __CUDA_ARCH__ >= 900
  constexpr uint32_t kStageBytes = kStage * sizeof(uint4);
  // About a second. The whole kernel takes under a millisecond.
  constexpr long long kPatienceCycles = 2'000'000'000;
  __shared__ alignas(128) uint4 ring[kStages][kStage];
  __shared__ Mbarrier arrived[kStages];
  const auto fetch = [&](unsigned turn) {
    if (threadIdx.x != 0 || tile_start<kStage>(turn) >= kVectors) return;
    Mbarrier& barrier = arrived[turn % kStages];
    barrier.arrive_expecting(kStageBytes);
    barrier.copy_in(ring[turn % kStages], x + tile_start<kStage>(turn), kStageBytes);
  };
  if (threadIdx.x == 0) {
    for (Mbarrier& barrier : arrived) barrier.init();
    hopper_wgmma::ptx::fence_for_tma();
  }
  for (unsigned turn = 0; turn < kStages - 1; ++turn) fetch(turn);
  const long long start = clock64();
  uint32_t sum = 0;
  for (unsigned turn = 0; tile_start<kStage>(turn) < kVectors; ++turn) {
    __syncthreads();  // the previous stage is free; on turn 0, the barriers are ready
    fetch(turn + kStages - 1);
    while (!arrived[turn % kStages].has_ended(turn / kStages % 2)) {
      if (clock64() - start > kPatienceCycles) __trap();
    }
    sum += hash_tile<kStage>(ring[turn % kStages]);
  }
  add_to_checksum(checksum, sum);
#endif
}

struct HashedWord {
  __device__ uint32_t operator()(size_t i) const { return hash(RandomWord{}(i)); }
};

bool built_with_bulk_copy() {
  cudaFuncAttributes attributes;
  cuda_check(cudaFuncGetAttributes(&attributes, bulk_ring), "asking for a kernel's target");
  return attributes.ptxVersion >= 90;
}

void measure(Probe& probe) {
  const Checker checker(probe);
  const DeviceBuffer<uint32_t> words(kGiB / sizeof(uint32_t));
  fill_formula(probe, words, RandomWord{});
  const uint32_t expected = checker.sum(words.count(), HashedWord{});
  const auto* x = reinterpret_cast<const uint4*>(words.data());

  std::vector<void (*)(const uint4*, uint32_t*)> kernels = {plain<kStage>, plain<kStages * kStage>,
                                                            cp_async_ring};
  const bool has_bulk = built_with_bulk_copy();
  if (has_bulk) kernels.push_back(bulk_ring);

  for (const bool full : {false, true}) {
    const std::string key = full ? "full" : "one_block";
    const std::string where = full ? "full SMs" : "one block an SM";
    std::vector<Probe::Launch> launches;
    for (const auto kernel : kernels) {
      const int blocks = full ? full_grid(probe, kernel, kThreads) : probe.sms();
      launches.push_back([&, kernel, blocks] {
        kernel<<<blocks, kThreads, 0, probe.stream()>>>(x, checker.slots());
      });
      checker.expect_sum("kernel " + std::to_string(launches.size()) + " with " + where,
                         launches.back(), expected);
    }
    const auto us = probe.cold_us(launches);
    const auto report_rate = [&](const std::string& name, const std::string& how, double time) {
      probe.report(key + name + "_gbps", "Hash of 1 GiB, " + where + ", " + how, gbps(kGiB, time));
    };
    const auto report_ring = [&](const std::string& name, const std::string& how, double time) {
      report_rate(name, how, time);
      probe.report(key + name + "_x",
                   "Speed with " + where + ", " + how + " over the better plain tile",
                   std::min(us[0], us[1]) / time);
    };
    report_rate("_plain8", "plain loads, 8 KiB tile", us[0]);
    report_rate("_plain32", "plain loads, 32 KiB tile", us[1]);
    report_ring("_cp_async", "cp.async ring of 4 x 8 KiB", us[2]);
    if (has_bulk) report_ring("_bulk", "bulk-copy ring of 4 x 8 KiB", us[3]);
  }
}

}  // namespace

int main() {
  return Probe::run(measure);
}
