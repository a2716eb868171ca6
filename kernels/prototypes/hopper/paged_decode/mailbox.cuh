// Device memory through which running blocks pass pieces to each other, with no flag and no fence.
//
// A flag would cost three trips to L2 in a row: the writer's fence, the flag, and then the data.
// Here every word starts as kBlank, and a reader asks for the data until none of it is blank.
// Explained in: skill-memory-ordering.
#pragma once

#include "slice.cuh"

namespace {

// A NaN that arithmetic never gives: its own have the sign bit clear.
constexpr uint32_t kBlank = 0xffffffff;

// Holds one head of one piece.
struct Mailbox {
  float4 sums[kHeadSlices];
  alignas(32) float2 scale;  // the anchor, and the sum of the weights

  // For a whole warp, with a slice in each lane. Relaxed accesses at device scope meet in L2.
  __device__ void post(const Slice& slice) {
    const int lane = threadIdx.x % kWarpSize;
    asm volatile("st.relaxed.gpu.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(sums + lane),
                 "f"(slice.sums.x), "f"(slice.sums.y), "f"(slice.sums.z), "f"(slice.sums.w)
                 : "memory");
    if (lane != 0) return;
    asm volatile("st.relaxed.gpu.global.v2.f32 [%0], {%1, %2};" ::"l"(&scale), "f"(slice.anchor),
                 "f"(slice.weight)
                 : "memory");
  }

  // What slice number `index` holds at present.
  __device__ Slice peek(int index) const {
    Slice slice;
    asm volatile(
        "ld.relaxed.gpu.global.v4.f32 {%0, %1, %2, %3}, [%6];\n"
        "ld.relaxed.gpu.global.v2.f32 {%4, %5}, [%7];"
        : "=f"(slice.sums.x), "=f"(slice.sums.y), "=f"(slice.sums.z), "=f"(slice.sums.w),
          "=f"(slice.anchor), "=f"(slice.weight)
        : "l"(sums + index), "l"(&scale)
        : "memory");
    return slice;
  }
};

// Only a single word is sure to arrive whole, so each is tested.
__device__ inline bool has_arrived(const Slice& slice) {
  const auto larger = [](float x, float y) { return max(__float_as_uint(x), __float_as_uint(y)); };
  return max(max(larger(slice.sums.x, slice.sums.y), larger(slice.sums.z, slice.sums.w)),
             larger(slice.anchor, slice.weight)) != kBlank;
}

// For the block's first `threads` threads. The whole grid must meet before anyone peeks.
__device__ inline void clear(Mailbox* boxes, int count, int threads) {
  uint4* const chunks = reinterpret_cast<uint4*>(boxes);
#pragma unroll 1
  for (int i = threadIdx.x; i < count * int(sizeof(Mailbox) / sizeof(uint4)); i += threads) {
    chunks[i] = {kBlank, kBlank, kBlank, kBlank};
  }
}

}  // namespace
