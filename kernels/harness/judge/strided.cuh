// Copies between a dense tensor and one with strides.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../cuda_check.cuh"
#include "element.cuh"
#include "grid.cuh"
#include "judge.h"

namespace warpsmith::judge {

enum class Towards { kDense, kStrided };

// In elements, from the first to the end of the last.
inline int64_t span_of(const ws_layout& layout) {
  int64_t span = 1;
  for (int axis = 0; axis < layout.axes; ++axis) {
    span += (layout.sizes[axis] - 1) * layout.strides[axis];
  }
  return span;
}

template <typename Unit>
__global__ void copy_strided_kernel(Unit* dense, Unit* strided, ws_layout layout, int64_t count,
                                    Towards towards) {
  for (int64_t i = first_item(); i < count; i += item_stride()) {
    int64_t rest = i, place = 0;
    for (int axis = int(layout.axes) - 1; axis > 0; --axis) {
      place += rest % layout.sizes[axis] * layout.strides[axis];
      rest /= layout.sizes[axis];
    }
    place += rest * layout.strides[0];
    if (towards == Towards::kDense) {
      dense[i] = strided[place];
    } else {
      strided[place] = dense[i];
    }
  }
}

// Takes each two neighbouring elements as one, if all such pairs are whole and aligned.
inline bool pair_up(ws_layout& layout) {
  const int64_t last = layout.axes - 1;
  bool is_even = layout.strides[last] == 1 && layout.sizes[last] % 2 == 0 && layout.offset % 2 == 0;
  for (int axis = 0; axis < last; ++axis) is_even &= layout.strides[axis] % 2 == 0;
  if (!is_even) return false;
  layout.sizes[last] /= 2;
  layout.offset /= 2;
  for (int axis = 0; axis < last; ++axis) layout.strides[axis] /= 2;
  return true;
}

// `strided` is the address of the first element. The copy may be on a candidate's clock, so it
// moves the widest units that the layout allows.
inline void copy_strided(Elements dense, void* strided, ws_layout layout, Towards towards,
                         cudaStream_t stream) {
  int64_t size = dense.size, count = dense.count;
  for (; size < kVectorBytes && pair_up(layout); count /= 2) size *= 2;
  const auto launch = [&](auto unit) {
    using Unit = decltype(unit);
    copy_strided_kernel<<<blocks_for(count), kBlockThreads, 0, stream>>>(
        static_cast<Unit*>(dense.data), static_cast<Unit*>(strided), layout, count, towards);
  };
  if (size == 1) launch(uint8_t{});
  if (size == 2) launch(uint16_t{});
  if (size == 4) launch(uint32_t{});
  if (size == 8) launch(uint64_t{});
  if (size == kVectorBytes) launch(Vector{});
  cuda_check(cudaGetLastError(), "copying an input with strides");
}

}  // namespace warpsmith::judge
