// The references' attention, in FP64 throughout and rounded once.
//
// A long sequence takes some 10^12 operations, and its scores would not fit in memory. So this too
// walks the keys in blocks with a running maximum, and multiplies on the FP64 tensor cores.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

#include "../../prototypes/common/matrix.cuh"

namespace {

constexpr unsigned kWholeWarp = 0xffffffff;
constexpr int kQuadLanes = 4;
constexpr int kWarpQueries = 16;
constexpr int kBlockQueries = 64;
constexpr int kAttentionThreads = kBlockQueries / kWarpQueries * kWarpSize;
// As many keys as leave their scores room in the registers.
constexpr int kStepKeys = 32;

// c[16,8] += a[16,4] b[4,8], by a warp. Lane t of quad g passes a[g,t], a[g+8,t] and b[t,g], and
// holds c[g,2t], c[g,2t+1] and the same two of row g+8.
__device__ inline void multiply_add(double (&c)[4], double upper, double lower, double b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
      "{%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(upper), "d"(lower), "d"(b));
#elif __CUDA_ARCH__ >= 800
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[2 * half]), "+d"(c[2 * half + 1])
        : "d"(half == 0 ? upper : lower), "d"(b));
  }
#else
#pragma unroll 1
  for (int term = 0; term < kQuadLanes; ++term) {
    for (int i = 0; i < 4; ++i) {
      const int col = threadIdx.x % kQuadLanes * 2 + i % 2;
      c[i] += __shfl_sync(kWholeWarp, i < 2 ? upper : lower, term, kQuadLanes) *
              __shfl_sync(kWholeWarp, b, col * kQuadLanes + term);
    }
  }
#endif
}

// The low word of a double that came from BF16 is zero, so shared memory keeps only the high one.
using Four = Vector<__nv_bfloat16, 4>;
using HighWords = Vector<int, 4>;

__device__ inline HighWords high_words(const Four& values) {
  HighWords words;
  for (int i = 0; i < 4; ++i) words.at[i] = __double2hiint(float(values.at[i]));
  return words;
}

// A block takes 64 queries of one head. The order of a sum's terms is free, and so is that of the
// output's columns. Both are chosen so that a lane reads four neighbouring values at a time.
template <int Dim>
__global__ void __launch_bounds__(kAttentionThreads)
    attend_in_fp64(const Four* q, const Four* k, const Four* v, __nv_bfloat16* o, int64_t seq,
                   int64_t heads, int64_t kv_heads, bool causal) {
  constexpr int kFours = Dim / 4;
  // The padding puts the eight lanes that are served together in different banks.
  __shared__ HighWords keys[kStepKeys][kFours + 4];
  __shared__ HighWords values[kStepKeys][kFours + 1];

  const int64_t tiles = ceil_div(seq, kBlockQueries);
  const int64_t first_row = (tiles - 1 - blockIdx.x % tiles) * kBlockQueries;
  const int64_t head = blockIdx.x / tiles % heads;
  const int64_t first_token = blockIdx.x / tiles / heads * seq;
  const int64_t kv_head = head / (heads / kv_heads);
  const int lane = threadIdx.x % kQuadLanes;
  const int quad = threadIdx.x % kWarpSize / kQuadLanes;
  const int64_t upper_row = first_row + threadIdx.x / kWarpSize * kWarpQueries + quad;
  const int64_t rows[2] = {upper_row, upper_row + kWarpQueries / 2};
  const auto query = [&](int half) {
    return ((first_token + min(rows[half], seq - 1)) * heads + head) * kFours;
  };
  const Four* queries[2] = {q + query(0), q + query(1)};

  double sums[Dim / 8][4] = {};
  double largest[2] = {-INFINITY, -INFINITY};
  double total[2] = {};
  const int64_t end = causal ? min(first_row + kBlockQueries, seq) : seq;
  for (int64_t first_key = 0; first_key < end; first_key += kStepKeys) {
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < kStepKeys * kFours / kAttentionThreads; ++pass) {
      const int key = (pass * kAttentionThreads + threadIdx.x) / kFours;
      const int four = threadIdx.x % kFours;
      const int64_t token = first_token + min(first_key + key, seq - 1);
      keys[key][four] = high_words(Four(k[(token * kv_heads + kv_head) * kFours + four]));
      values[key][four] = high_words(Four(v[(token * kv_heads + kv_head) * kFours + four]));
    }
    __syncthreads();

    double scores[kStepKeys / 8][4] = {};
#pragma unroll 2
    for (int four = lane; four < kFours; four += kQuadLanes) {
      const Four upper = queries[0][four];
      const Four lower = queries[1][four];
#pragma unroll
      for (int tile = 0; tile < kStepKeys / 8; ++tile) {
        const HighWords key = keys[tile * 8 + quad][four];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          multiply_add(scores[tile], float(upper.at[i]), float(lower.at[i]),
                       __hiloint2double(key.at[i], 0));
        }
      }
    }

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int64_t visible = causal ? min(rows[half] + 1, seq) : seq;
      const int visible_here = min(visible - first_key, int64_t{kStepKeys});
      double raised = largest[half];
