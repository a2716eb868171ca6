// Rotates every head of x[rows,n] in place. With a and b element i of a head's two halves:
//   a becomes a * cosines[r,i] - b * sines[r,i], and b becomes b * cosines[r,i] + a * sines[r,i]
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A thread takes one pair, so it loads twice as many bytes of the tables as of x.
// To improve: load 16 bytes from each half, and use one load of the tables for several heads.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;

__global__ void rotate(__nv_bfloat16* x, const float* cosines, const float* sines, int64_t pairs,
                       int64_t row_pairs, int64_t half) {
  const int64_t pair = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (pair >= pairs) return;
  const int64_t i = pair % half, angle = pair / row_pairs * half + i;
  __nv_bfloat16* head = x + 2 * (pair - i);
  const float a = float(head[i]), b = float(head[half + i]);
  head[i] = __nv_bfloat16(a * cosines[angle] - b * sines[angle]);
  head[half + i] = __nv_bfloat16(b * cosines[angle] + a * sines[angle]);
}

extern "C" void run(__nv_bfloat16* x, const float* cosines, const float* sines, int64_t rows,
                    int64_t n, int64_t dim, cudaStream_t stream) {
  const int64_t pairs = rows * n / 2;
  const unsigned blocks = unsigned((pairs + kThreads - 1) / kThreads);
  rotate<<<blocks, kThreads, 0, stream>>>(x, cosines, sines, pairs, n / 2, dim / 2);
}
