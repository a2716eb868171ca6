// A copy with the traffic of two tensors read and one written: one and a half tensors each way. It
// moves scratch, since the operands would take two copies, and the gap between them would be timed.
#include <cuda_bf16.h>

#include "../common/copy_baseline.cuh"
#include "../common/scratch.cuh"

extern "C" void run(const __nv_bfloat16* /*dy*/, const __nv_bfloat16* /*x*/,
                    const __nv_bfloat16* /*weight*/, __nv_bfloat16* /*dx*/,
                    __nv_bfloat16* /*dweight*/, int64_t rows, int64_t n, cudaStream_t stream) {
  static Scratch<__nv_bfloat16> from, to;
  const int64_t count = rows * n * 3 / 2;
  copy_elements(from.reserve(count), to.reserve(count), count, stream);
}
