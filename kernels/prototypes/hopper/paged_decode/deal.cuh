// Deals the pages of all sequences evenly to warps, however unequal the lengths are.
//
// The sequences are laid end to end, a page to a step, and cut into shares of equal length.
// The lengths are on the device, so every warp works the deal out for itself: nothing is planned on
// the host, and a CUDA graph stays right when the lengths change.
#pragma once

#include <cstdint>

#include "../../common/matrix.cuh"

namespace {

constexpr int kPageSize = 16;
constexpr unsigned kAllLanes = ~0u;

// An empty sequence has one step too, in which its zeros are written.
__device__ inline int steps_of(int length) {
  return unsigned(max(length, 1) + kPageSize - 1) / kPageSize;
}

// A place in the row of steps.
struct Cursor {
  int sequence, page, length;

  __device__ int tokens() const { return min(length - page * kPageSize, kPageSize); }
  __device__ bool ends_sequence() const { return (page + 1) * kPageSize >= length; }

  // There must be a next step.
  __device__ void advance(const int32_t* lengths) {
    if (ends_sequence()) {
      *this = {sequence + 1, 0, lengths[sequence + 1]};
    } else {
      ++page;
    }
  }
};

// The steps from `first` up to `end` are one sequence's.
struct Span {
  int sequence, first, end;
};

// `at` is the place of step number `step`.
__device__ inline Span span_of(const Cursor& at, int step) {
  return {at.sequence, step - at.page, step - at.page + steps_of(at.length)};
}

// Counts the steps and finds one by its number. For a whole warp, with a sequence in each lane.
class StepFinder {
 public:
  // Only asks for the first lengths, so that other work can be done while they come.
  __device__ StepFinder(const int32_t* lengths, int batch)
      : lengths_(lengths), batch_(batch), first_length_(length_from(0)) {}

  __device__ int count() const {
    int steps = __reduce_add_sync(kAllLanes, steps_from(0, first_length_));
#pragma unroll 1
    for (int first = kWarpSize; first < batch_; first += kStride) steps += stride_steps(first);
    return steps;
  }

  // The step must exist.
  __device__ Cursor find(int step) const {
    int first = 0, length = first_length_;
#pragma unroll 1
    for (; first + kStride < batch_; first += kStride) {
      const int steps = stride_steps(first);
      if (step < steps) break;
      step -= steps;
    }
#pragma unroll 1
    for (;; first += kWarpSize) {
      if (first > 0) length = length_from(first);
      const int steps = __reduce_add_sync(kAllLanes, steps_of(length));
      if (step < steps) break;
      step -= steps;
    }
    int end = steps_of(length);
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const int below = __shfl_up_sync(kAllLanes, end, distance);
      if (threadIdx.x % kWarpSize >= distance) end += below;
    }
    const int passed = __popc(__ballot_sync(kAllLanes, end <= step));
    return {first + passed, __shfl_sync(kAllLanes, step - end + steps_of(length), passed),
            __shfl_sync(kAllLanes, length, passed)};
  }

 private:
  // A large batch is crossed in strides, whose loads are in flight together.
  static constexpr int kStrideLoads = 8;
  static constexpr int kStride = kStrideLoads * kWarpSize;

  __device__ int length_from(int first) const {
    return lengths_[min(first + int(threadIdx.x % kWarpSize), batch_ - 1)];
  }
  __device__ int steps_from(int first, int length) const {
    return (first + int(threadIdx.x % kWarpSize) < batch_) * steps_of(length);
  }
  __device__ int stride_steps(int first) const {
    int steps = 0;
#pragma unroll
    for (int i = 0; i < kStride; i += kWarpSize)
      steps += steps_from(first + i, length_from(first + i));
    return __reduce_add_sync(kAllLanes, steps);
  }

  const int32_t* lengths_;
  int batch_, first_length_;
};

}  // namespace
