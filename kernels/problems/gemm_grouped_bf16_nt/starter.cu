// The rows of a[m,k] from ends[g - 1] up to ends[g], times the transpose of b[g][n,k], are the same
// rows of c[m,n]. All are BF16, summed in FP32. `ends` is on the device, and a group may be empty.
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A block computes one tile of c, a thread one element. A tile never spans two groups, so the host
// launches enough blocks for any grouping, and each finds its own group or leaves.
// To improve: use the tensor cores (wgmma on Hopper) with larger tiles, load the next tiles (TMA)
// while multiplying these, and let one persistent block on each SM walk through the groups.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kTile = 16;

__global__ void gemm(const __nv_bfloat16* a, const __nv_bfloat16* b, const int32_t* ends,
                     __nv_bfloat16* c, int64_t groups, int64_t n, int64_t k) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile + 1];  // padded, since it is written by columns
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int64_t tiles_across = (n + kTile - 1) / kTile;
  const int64_t first_col = blockIdx.x % tiles_across * kTile;

  int64_t tile_row = blockIdx.x / tiles_across;
  int64_t group = 0, start = 0;
  for (; group < groups; start = ends[group++]) {
    const int64_t tiles_down = (ends[group] - start + kTile - 1) / kTile;
    if (tile_row < tiles_down) break;
    tile_row -= tiles_down;
  }
  if (group == groups) return;
  const int64_t row = start + tile_row * kTile + y;
  const bool row_is_ours = row < ends[group];
  const int64_t b_row = first_col + y;
  b += group * n * k;

  float sum = 0;
  for (int64_t p = 0; p < k; p += kTile) {
    // Zeros stand in for whatever lies past an edge.
    a_tile[y][x] = row_is_ours && p + x < k ? float(a[row * k + p + x]) : 0.0f;
    b_tile[x][y] = b_row < n && p + x < k ? float(b[b_row * k + p + x]) : 0.0f;
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row_is_ours && first_col + x < n) c[row * n + first_col + x] = __nv_bfloat16(sum);
}

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, const int32_t* ends,
                    __nv_bfloat16* c, int64_t groups, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  // Each group adds at most one partial tile. The grid's y extent would end at 65535.
  const int64_t tiles = (m / kTile + groups) * ((n + kTile - 1) / kTile);
  gemm<<<unsigned(tiles), dim3(kTile, kTile), 0, stream>>>(a, b, ends, c, groups, n, k);
}
