// For dy[rows,n], x[rows,n] and weight[n], with s = 1 / sqrt(the mean square of row r of x + 1e-6):
//   dx[r,i] = s * dy[r,i] * weight[i] - s^3 * x[r,i] * (the mean of dy * weight * x over row r)
//   dweight[i] = the sum over r of s * dy[r,i] * x[r,i]
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A block takes one row and reads it twice for dx. A second kernel reads everything again, with a
// thread for each column of dweight.
// To improve: load 16 bytes at a time; keep the row in registers; and let each block walk many
// rows, adding to dweight in registers, so that a second kernel has only one row a block to add.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;
constexpr float kEpsilon = 1e-6f;

// Adds one value from each thread of the block, and gives all of them the sum.
__device__ float block_sum(float value) {
  __shared__ float values[kThreads];
  const int t = threadIdx.x;
  values[t] = value;
  __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (t < half) values[t] += values[t + half];
    __syncthreads();
  }
  const float result = values[0];
  __syncthreads();  // all must have read it before another call overwrites it
  return result;
}

__global__ void input_gradient(const __nv_bfloat16* dy, const __nv_bfloat16* x,
                               const __nv_bfloat16* weight, __nv_bfloat16* dx, float* scales,
                               int64_t n) {
  dy += blockIdx.x * n;
  x += blockIdx.x * n;
  dx += blockIdx.x * n;

  float squares = 0, dot = 0;
  for (int64_t i = threadIdx.x; i < n; i += kThreads) {
    squares += float(x[i]) * float(x[i]);
    dot += float(dy[i]) * float(weight[i]) * float(x[i]);
  }
  const float s = rsqrtf(block_sum(squares) / n + kEpsilon);
  const float slope = s * s * s * block_sum(dot) / n;

  if (threadIdx.x == 0) scales[blockIdx.x] = s;
  for (int64_t i = threadIdx.x; i < n; i += kThreads) {
    dx[i] = __nv_bfloat16(s * float(dy[i]) * float(weight[i]) - slope * float(x[i]));
  }
}

__global__ void weight_gradient(const __nv_bfloat16* dy, const __nv_bfloat16* x,
                                const float* scales, __nv_bfloat16* dweight, int64_t rows,
                                int64_t n) {
  const int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int64_t r = 0; r < rows; ++r) sum += scales[r] * float(dy[r * n + i]) * float(x[r * n + i]);
  dweight[i] = __nv_bfloat16(sum);
}

extern "C" void run(const __nv_bfloat16* dy, const __nv_bfloat16* x, const __nv_bfloat16* weight,
                    __nv_bfloat16* dx, __nv_bfloat16* dweight, int64_t rows, int64_t n,
                    cudaStream_t stream) {
  // Kept between calls, since allocating takes longer than a small problem.
  static float* scales = nullptr;
  static int64_t capacity = 0;
  if (rows > capacity) {
    cudaFree(scales);
    if (cudaMalloc(&scales, rows * sizeof(float)) != cudaSuccess) return;
    capacity = rows;
  }
  input_gradient<<<unsigned(rows), kThreads, 0, stream>>>(dy, x, weight, dx, scales, n);
  const unsigned blocks = unsigned((n + kThreads - 1) / kThreads);
  weight_gradient<<<blocks, kThreads, 0, stream>>>(dy, x, scales, dweight, rows, n);
}
