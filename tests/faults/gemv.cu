// gemm_bf16_nt for a short a, with a warp for each row of b. k is a multiple of 8.
#include <cuda_bf16.h>

#include <cstdint>

// With 0, each lane has a row of its own, and it is the matrix whose loads are strided.
#ifndef ROW_PER_WARP
#define ROW_PER_WARP 1
#endif

constexpr int kLanes = ROW_PER_WARP ? 32 : 1;

struct alignas(16) Chunk {
  __nv_bfloat16 values[8];
};

__global__ void multiply(const __nv_bfloat16* a, const Chunk* b, __nv_bfloat16* c, int n, int k) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / kLanes, lane = threadIdx.x % kLanes;
  if (row >= n) return;
  const __nv_bfloat16* x = a + int64_t{k} * blockIdx.y;
  float sum = 0;
  for (int at = lane; at < k / 8; at += kLanes) {
    const Chunk weights = b[int64_t{row} * (k / 8) + at];
    for (int i = 0; i < 8; ++i) sum += float(weights.values[i]) * float(x[8 * at + i]);  // fault
  }
  for (int step = kLanes / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (lane == 0) c[int64_t{n} * blockIdx.y + row] = sum;
}

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c, int64_t m,
                    int64_t n, int64_t k, cudaStream_t stream) {
  const dim3 grid((n * kLanes + 127) / 128, m);
  multiply<<<grid, 128, 0, stream>>>(a, reinterpret_cast<const Chunk*>(b), c, n, k);
}
