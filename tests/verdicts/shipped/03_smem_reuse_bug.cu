// Softmax, a block to a row. The maximum and the sum share one scratch array.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

constexpr int kThreads = 1024;

template <bool kMax>
__device__ float across_warp(float v) {
  for (int d = 16; d > 0; d /= 2) {
    const float other = __shfl_xor_sync(~0u, v, d);
    v = kMax ? fmaxf(v, other) : v + other;
  }
  return v;
}

template <bool kMax>
__device__ float across_block(float v, float* scratch) {
  v = across_warp<kMax>(v);
  if (threadIdx.x % 32 == 0) scratch[threadIdx.x / 32] = v;
  __syncthreads();
  v = scratch[threadIdx.x % 32];
  return across_warp<kMax>(v);
}

__global__ void __launch_bounds__(kThreads)
    softmax(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t n) {
  __shared__ float scratch[32];
  x += blockIdx.x * n;
  y += blockIdx.x * n;
  float top = -INFINITY;
  for (int64_t i = threadIdx.x; i < n; i += kThreads) top = fmaxf(top, float(x[i]));
  top = across_block<true>(top, scratch);
  float sum = 0;
  for (int64_t i = threadIdx.x; i < n; i += kThreads) sum += expf(float(x[i]) - top);
  sum = across_block<false>(sum, scratch);
  for (int64_t i = threadIdx.x; i < n; i += kThreads)
    y[i] = __nv_bfloat16(expf(float(x[i]) - top) / sum);
}

extern "C" void run(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t rows, int64_t n,
                    cudaStream_t stream) {
  softmax<<<unsigned(rows), kThreads, 0, stream>>>(x, y, n);
}
