// Scores that show the faults of an attention kernel.
//
// Normal q and k give a nearly flat softmax, in which one wrong key or a stale maximum hardly moves
// the output. Each pattern here edits such data, so that a few keys decide every row.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "../../harness/fill.cuh"
#include "elementwise.cuh"

namespace {

enum class Scores {
  // Eight times as spread, so a row's maximum often moves, and old sums must be rescaled.
  kPeaked,
  // Rising along the keys until exp overflows. The last visible keys decide a row.
  kRising,
  // All far below zero, where a key of zeros past the end would outweigh every true one.
  kNegative,
  // A query points at the key of its own position, or the next: a mask that is off by one shows.
  kDiagonal,
  // One key, anywhere, lies 200 above the rest for half of the queries and as far below for others.
  kSpike,
  // Falling along the keys, for a kernel that walks them backwards.
  kFalling,
  kCount
};

// All but two patterns work through column 0: q holds kLever there, and k what the score is to
// gain.
struct ScorePattern {
  static constexpr float kLever = 16;
  // FP32's exp overflows at 89.
  static constexpr float kHeight = 200;

  Scores scores;
  uint64_t seed;
  int64_t seq, heads, kv_heads, dim;

  __device__ float gain(int64_t position, int64_t sequence) const {
    switch (scores) {
      case Scores::kRising:
        return kHeight * position / seq;
      case Scores::kFalling:
        return -kHeight * position / seq;
      case Scores::kSpike:
        return position == warpsmith::random_bits(seed, sequence) % seq ? kHeight : 0;
      default:
        return -kHeight;
    }
  }
};

struct EditKeys {
  ScorePattern pattern;
  __nv_bfloat16* k;

  __device__ void operator()(int64_t token, int64_t kv_head) const {
    const float gain =
        pattern.gain(token % pattern.seq, token / pattern.seq * pattern.kv_heads + kv_head);
    k[(token * pattern.kv_heads + kv_head) * pattern.dim] =
        __nv_bfloat16(gain * sqrtf(pattern.dim) / ScorePattern::kLever);
  }
};

struct EditQueries {
  ScorePattern pattern;
  __nv_bfloat16* q;
  const __nv_bfloat16* k;

  __device__ void operator()(int64_t row, int64_t col) const {
    const auto& [scores, seed, seq, heads, kv_heads, dim] = pattern;
    __nv_bfloat16& value = q[row * dim + col];
    const bool coin = warpsmith::random_bits(~seed, row) % 2;
    if (scores == Scores::kPeaked) {
      value = __nv_bfloat16(8 * float(value));
    } else if (scores == Scores::kDiagonal) {
      const int64_t token = row / heads;
      const int64_t target = token + (coin && (token + 1) % seq != 0);
      const int64_t kv_head = row % heads / (heads / kv_heads);
      value = __nv_bfloat16(2 * float(k[(target * kv_heads + kv_head) * dim + col]));
    } else if (col == 0) {
      value = __nv_bfloat16((scores == Scores::kSpike && coin ? -1 : 1) * ScorePattern::kLever);
    }
  }
};

// Variant 0 leaves the data as it is.
inline void shape_scores(__nv_bfloat16* q, __nv_bfloat16* k, int64_t batch, int64_t seq,
                         int64_t heads, int64_t kv_heads, int64_t dim, uint64_t seed,
                         int32_t variant, cudaStream_t stream) {
  if (variant == 0) return;
  const auto scores = Scores((variant - 1) % int(Scores::kCount));
  const ScorePattern pattern = {scores, seed, seq, heads, kv_heads, dim};
  if (scores != Scores::kPeaked && scores != Scores::kDiagonal) {
    for_each_element(EditKeys{pattern, k}, batch * seq, kv_heads, stream);
  }
  for_each_element(EditQueries{pattern, q, k}, batch * seq * heads, dim, stream);
}

}  // namespace