#pragma unroll
      for (int i = 0; i < kStepKeys / 4; ++i) {
        double& score = scores[i / 2][2 * half + i % 2];
        score = i / 2 * 8 + 2 * lane + i % 2 < visible_here ? score * (1 / sqrt(double{Dim}))
                                                            : -INFINITY;
        raised = fmax(raised, score);
      }
      for (int step = 1; step < kQuadLanes; step *= 2) {
        raised = fmax(raised, __shfl_xor_sync(kWholeWarp, raised, step));
      }
      if (raised > largest[half]) {
        const double shrink = exp(largest[half] - raised);
        largest[half] = raised;
        total[half] *= shrink;
#pragma unroll
        for (int i = 0; i < Dim / 4; ++i) sums[i / 2][2 * half + i % 2] *= shrink;
      }
#pragma unroll
      for (int i = 0; i < kStepKeys / 4; ++i) {
        double& score = scores[i / 2][2 * half + i % 2];
        score = exp(score - raised);
        total[half] += score;
      }
    }
    __syncwarp();

#pragma unroll
    for (int i = 0; i < kStepKeys / 4; ++i) {
#pragma unroll
      for (int part = 0; part < Dim / 32; ++part) {
        const HighWords value = values[i / 2 * 8 + 2 * lane + i % 2][part * 8 + quad];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          multiply_add(sums[part * 4 + j], scores[i / 2][i % 2], scores[i / 2][2 + i % 2],
                       __hiloint2double(value.at[j], 0));
        }
      }
    }
  }

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    for (int step = 1; step < kQuadLanes; step *= 2) {
      total[half] += __shfl_xor_sync(kWholeWarp, total[half], step);
    }
    const double normalizer = 1 / total[half];
#pragma unroll
    for (int i = 0; i < Dim / 4; ++i) {
      const int tile = i / 2;
      const int64_t four = query(half) + tile / 4 * 8 + 2 * lane + i % 2;
      const double value = sums[tile][2 * half + i % 2] * normalizer;
      if (rows[half] < seq) o[4 * four + tile % 4] = __nv_bfloat16(value);
    }
  }
}

inline void attention_reference(const __nv_bfloat16* q, const __nv_bfloat16* k,
                                const __nv_bfloat16* v, __nv_bfloat16* o, int64_t batch,
                                int64_t seq, int64_t heads, int64_t kv_heads, int64_t dim,
                                bool causal, cudaStream_t stream) {
  const auto kernel = dim == 64 ? attend_in_fp64<64> : attend_in_fp64<128>;
  const auto fours = [](const __nv_bfloat16* x) { return reinterpret_cast<const Four*>(x); };
  const unsigned blocks = batch * heads * ceil_div(seq, kBlockQueries);
  kernel<<<blocks, kAttentionThreads, 0, stream>>>(fours(q), fours(k), fours(v), o, seq, heads,
                                                   kv_heads, causal);
}

}  // namespace
