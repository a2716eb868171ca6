// c[m,n] = a[m,k] times the transpose of 4-bit weights, summed in FP32. Weight [j,p] is (q - 8) *
// scales[j,p/128], where q is a half of the byte b[j,p/2]: the low half for even p.
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A warp computes one element of c, and its lanes take every 32nd byte of the row of weights.
// To improve: load 16 bytes at a time, with many loads in flight; read each weight once for all
// rows of a, and a once for many rows of weights; turn two weights into BF16 with one bitwise
// instruction; and multiply on the tensor cores (mma.sync), scaling once for each group.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kWarps = 8;
constexpr int kGroup = 128;  // weights that share a scale

__global__ void gemm(const __nv_bfloat16* a, const uint8_t* b, const __nv_bfloat16* scales,
                     __nv_bfloat16* c, int64_t m, int64_t n, int64_t k) {
  const int64_t element = int64_t{blockIdx.x} * kWarps + threadIdx.y;
  if (element >= m * n) return;
  a += element / n * k;
  b += element % n * (k / 2);
  scales += element % n * (k / kGroup);

  float sum = 0;
  for (int64_t p = 2 * threadIdx.x; p < k; p += 2 * warpSize) {
    const int pair = b[p / 2];
    const float unscaled = float(a[p]) * (pair % 16 - 8) + float(a[p + 1]) * (pair / 16 - 8);
    sum += unscaled * float(scales[p / kGroup]);
  }
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (threadIdx.x == 0) c[element] = __nv_bfloat16(sum);
}

extern "C" void run(const __nv_bfloat16* a, const uint8_t* b, const __nv_bfloat16* scales,
                    __nv_bfloat16* c, int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  const int64_t blocks = (m * n + kWarps - 1) / kWarps;
  gemm<<<unsigned(blocks), dim3(32, kWarps), 0, stream>>>(a, b, scales, c, m, n, k);
}
