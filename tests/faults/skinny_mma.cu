// gemm_bf16_nt for m up to 32, on tensor cores, with too few bytes in flight to fill the memory.
// n and k are multiples of 16.
#include <cuda_bf16.h>

#include <cstdint>

constexpr int kWarps = 4, kTiles = 4;

// Each word holds two elements. The rows of b are the instruction's 16, and those of a its 8.
__global__ void multiply(const uint2* a, const uint2* b, __nv_bfloat16* c, int m, int n, int k) {
  const int row = (blockIdx.x * kWarps + threadIdx.x / 32) * 16 + threadIdx.x % 32 / 4;
  const int part = threadIdx.x % 4;
  if (row >= n) return;
  float sums[kTiles][4] = {};
#pragma unroll 1
  for (int at = part; at < k / 4; at += 4) {
    const uint2 upper = b[int64_t{row} * (k / 4) + at];  // fault
    const uint2 lower = b[int64_t{row + 8} * (k / 4) + at];
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      const uint2 x = a[min(8 * tile + row % 8, m - 1) * (k / 4) + at];
      float* sum = sums[tile];
      asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
          "{%8,%9}, {%0,%1,%2,%3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(x.x), "r"(x.y));
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * kTiles; ++i) {
    const int token = i / 4 * 8 + 2 * part + i % 2;
    if (token < m) c[int64_t{token} * n + row + i % 4 / 2 * 8] = sums[i / 4][i % 4];
  }
}

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c, int64_t m,
                    int64_t n, int64_t k, cudaStream_t stream) {
  multiply<<<(n / 16 + kWarps - 1) / kWarps, 32 * kWarps, 0, stream>>>(
      reinterpret_cast<const uint2*>(a), reinterpret_cast<const uint2*>(b), c, m, n, k);
}
