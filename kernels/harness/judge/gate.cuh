// Holds a stream back while the host enqueues a call, so that the device meets the call's launches
// back to back and the host's time between them is not counted.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>

#include "../cuda_check.cuh"
#include "activity.cuh"
#include "scratch.cuh"

namespace warpsmith::judge {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::nanoseconds;

// How long the gate holds before it opens by itself, as it must for a call that waits for the
// device: to load a kernel, to allocate, or by choice. It grows until it outlasts a slow host.
class Patience {
 public:
  Nanoseconds length() const { return misses_ < kMostMisses ? length_ : kUsual; }

  // `host` is how long a call took to return.
  void learn(Nanoseconds host) {
    if (misses_ == kMostMisses || host > kLongest) return;
    misses_ = host < length_ ? 0 : misses_ + 1;
    if (misses_ > 0) length_ = std::min(2 * host, kLongest);
  }

 private:
  static constexpr Nanoseconds kUsual = std::chrono::milliseconds(1);
  // A call that takes longer is compiling, or is so slow that its gaps are better left out.
  static constexpr Nanoseconds kLongest = std::chrono::milliseconds(50);
  // A call that outlasts this many gates in a row, each twice as long, is waiting for them.
  static constexpr int kMostMisses = 3;

  Nanoseconds length_ = kUsual;
  int misses_ = 0;
};

__device__ inline uint64_t global_timer_ns() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

static __global__ void gate_kernel(const volatile uint32_t* open, uint64_t patience_ns) {
  const uint64_t start = global_timer_ns();
  while (*open == 0 && global_timer_ns() - start < patience_ns) {
  }
}

class Gate {
 public:
  void close(cudaStream_t stream, Nanoseconds patience) const {
    set(0);
    gate_kernel<<<1, 1, 0, stream>>>(open_.data(), patience.count());
    cuda_check(cudaGetLastError(), "holding the stream back");
  }

  void open() const { set(1); }

  // Any kernel can look like this, so it is no proof by itself.
  static bool resembles(const Activity& activity) {
    return activity.single_thread && activity.name.find("gate_kernel") != std::string::npos;
  }

 private:
  void set(uint32_t open) const {
    *static_cast<volatile uint32_t*>(open_.data()) = open;
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  PinnedBuffer<uint32_t> open_{1};
};

}  // namespace warpsmith::judge
