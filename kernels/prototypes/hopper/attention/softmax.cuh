// The running softmax of a strip, which turns each block of scores into weights.
//
// A weight is exp(score - offset), and any offset gives the same output so long as the weights stay
// in range. The offset is the row's maximum so far. When that rises, what has been summed shrinks
// to match. The work is in two steps, since only the second needs the registers of a running
// product.
//
// A thread holds two rows, 8 apart, and shares each with the three lanes beside it. Value i of its
// scores or sums belongs to row i / 2 % 2 and column i / 4 * 8 + lane % 4 * 2 + i % 2.
#pragma once

#include <cuda_bf16.h>

#include <cmath>
#include <cstdint>

#include "../wgmma/element.cuh"
#include "config.cuh"

namespace hopper_attention {

constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kRowLanes = 4;

// One instruction of the special-function unit. exp2f adds three more for subnormal results.
__device__ __forceinline__ float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Hides the columns from visible[row] on. Keys past the end arrive as zeros, so they need it too.
template <int Count>
__device__ __forceinline__ void mask(float (&scores)[Count], const int (&visible)[2]) {
  const int first_col = threadIdx.x % kRowLanes * 2;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (i / 4 * 8 + i % 2 >= visible[i / 2 % 2] - first_col) scores[i] = -INFINITY;
  }
}

template <typename Cfg>
class Softmax {
  using Scores = typename Cfg::Scores;
  using Weights = typename Cfg::Weights;
  using Sums = typename Cfg::Sums;

 public:
  // Turns a tile's first scores into FP32 weights, in place. Every row sees key 0, so the maximum
  // is finite, and no offset is ever -infinity.
  __device__ void start(Scores& scores) {
#pragma unroll
    for (int row = 0; row < 2; ++row) offset_[row] = maximum(scores, row) * kScale;
    exponentiate(scores, total_);
  }

  // The same for a later block.
  __device__ void extend(Scores& scores) {
    raise_offsets(scores);
    float added[2];
    exponentiate(scores, added);
#pragma unroll
    for (int row = 0; row < 2; ++row) total_[row] += added[row];
  }

  // Brings the sums to the offsets that `extend` chose.
  __device__ void rescale(Sums& sums) const {
#pragma unroll
    for (int i = 0; i < Cfg::kDim / 2; ++i) sums[i] *= shrink_[i / 2 % 2];
  }

  static __device__ void narrow(const Scores& scores, Weights& weights) {
#pragma unroll
    for (int pair = 0; pair < Cfg::kKeys / 4; ++pair) {
      weights[pair] =
          hopper_wgmma::ElementTraits<__nv_bfloat16>::pack(scores[2 * pair], scores[2 * pair + 1]);
    }
  }

  // One over the sum of a row's weights. Until now each lane has kept its own part of that sum.
  __device__ float normalizer(int row) const {
    float total = total_[row];
#pragma unroll
    for (int step = 1; step < kRowLanes; step *= 2)
      total += __shfl_xor_sync(kAllLanes, total, step);
    return __fdividef(1, total);
  }

 private:
  // log2(e) / sqrt(dim), so that one FMA and one exp2 make a weight from a product of q and k.
  static constexpr float kScale = M_LOG2E / 8 * (Cfg::kDim == 64 ? 1 : M_SQRT1_2);

  static __device__ float maximum(const Scores& scores, int row) {
    float even = scores[2 * row];
    float odd = scores[2 * row + 1];
#pragma unroll
    for (int i = 4 + 2 * row; i < Cfg::kKeys / 2; i += 4) {
      even = fmaxf(even, scores[i]);
      odd = fmaxf(odd, scores[i + 1]);
    }
    float largest = fmaxf(even, odd);
#pragma unroll
    for (int step = 1; step < kRowLanes; step *= 2) {
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, step));
    }
    return largest;
  }

  __device__ void raise_offsets(const Scores& scores) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float raised = fmaxf(offset_[row], maximum(scores, row) * kScale);
      shrink_[row] = fast_exp2(offset_[row] - raised);
      offset_[row] = raised;
      total_[row] *= shrink_[row];
    }
  }

  __device__ void exponentiate(Scores& scores, float (&added)[2]) const {
#pragma unroll
    for (int i = 0; i < Cfg::kKeys / 2; ++i) {
      const int row = i / 2 % 2;
      scores[i] = fast_exp2(fmaf(scores[i], kScale, -offset_[row]));
      added[row] = i == 2 * row ? scores[i] : added[row] + scores[i];
    }
  }

  float offset_[2];  // already multiplied by kScale
  float shrink_[2];
  float total_[2];
};

}  // namespace hopper_attention
