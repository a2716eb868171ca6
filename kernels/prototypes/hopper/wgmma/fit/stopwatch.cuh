// Checks and times many calls in one go. The judge would take a hundred times as long for each.
#pragma once

#include <cuda_bf16.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "../../../../harness/device_buffer.cuh"
#include "../../../../harness/fill.cuh"
#include "../../../../harness/judge/activity.cuh"
#include "../../../../harness/stream.cuh"
#include "../check.cuh"
#include "../plan.cuh"

namespace hopper_wgmma::fit {

// The largest matrix, in elements: a vocabulary head of 152,064 by 7,168.
constexpr size_t kMostElements = size_t{1100} << 20;

// Reads the next MxNxK from standard input, if there is one.
inline bool read_shape(Shape& shape) {
  if (std::scanf("%dx%dx%d", &shape.m, &shape.n, &shape.k) != 3) return false;
  const size_t m = shape.m, n = shape.n, k = shape.k;
  if (std::min({shape.m, shape.n, shape.k}) < 1 ||
      std::max({m * k, n * k, m * n}) > kMostElements) {
    fail("a shape is empty or too large");
  }
  return true;
}

// The line that opens a shape's record: see records.h.
inline void print_shape(const Shape& shape) {
  std::printf("shape %d %d %d %d %d\n", shape.m, shape.n, shape.k, shape.element_bytes,
              shape.b_along_k);
}

struct Timed {
  std::function<void()> call;
  std::vector<double> samples_us = {};
  bool differs = false;

  double median_us() const {
    std::vector<double> sorted = samples_us;
    std::sort(sorted.begin(), sorted.end());
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }
};

// Between two calls of a kernel a model runs many others, so its code is as cold as its data. This
// is more code than an SM's instruction caches hold. Its sum is never negative.
__global__ void evict_code(uint4* never_written) {
  float sums[8] = {};
#pragma unroll
  for (int i = 0; i < 10240; ++i)
    asm volatile("fma.rn.f32 %0, %0, %0, %1;" : "+f"(sums[i % 8]) : "f"(float(threadIdx.x)));
  for (const float sum : sums) {
    if (sum < 0) never_written->x = 1;
  }
}

// The buffer is all zeros, so this never stores; the compiler cannot know, and keeps the loads.
__global__ void evict_data(uint4* zeros, size_t count) {
  unsigned seen = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const uint4 words = zeros[i];
    seen |= words.x | words.y | words.z | words.w;
  }
  if (seen != 0) zeros->x = seen;
}

// Leaves NaN behind, so that the next call has to write every element again.
__global__ void compare_kernel(__nv_bfloat16* output, const __nv_bfloat16* expected, size_t count,
                               float tolerance, int* differs) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const float got = output[i], wanted = expected[i];
    if (!(fabsf(got - wanted) <= tolerance + fabsf(wanted) / 128)) *differs = 1;
    output[i] = NAN;
  }
}

class Stopwatch {
 public:
  explicit Stopwatch(const char* cupti) {
    if (!Recorder::start(cupti)) fail(std::string("cannot record with ") + cupti);
    check(cudaMemset(zeros_.data(), 0, zeros_.bytes()), "clear the flush buffer");
  }

  cudaStream_t stream() const { return stream_; }
  __nv_bfloat16* output() const { return output_.data(); }

  // Checks and times a shape's trials, each a kind of Timed.
  template <typename Trial>
  void race(std::vector<Trial>& trials, const Shape& shape) {
    std::vector<Timed*> field;
    for (Trial& trial : trials) field.push_back(&trial);
    compare(field, size_t(shape.m) * shape.n, shape.k);
    time(field, 2);
    // The choice is decided among the fastest, so those are timed more closely.
    std::sort(field.begin() + 1, field.end(),
              [](auto x, auto y) { return x->median_us() < y->median_us(); });
    field.resize(std::min(field.size(), std::max<size_t>((field.size() + 2) / 3, 4)));
    time(field, 3);
  }

  // Marks each call whose `count` outputs, sums of k normal products, are not the first call's.
  void compare(const std::vector<Timed*>& field, size_t count, int k) {
    std::vector<int> differs(field.size());
    const warpsmith::DeviceBuffer<int> flags(field.size());
    const size_t bytes = count * sizeof(__nv_bfloat16);
    check(cudaMemsetAsync(flags.data(), 0, flags.bytes(), stream_), "clear the flags");
    check(cudaMemsetAsync(output(), 0xff, bytes, stream_), "fill the output with NaN");
    for (size_t i = 0; i < field.size(); ++i) {
      field[i]->call();
      if (i == 0)
        check(cudaMemcpyAsync(expected_.data(), output(), bytes, cudaMemcpyDefault, stream_),
              "keep the first output");
      compare_kernel<<<1024, 256, 0, stream_>>>(output(), expected_.data(), count,
                                                0.004f * std::sqrt(k), flags.data() + i);
    }
    check(cudaMemcpy(differs.data(), flags.data(), flags.bytes(), cudaMemcpyDefault),
          "run the plans");
    for (size_t i = 0; i < field.size(); ++i) field[i]->differs = differs[i];
  }

  // Adds `rounds` samples to each. A sample spans all that ran from one eviction to the next.
  void time(const std::vector<Timed*>& field, int rounds) {
    Recorder::take();
    for (size_t i = 0; i < rounds * field.size(); ++i) {
      evict_code<<<256, 32, 0, stream_>>>(zeros_.data());
      evict_data<<<2048, 256, 0, stream_>>>(zeros_.data(), zeros_.count());
      field[i % field.size()]->call();
    }
    check(cudaDeviceSynchronize(), "time the plans");
    auto [work, lost_records] = Recorder::take();
    if (lost_records) fail("CUPTI lost records");
    std::sort(work.begin(), work.end(),
              [](const auto& x, const auto& y) { return x.start_ns < y.start_ns; });
    const auto evicts = [](const auto& activity) {
      return activity.name.find("evict_") != std::string::npos;
    };
    size_t call = 0;
    for (auto at = work.begin(); (at = std::find_if_not(at, work.end(), evicts)) != work.end();) {
      const uint64_t start = at->start_ns;
      uint64_t end = 0;
      for (; at != work.end() && !evicts(*at); ++at) end = std::max(end, at->end_ns);
      field[call++ % field.size()]->samples_us.push_back(1e-3 * (end - start));
    }
    if (call != rounds * field.size()) fail("CUPTI's records do not match the calls");
  }

 private:
  using Recorder = warpsmith::judge::Recorder;

  warpsmith::Stream stream_;
  warpsmith::DeviceBuffer<uint4> zeros_{(size_t{128} << 20) /
                                        sizeof(uint4)};  // Twice any Hopper's L2.
  warpsmith::DeviceBuffer<__nv_bfloat16> output_{kMostElements}, expected_{kMostElements};
};

}  // namespace hopper_wgmma::fit
