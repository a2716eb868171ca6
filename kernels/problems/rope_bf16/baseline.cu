// A copy with the traffic of x read and written, and of both tables read. No argument is that long,
// so both ends are scratch.
#include <cuda_bf16.h>

#include "../common/copy_baseline.cuh"
#include "../common/scratch.cuh"

extern "C" void run(__nv_bfloat16* /*x*/, const float* /*cosines*/, const float* /*sines*/,
                    int64_t rows, int64_t n, int64_t dim, cudaStream_t stream) {
  static Scratch<__nv_bfloat16> from, to;
  const int64_t count = rows * (n + dim);
  copy_elements(from.reserve(count), to.reserve(count), count, stream);
}
