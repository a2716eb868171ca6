// Tiled FP32 product. Past the end of k, the tile of a is zero, so those terms vanish.
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kTile = 32;

__global__ void __launch_bounds__(kTile* kTile)
    product(const float* a, const float* b, float* c, int64_t m, int64_t n, int64_t k) {
  __shared__ float as[kTile][kTile], bs[kTile][kTile];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int64_t row = int64_t(blockIdx.x) * kTile + ty, col = int64_t(blockIdx.y) * kTile + tx;
  float sum = 0;
  for (int64_t base = 0; base < k; base += kTile) {
    as[ty][tx] = row < m && base + tx < k ? a[row * k + base + tx] : 0.f;
    if (col < n && base + ty < k) bs[ty][tx] = b[(base + ty) * n + col];
    __syncthreads();
    for (int p = 0; p < kTile; ++p) sum += as[ty][p] * bs[p][tx];
    __syncthreads();
  }
  if (row < m && col < n) c[row * n + col] = sum;
}

extern "C" void run(const float* a, const float* b, float* c, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  const dim3 grid((m + kTile - 1) / kTile, (n + kTile - 1) / kTile);
  product<<<grid, dim3(kTile, kTile), 0, stream>>>(a, b, c, m, n, k);
}
