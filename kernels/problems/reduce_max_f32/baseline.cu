// Each row's maximum by CUB.
#include <cmath>

#include "../common/reduce_baseline.cuh"

// CUB has a quicker path for its own functor, which has changed its name.
#if CUB_VERSION >= 200800
using Maximum = cuda::maximum<>;
#else
using Maximum = cub::Max;
#endif

extern "C" void run(const float* x, float* y, int64_t rows, int64_t n, cudaStream_t stream) {
  reduce_baseline(x, y, rows, n, Maximum{}, -INFINITY, stream);
}
