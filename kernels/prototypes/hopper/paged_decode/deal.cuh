// Deals the pages of all sequences evenly to teams of warps, however unequal the lengths are.
//
// The sequences are laid end to end, a page to a step, and team t takes the steps from t * share.
// The lengths are on the device, so every warp works the deal out for itself: nothing is planned on
// the host, and a CUDA graph stays right when the lengths change.
#pragma once

#include <cstdint>

#include "../../common/matrix.cuh"

// The fewest steps that a team takes. A smaller share would cost more to merge than it saves.
#ifndef MIN_SHARE
#define MIN_SHARE 2
#endif

namespace {

constexpr int kPageSize = 16;
constexpr unsigned kAllLanes = ~0u;

// An empty sequence has one step too, in which its zeros are written.
__device__ inline int steps_of(int length) {
  return max((length + kPageSize - 1) / kPageSize, 1);
}

__host__ __device__ inline int share_of(int steps, int teams) {
  const int share = unsigned(steps + teams - 1) / teams;
  return share < MIN_SHARE ? MIN_SHARE : share;
}

// The steps from `first` up to `end` are one sequence's.
struct Span {
  int sequence, first, end;
};

// Every member must be called by all lanes of a warp.
class Deal {
 public:
  __device__ Deal(const int32_t* lengths, int batch, int teams) : lengths_(lengths), batch_(batch) {
    constexpr int kLoads = 4;  // in flight at once, since nothing else can start without them
    int mine = 0;
#pragma unroll 1
    for (int first = threadIdx.x % kWarpSize; first < batch; first += kLoads * kWarpSize) {
      int loaded[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) loaded[i] = lengths[min(first + i * kWarpSize, batch - 1)];
#pragma unroll
      for (int i = 0; i < kLoads; ++i)
        mine += (first + i * kWarpSize < batch) * steps_of(loaded[i]);
    }
    steps = __reduce_add_sync(kAllLanes, mine);
    share = share_of(steps, teams);
  }

  __device__ int first_team(const Span& span) const { return span.first / share; }
  __device__ int last_team(const Span& span) const { return (span.end - 1) / share; }

  // The sequence that a step belongs to.
  __device__ Span containing(int step) const {
    return find(0, [&](const Span& span) { return step < span.end; });
  }

  // Number `index` of the sequences that several teams share. Past the last, `sequence` is -1.
  __device__ Span cut_sequence(int index) const {
    return find(index, [&](const Span& span) { return first_team(span) != last_team(span); });
  }

  int steps, share;

 private:
  // Looks at 32 sequences at a time, and passes over the first `skip` that are wanted.
  template <typename Wanted>
  __device__ Span find(int skip, Wanted wanted) const {
    const int lane = threadIdx.x % kWarpSize;
    int before = 0;
    for (int sequence = lane; sequence - lane < batch_; sequence += kWarpSize) {
      const int own = sequence < batch_ ? steps_of(lengths_[sequence]) : 0;
      int end = own;
#pragma unroll
      for (int distance = 1; distance < kWarpSize; distance *= 2) {
        const int below = __shfl_up_sync(kAllLanes, end, distance);
        if (lane >= distance) end += below;
      }
      const Span span = {sequence, before + end - own, before + end};
      const unsigned found = __ballot_sync(kAllLanes, own > 0 && wanted(span));
      if (skip < __popc(found)) {
        const bool passed_over = __popc(found & kAllLanes >> (kWarpSize - 1 - lane)) <= skip;
        const int holder = __popc(__ballot_sync(kAllLanes, passed_over));
        return {sequence - lane + holder, __shfl_sync(kAllLanes, span.first, holder),
                __shfl_sync(kAllLanes, span.end, holder)};
      }
      skip -= __popc(found);
      before = __shfl_sync(kAllLanes, span.end, kWarpSize - 1);
    }
    return {-1, 0, 0};
  }

  const int32_t* lengths_;
  int batch_;
};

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

}  // namespace
