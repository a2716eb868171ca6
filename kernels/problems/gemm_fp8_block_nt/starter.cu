// c[m,n] = a[m,k] times the transpose of b[n,k], from block-scaled FP8 to BF16, summed in FP32.
// a[i,p] is scaled by a_scale[p / 128, i], and b[j,p] by b_scale[j / 128, p / 128].
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A block computes one tile of c, a thread one element, from scaled tiles in shared memory.
// To improve: multiply each 128 of k unscaled on the tensor cores (wgmma on Hopper), and scale only
// those sums as they join the FP32 totals. Load the next tiles (TMA) while multiplying these.
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kTile = 16;
constexpr int kScaleBlock = 128;

__global__ void gemm(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, const float* a_scale,
                     const float* b_scale, __nv_bfloat16* c, int64_t m, int64_t n, int64_t k) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile + 1];  // padded, since it is written by columns
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int64_t tiles_across = (n + kTile - 1) / kTile;
  const int64_t row = blockIdx.x / tiles_across * kTile + y;
  const int64_t first_col = blockIdx.x % tiles_across * kTile;
  const int64_t col = first_col + x;
  const int64_t b_row = first_col + y;
  const int64_t k_blocks = (k + kScaleBlock - 1) / kScaleBlock;

  float sum = 0;
  for (int64_t p = 0; p < k; p += kTile) {
    const int64_t k_block = p / kScaleBlock;
    // Zeros stand in for whatever lies past an edge.
    float from_a = 0, from_b = 0;
    if (row < m && p + x < k) from_a = float(a[row * k + p + x]) * a_scale[k_block * m + row];
    if (b_row < n && p + x < k) {
      from_b = float(b[b_row * k + p + x]) * b_scale[b_row / kScaleBlock * k_blocks + k_block];
    }
    a_tile[y][x] = from_a;
    b_tile[x][y] = from_b;
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row < m && col < n) c[row * n + col] = __nv_bfloat16(sum);
}

extern "C" void run(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, const float* a_scale,
                    const float* b_scale, __nv_bfloat16* c, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  // The grid is one-dimensional because its y extent would end at 65535.
  const int64_t tiles = ((m + kTile - 1) / kTile) * ((n + kTile - 1) / kTile);
  gemm<<<unsigned(tiles), dim3(kTile, kTile), 0, stream>>>(a, b, a_scale, b_scale, c, m, n, k);
}
