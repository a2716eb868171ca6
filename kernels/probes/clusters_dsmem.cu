// Distributed shared memory against exchange through global memory. Needs sm_90.
//
// Times loads from another block's shared memory, and the cluster barrier. Then pairs of blocks
// swap a message again and again. The baseline goes through global memory (in effect L2) with a
// cluster barrier. The others are shared memory with the same barrier, st.async with an mbarrier,
// which avoids that barrier's device-wide fence, and global memory with a grid barrier and no
// cluster. Explained in knowledge/wiki/skills/skill-clusters-dsmem.md.

#include <cooperative_groups.h>

#include "../harness/probe.cuh"
#include "common/cluster_launch.cuh"
#include "common/formula.cuh"
#include "common/mbarrier.cuh"

using namespace warpsmith;
namespace cg = cooperative_groups;

namespace {

// Odd, so that a message ends in the other block.
constexpr unsigned kRounds = 501;
// The large message: 512 threads with four 16-byte vectors each, 32 KiB.
constexpr int kThreads = 512, kItems = 4;
constexpr unsigned kMessage = kThreads * kItems;

// `launcher` gives a block 115 KiB on Hopper. Two messages need 64.
extern __shared__ uint4 shared[];

// The one thread of block 0 follows a ring of pointers in block 1: kRounds laps and one hop.
__global__ void chase(long long* cycles, uint32_t* checksum) {
  constexpr unsigned kLinks = 64;
  const cg::cluster_group cluster = cg::this_cluster();
  void** links = cluster.map_shared_rank(reinterpret_cast<void**>(shared), 1);
  cluster.sync();  // block 1 has started
  if (blockIdx.x == 0) {
    for (unsigned i = 0; i < kLinks; ++i) links[i] = links + (i + 1) % kLinks;
  }
  cluster.sync();
  if (blockIdx.x == 0) {
    void** link = links;
    const long long start = clock64();
#pragma unroll 16
    for (unsigned i = 0; i < kRounds * kLinks + 1; ++i) link = static_cast<void**>(*link);
    *cycles = (clock64() - start) / kLinks;
    *checksum = link - links;
  }
  cluster.sync();  // block 1 must outlive the loads
}

// Each block reads its partner's message kRounds times. `mask` is kMessage - 1, given at run time
// so that the compiler cannot see that addresses repeat.
__global__ void __launch_bounds__(kThreads)
    read_partner(const uint4* x, unsigned mask, uint32_t* checksum) {
  const cg::cluster_group cluster = cg::this_cluster();
  for (unsigned i = threadIdx.x; i < kMessage; i += kThreads) {
    shared[i] = x[blockIdx.x * kMessage + i];
  }
  const uint4* theirs = cluster.map_shared_rank(&shared[0], cluster.block_rank() ^ 1);
  cluster.sync();
  uint32_t sum = 0;
#pragma unroll 4
  for (unsigned k = 0; k < kRounds * kItems; ++k) {
    sum += sum_words(theirs[(threadIdx.x + k * kThreads) & mask]);
  }
  cluster.sync();
  add_to_checksum(checksum, sum);
}

// Each barrier publishes one store. The last of them is read from another block.
__global__ void barriers(long long* cycles, uint32_t* checksum) {
  const cg::cluster_group cluster = cg::this_cluster();
  uint32_t* latest = &shared[0].x;
  cluster.sync();
  const long long start = clock64();
  for (unsigned round = 1; round <= kRounds; ++round) {
    if (threadIdx.x == blockDim.x - 1) *latest = round;
    cluster.sync();
  }
  if (thread_in_grid() == 0) {
    *cycles = clock64() - start;
    *checksum = *cluster.map_shared_rank(latest, cluster.num_blocks() - 1);
  }
  cluster.sync();
}

__device__ uint4 plus_one(uint4 v) {
  return make_uint4(v.x + 1, v.y + 1, v.z + 1, v.w + 1);
}

enum class Route { kShared, kGlobal, kGlobalNoCluster };

// In each round a block posts its message, takes its partner's and adds 1 to every word, so a stale
// read shows in the result. Two mailboxes alternate, which saves a second barrier in each round.
template <Route kRoute, int kCount>
__global__ void __launch_bounds__(kThreads) swap_messages(const uint4* x, uint4* mail, uint4* y) {
  uint4* mine = mail + blockIdx.x * 2 * kMessage;
  const uint4* theirs = mail + (blockIdx.x ^ 1) * 2 * kMessage;
  if (kRoute == Route::kShared) {
    mine = shared;
    theirs = cg::this_cluster().map_shared_rank(mine, cg::this_cluster().block_rank() ^ 1);
  }
  const unsigned first = blockIdx.x * blockDim.x * kCount + threadIdx.x;
  uint4 items[kCount];
  for (int k = 0; k < kCount; ++k) items[k] = x[first + k * blockDim.x];
#pragma unroll 1
  for (unsigned round = 0; round < kRounds; ++round) {
    const unsigned slot = round % 2 * kMessage + threadIdx.x;
    for (int k = 0; k < kCount; ++k) mine[slot + k * kThreads] = items[k];
    kRoute == Route::kGlobalNoCluster ? cg::this_grid().sync() : cg::this_cluster().sync();
    for (int k = 0; k < kCount; ++k) items[k] = plus_one(theirs[slot + k * kThreads]);
  }
  if (kRoute == Route::kShared) cg::this_cluster().sync();
  for (int k = 0; k < kCount; ++k) y[first + k * blockDim.x] = items[k];
}

// The same swap, pushed: each store counts its bytes on an mbarrier of the receiver. A mailbox is
// free two rounds later, because the message between was computed from what it held.
template <int kCount>
__global__ void __launch_bounds__(kThreads) push_messages(const uint4* x, uint4*, uint4* y) {
  constexpr long long kPatienceCycles = 2'000'000'000;  // about a second
  __shared__ Mbarrier arrived[2];
  const cg::cluster_group cluster = cg::this_cluster();
  uint4* theirs = cluster.map_shared_rank(&shared[0], cluster.block_rank() ^ 1);
  Mbarrier* their_arrived = cluster.map_shared_rank(&arrived[0], cluster.block_rank() ^ 1);
  const unsigned first = blockIdx.x * blockDim.x * kCount + threadIdx.x;
  uint4 items[kCount];
  for (int k = 0; k < kCount; ++k) items[k] = x[first + k * blockDim.x];
  if (threadIdx.x < 2) arrived[threadIdx.x].init();
  cluster.sync();
  const long long start = clock64();
#pragma unroll 1
  for (unsigned round = 0; round < kRounds; ++round) {
    const unsigned box = round % 2, slot = box * kMessage + threadIdx.x;
    if (threadIdx.x == 0) arrived[box].arrive_expecting(blockDim.x * kCount * sizeof(uint4));
    for (int k = 0; k < kCount; ++k) {
      their_arrived[box].store_async(&theirs[slot + k * kThreads], items[k]);
    }
    while (!arrived[box].has_ended<true>(round / 2 % 2)) {
      if (clock64() - start > kPatienceCycles) __trap();
    }
    for (int k = 0; k < kCount; ++k) items[k] = plus_one(shared[slot + k * kThreads]);
  }
  cluster.sync();
  for (int k = 0; k < kCount; ++k) y[first + k * blockDim.x] = items[k];
}

struct SwappedWord {
  size_t message_words;  // a power of two
  __device__ uint32_t operator()(size_t i) const {
    return RandomWord{}(i ^ message_words) + kRounds;
  }
};

void measure_cycles(Probe& probe, const Checker& checker) {
  const DeviceBuffer<long long> cycles(1);
  const auto report = [&](const std::string& key, const std::string& label,
                          const Probe::Launch& launch, uint32_t expected) {
    std::vector<double> samples;
    for (int run = 0; run < 5; ++run) {
      checker.expect_sum(key, launch, expected);
      samples.push_back(probe.read(cycles)[0]);
    }
    probe.report(key, label, median(samples) / kRounds);
  };
  report("remote_load_cycles", "Dependent load from the other block of a cluster of 2",
         launcher(probe, chase, 2, 1, 2, cycles.data(), checker.slots()), 1);
  for (const unsigned size : {2, 8}) {
    report("cluster" + std::to_string(size) + "_barrier_cycles",
           "A store and cluster.sync, " + std::to_string(size) + " blocks of 256 threads",
           launcher(probe, barriers, size, 256, size, cycles.data(), checker.slots()), kRounds);
  }
}

template <int kCount>
void measure_swaps(Probe& probe, const Checker& checker, const uint4* x, unsigned blocks,
                   unsigned threads, const std::string& key, const std::string& size) {
  const size_t message_words = threads * kCount * 4;
  const DeviceBuffer<uint4> mail(blocks * 2 * kMessage);
  const DeviceBuffer<uint32_t> y(blocks * message_words);
  const auto checked = [&](auto kernel, unsigned cluster_size, const std::string& route) {
    const Probe::Launch launch = launcher(probe, kernel, blocks, threads, cluster_size, x,
                                          mail.data(), reinterpret_cast<uint4*>(y.data()));
    probe.clear(mail);
    checker.expect_output("the swap through " + route, launch, y, SwappedWord{message_words});
    return launch;
  };
  const auto us = probe.warm_us({
      checked(swap_messages<Route::kGlobal, kCount>, 2, "global memory"),
      checked(swap_messages<Route::kShared, kCount>, 2, "shared memory"),
      checked(push_messages<kCount>, 2, "st.async"),
      checked(swap_messages<Route::kGlobalNoCluster, kCount>, kCooperative, "a grid barrier"),
  });
  probe.report(key + "_global_ns",
               "Swap of " + size + " in all SM pairs, global memory and cluster.sync",
               1e3 * us[0] / kRounds);
  const std::string speed = "Speed of a " + size + " swap, ";
  probe.report(key + "_shared_x", speed + "shared over global memory, both with cluster.sync",
               us[0] / us[1]);
  probe.report(key + "_st_async_x", speed + "st.async over global memory with cluster.sync",
               us[0] / us[2]);
  probe.report(key + "_cluster_x", speed + "cluster.sync over grid.sync, both in global memory",
               us[3] / us[0]);
}

void measure(Probe& probe) {
  const Checker checker(probe);
  const unsigned blocks = probe.sms() / 2 * 2;
  const DeviceBuffer<uint32_t> words(blocks * kMessage * 4);
  fill_formula(probe, words, RandomWord{});
  const auto* x = reinterpret_cast<const uint4*>(words.data());
  measure_cycles(probe, checker);

  const Probe::Launch read =
      launcher(probe, read_partner, blocks, kThreads, 2, x, kMessage - 1, checker.slots());
  checker.expect_sum("the remote read", read, kRounds * checker.sum(words.count(), RandomWord{}));
  probe.report("remote_read_gbps", "All SMs in pairs, rereading each other's shared memory",
               gbps(double(kRounds) * words.bytes(), probe.warm_us({read})[0]));

  measure_swaps<1>(probe, checker, x, blocks, 32, "small_swap", "512 B");
  measure_swaps<kItems>(probe, checker, x, blocks, kThreads, "large_swap", "32 KiB");
}

}  // namespace

int main() {
  return Probe::run(measure);
}
