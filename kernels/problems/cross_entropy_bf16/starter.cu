// With p the softmax of row r of logits[rows,n], in FP32:
//   loss[r] = -log(p[labels[r]])
//   gradient[r,i] = p[i], less 1 where i is labels[r]
// Both are 0 in a row whose label is -100.
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A block takes one row and reads it three times: for its maximum, for the sum, and to write.
// To improve: load 16 bytes at a time; find the maximum and the sum together; and keep the row in
// registers, so that it is read once. A whole vocabulary takes those of a cluster of blocks.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

constexpr int kThreads = 256;
constexpr int64_t kIgnored = -100;

// Combines one value from each thread of the block, and gives all of them the result.
template <typename Combine>
__device__ float block_reduce(float value, Combine combine) {
  __shared__ float values[kThreads];
  const int t = threadIdx.x;
  values[t] = value;
  __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (t < half) values[t] = combine(values[t], values[t + half]);
    __syncthreads();
  }
  const float result = values[0];
  __syncthreads();  // all must have read it before another call overwrites it
  return result;
}

__global__ void cross_entropy_row(const __nv_bfloat16* logits, const int64_t* labels, float* loss,
                                  __nv_bfloat16* gradient, int64_t n) {
  logits += blockIdx.x * n;
  gradient += blockIdx.x * n;
  const int64_t label = labels[blockIdx.x];
  const bool ignored = label == kIgnored;

  // Subtracting the maximum leaves the result as it is, and keeps the exponentials in range.
  float largest = -INFINITY;
  for (int64_t i = threadIdx.x; i < n; i += kThreads) largest = fmaxf(largest, float(logits[i]));
  largest = block_reduce(largest, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
  for (int64_t i = threadIdx.x; i < n; i += kThreads) sum += expf(float(logits[i]) - largest);
  sum = block_reduce(sum, [](float a, float b) { return a + b; });

  if (threadIdx.x == 0) loss[blockIdx.x] = ignored ? 0 : largest - float(logits[label]) + logf(sum);
  for (int64_t i = threadIdx.x; i < n; i += kThreads) {
    const float p = expf(float(logits[i]) - largest) / sum;
    gradient[i] = __nv_bfloat16(ignored ? 0 : p - (i == label));
  }
}

extern "C" void run(const __nv_bfloat16* logits, const int64_t* labels, float* loss,
                    __nv_bfloat16* gradient, int64_t rows, int64_t n, cudaStream_t stream) {
  cross_entropy_row<<<unsigned(rows), kThreads, 0, stream>>>(logits, labels, loss, gradient, n);
}
