#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

__global__ void swiglu(const __nv_bfloat16* gate, const __nv_bfloat16* up, __nv_bfloat16* y,
                       int64_t count) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float g = float(gate[i]);
  y[i] = __nv_bfloat16(g / (1.f + expf(-g)) * float(up[i]));
}

extern "C" void run(const __nv_bfloat16* gate, const __nv_bfloat16* up, __nv_bfloat16* y,
                    int64_t rows, int64_t n, cudaStream_t stream) {
  const int64_t count = rows * n;
  swiglu<<<unsigned((count + 255) / 256), 256, 0, stream>>>(gate, up, y, count);
}
