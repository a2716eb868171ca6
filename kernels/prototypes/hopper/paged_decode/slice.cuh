// The arithmetic of merging pieces: the results of attention over parts of one sequence.
//
// A piece is a weighted sum of values, the sum of its weights, and its anchor, the score to which
// both are relative. Pieces merge as pages do: they are brought to a common anchor, and then added.
// The order is fixed, so results repeat exactly.
#pragma once

#include "attend.cuh"

namespace {

constexpr int kSliceDims = 4;
constexpr int kHeadSlices = kHeadDim / kSliceDims;
static_assert(kHeadSlices == kWarpSize, "a warp takes a head, a slice for each lane");

// Four dimensions of one head of a piece. As constructed, it is the piece of no tokens.
struct Slice {
  float4 sums = {};
  float anchor = kNoScore, weight = 0;

  // Finds the common anchor first, so that the exponentials do not wait for each other.
  template <int Count>
  __device__ void add(const Slice (&others)[Count]) {
    float larger = anchor;
#pragma unroll
    for (const Slice& other : others) larger = fmaxf(larger, other.anchor);
    raise_anchor(larger);
#pragma unroll
    for (const Slice& other : others) {
      const float y = weight_of(other.anchor, larger);
      sums = {sums.x + y * other.sums.x, sums.y + y * other.sums.y, sums.z + y * other.sums.z,
              sums.w + y * other.sums.w};
      weight += y * other.weight;
    }
  }

  // Merges the slices of the lanes that lie a multiple of `width`, a power of two, apart.
  __device__ void add_across_lanes(int width) {
    float larger = anchor;
#pragma unroll 1
    for (int distance = width; distance < kWarpSize; distance *= 2) {
      larger = fmaxf(larger, __shfl_xor_sync(kAllLanes, larger, distance));
    }
    raise_anchor(larger);
#pragma unroll 1
    for (int distance = width; distance < kWarpSize; distance *= 2) {
      const auto both = [&](float x) { return x + __shfl_xor_sync(kAllLanes, x, distance); };
      sums = {both(sums.x), both(sums.y), both(sums.z), both(sums.w)};
      weight = both(weight);
    }
  }

  // Writes the mean of a finished sequence, as slice number `index` of `head`.
  __device__ void write(__nv_bfloat16* head, int index) const {
    const float scale = weight == 0 ? 0 : __fdividef(1, weight);
    reinterpret_cast<uint2*>(head)[index] = {pack_bf16(sums.x * scale, sums.y * scale),
                                             pack_bf16(sums.z * scale, sums.w * scale)};
  }

 private:
  __device__ void raise_anchor(float larger) {
    const float x = weight_of(anchor, larger);
    *this = {{x * sums.x, x * sums.y, x * sums.z, x * sums.w}, larger, x * weight};
  }
};

}  // namespace
