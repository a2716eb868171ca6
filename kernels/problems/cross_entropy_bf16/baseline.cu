// A copy of the logits to the gradient: the traffic of a kernel that reads each row once.
#include <cuda_bf16.h>

#include "../common/copy_baseline.cuh"

extern "C" void run(const __nv_bfloat16* logits, const int64_t* /*labels*/, float* /*loss*/,
                    __nv_bfloat16* gradient, int64_t rows, int64_t n, cudaStream_t stream) {
  copy_elements(logits, gradient, rows * n, stream);
}
