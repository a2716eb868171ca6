// Finds what a call wrote that it should not have: guard zones, and inputs.
#pragma once

#include <cstdint>
#include <deque>

#include "../cuda_check.cuh"
#include "element.cuh"
#include "grid.cuh"
#include "judge.h"
#include "scratch.cuh"
#include "tensor.cuh"

namespace warpsmith::judge {

// A tensor's number above a byte's index, so that the least is the first byte of the first tensor.
using Place = unsigned long long;
constexpr int kByteIndexBits = 48;
constexpr Place kByteIndexMask = (Place{1} << kByteIndexBits) - 1;
constexpr Place kNowhere = ~Place{0};

// Bytes `begin` to `end` of `data` should equal those of `original`, or `fill` if that is null.
struct Region {
  const Vector* data;
  const Vector* original;
  uint8_t fill;
  int64_t begin, end;
};

static __global__ void find_change_kernel(Region region, Place tensor_bits, Place* first) {
  Place found = kNowhere;
  for (int64_t v = region.begin / kVectorBytes + first_item();
       v * kVectorBytes < region.end && found == kNowhere; v += item_stride()) {
    const Vector now = region.data[v];
    const Vector before = region.original ? region.original[v] : repeated(region.fill);
    if (identical(now, before)) continue;
#pragma unroll 1
    for (int lane = 0; lane < kVectorBytes && found == kNowhere; ++lane) {
      const int64_t byte = v * kVectorBytes + lane;
      const bool inside = byte >= region.begin && byte < region.end;
      if (inside && lane_bits(now, lane, 1) != lane_bits(before, lane, 1)) {
        found = tensor_bits | byte;
      }
    }
  }
  found = merge_block(found, [](Place& least, Place other) { least = min(least, other); });
  if (threadIdx.x == 0 && found != kNowhere) atomicMin(first, found);
}

// Sets every field of `result` but the time.
inline void find_stray_writes(const std::deque<Tensor>& tensors, const Scratch& scratch,
                              cudaStream_t stream, ws_call_result& result) {
  enum Finding { kGuard, kInput, kFindings };
  constexpr const char* kAction = "checking the guard zones and inputs";
  Place* const first = scratch.on_device<Place>();
  cuda_check(cudaMemsetAsync(first, uint8_t(kNowhere), kFindings * sizeof(Place), stream), kAction);

  for (size_t number = 0; number < tensors.size(); ++number) {
    const Tensor& tensor = tensors[number];
    const auto search = [&](Finding finding, const void* data, const void* original, int64_t begin,
                            int64_t end) {
      const Region region{static_cast<const Vector*>(data), static_cast<const Vector*>(original),
                          tensor.poison(), begin, end};
      find_change_kernel<<<blocks_for((end - begin) / kVectorBytes), kBlockThreads, 0, stream>>>(
          region, Place{number} << kByteIndexBits, first + finding);
    };
    const auto& arena = tensor.arena();
    search(kGuard, arena.data(), nullptr, 0, tensor.offset());
    search(kGuard, arena.data(), nullptr, tensor.offset() + tensor.span_bytes(), arena.bytes());
    if (!tensor.is_output()) {
      search(kInput, tensor.gather(stream), tensor.master().data, 0, tensor.bytes());
    }
  }

  const Place* const found = scratch.fetch<Place>(kFindings, stream, kAction);
  result.stray_tensor = result.changed_tensor = -1;
  result.stray_offset = result.changed_index = 0;
  if (const Place place = found[kGuard]; place != kNowhere) {
    result.stray_tensor = int32_t(place >> kByteIndexBits);
    result.stray_offset = int64_t(place & kByteIndexMask) - tensors[result.stray_tensor].offset();
  }
  if (const Place place = found[kInput]; place != kNowhere) {
    result.changed_tensor = int32_t(place >> kByteIndexBits);
    result.changed_index = (place & kByteIndexMask) / tensors[result.changed_tensor].master().size;
  }
}

}  // namespace warpsmith::judge
