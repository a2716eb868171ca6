// A warp's arithmetic: attention of up to 16 query heads over one KV head, a page at a time.
//
// The heads that share the KV head are the rows of mma.sync, so a page is read once for all of
// them. Most rows are usually padding, which costs nothing: a page takes only 32 multiplies, and
// the warp still waits for memory. The softmax is online: sums are kept relative to the largest
// score so far, and rescaled when it grows.
#pragma once

#include <cuda_bf16.h>

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "../../common/warp_mma.cuh"
#include "deal.cuh"

namespace {

constexpr int kHeadDim = 128;
constexpr int kWarpHeads = 16;
// TMA's 128-byte swizzle allows boxes of 64 dimensions, so a page arrives in two halves.
constexpr int kBoxDims = 64;
constexpr int kBoxes = kHeadDim / kBoxDims;
constexpr int kBoxChunks = kBoxDims / kChunkElements<__nv_bfloat16>;

// One KV head's keys or values for one page, in shared memory.
struct alignas(1024) PageTile {
  uint4 boxes[kBoxes][kPageSize][kBoxChunks];

  __device__ const uint4& chunk(int token, int index) const {
    return boxes[index / kBoxChunks][token][index % kBoxChunks ^ token % 8];
  }
};

// exp(score - maximum), for products of q and k that have not been divided by sqrt(128) yet.
__device__ inline float weight_below(float score, float maximum) {
  constexpr float kLog2EOverRootDim = 1.44269504f / 11.3137085f;
  float weight;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"((score - maximum) * kLog2EOverRootDim));
  return weight;
}

// Stands for the maximum of no scores. Minus infinity less itself would be NaN.
constexpr float kNoScore = -FLT_MAX;

// A lane holds parts of two rows, lane / 4 and the one 8 below, which are called its `half`s.
class Attention {
 public:
  // Starts afresh, with `heads` rows of queries.
  __device__ void begin(const __nv_bfloat16* queries, int heads) {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int head = lane / 4 + 8 * half;
      const uint32_t* pairs = reinterpret_cast<const uint32_t*>(queries + head * kHeadDim);
#pragma unroll
      for (int i = 0; i < kChunks; ++i) {
        queries_[half][i] = head < heads ? __ldg(pairs + 4 * i + lane % 4) : 0;
        sums_[i][2 * half] = sums_[i][2 * half + 1] = 0;
      }
      maxima_[half] = kNoScore;
      weights_[half] = 0;
    }
  }

  // Takes in the page's first `tokens` slots.
  __device__ void add(const PageTile& keys, const PageTile& values, int tokens) {
    const int lane = threadIdx.x % kWarpSize;
    // Each ldmatrix covers the 16 tokens and two chunks: x and z are the first 8 tokens.
    const int token = lane % kPageSize, chunk = lane / kPageSize;
    float early[4] = {}, late[4] = {};
#pragma unroll
    for (int i = 0; i < kChunks; i += 2) {
      const uint4 k = load_matrices(&keys.chunk(token, i + chunk));
      const uint32_t a0 = queries_[0][i], a1 = queries_[1][i];
      const uint32_t a2 = queries_[0][i + 1], a3 = queries_[1][i + 1];
      warp_multiply(early, a0, a1, a2, a3, k.x, k.z);
      warp_multiply(late, a0, a1, a2, a3, k.y, k.w);
    }

    // The lane has the scores of tokens 2t, 2t + 1, 2t + 8 and 2t + 9, with t = lane % 4.
    const int left = tokens - lane % 4 * 2;
    uint32_t early_weights[2], late_weights[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float scores[4] = {early[2 * half], early[2 * half + 1], late[2 * half], late[2 * half + 1]};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (i / 2 * 8 + i % 2 >= left) scores[i] = -INFINITY;
      }
      weigh(scores, half);
      early_weights[half] = pack_bf16(scores[0], scores[1]);
      late_weights[half] = pack_bf16(scores[2], scores[3]);
    }

    // A weight of zero would not cancel a NaN, so the unused values are cleared as well.
    const uint32_t early_mask = pair_mask(left), late_mask = pair_mask(left - 8);
#pragma unroll
    for (int i = 0; i < kChunks; i += 2) {
      const uint4 v = load_matrices_transposed(&values.chunk(token, i + chunk));
      warp_multiply(sums_[i], early_weights[0], early_weights[1], late_weights[0], late_weights[1],
                    v.x & early_mask, v.y & late_mask);
      warp_multiply(sums_[i + 1], early_weights[0], early_weights[1], late_weights[0],
                    late_weights[1], v.z & early_mask, v.w & late_mask);
    }
  }

  // Calls store(head, dim, sums, maximum, weight) for each pair of dimensions that the lane holds.
  template <typename Store>
  __device__ void finish(int heads, Store store) const {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float weight = weights_[half];
      weight += __shfl_xor_sync(kAllLanes, weight, 1);
      weight += __shfl_xor_sync(kAllLanes, weight, 2);
      const int head = lane / 4 + 8 * half;
      if (head >= heads) continue;
#pragma unroll
      for (int i = 0; i < kChunks; ++i) {
        const float2 sums = {sums_[i][2 * half], sums_[i][2 * half + 1]};
        store(head, 8 * i + lane % 4 * 2, sums, maxima_[half], weight);
      }
    }
  }

 private:
  static constexpr int kChunks = kBoxes * kBoxChunks;

  // Keeps the first `count` of a register's two values.
  __device__ static uint32_t pair_mask(int count) {
    return count >= 2 ? 0xffffffff : count == 1 ? 0xffff : 0;
  }

  // Turns one row's scores into weights, and brings its sums to the same maximum.
  __device__ void weigh(float (&scores)[4], int half) {
    float maximum = fmaxf(fmaxf(scores[0], scores[1]), fmaxf(scores[2], scores[3]));
    maximum = fmaxf(maximum, __shfl_xor_sync(kAllLanes, maximum, 1));
    maximum = fmaxf(maximum, __shfl_xor_sync(kAllLanes, maximum, 2));
    maximum = fmaxf(maximum, maxima_[half]);
    const float kept = weight_below(maxima_[half], maximum);
    maxima_[half] = maximum;
#pragma unroll
    for (float& score : scores) score = weight_below(score, maximum);
    weights_[half] = weights_[half] * kept + (scores[0] + scores[1]) + (scores[2] + scores[3]);
#pragma unroll
    for (float (&sums)[4] : sums_) sums[2 * half] *= kept, sums[2 * half + 1] *= kept;
  }

  uint32_t queries_[2][kChunks];
  float sums_[kChunks][4];
  float maxima_[2];
  float weights_[2];  // the lane's own part of each row's sum of weights
};

}  // namespace
