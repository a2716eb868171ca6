// Each pair rotated in FP64, and rounded once.
#include <cuda_bf16.h>

#include "../common/elementwise.cuh"

namespace {

struct RotatePair {
  Dense<__nv_bfloat16> x;
  Dense<const float> cosines, sines;

  __device__ void operator()(int64_t row, int64_t pair) const {
    const int64_t half = cosines.n, i = pair % half, col = pair / half * 2 * half + i;
    const double a = double(x(row, col)), b = double(x(row, col + half));
    x(row, col) = __nv_bfloat16(a * cosines(row, i) - b * sines(row, i));
    x(row, col + half) = __nv_bfloat16(b * cosines(row, i) + a * sines(row, i));
  }
};

}  // namespace

extern "C" void run(__nv_bfloat16* x, const float* cosines, const float* sines, int64_t rows,
                    int64_t n, int64_t dim, cudaStream_t stream) {
  for_each_element(RotatePair{{x, n}, {cosines, dim / 2}, {sines, dim / 2}}, rows, n / 2, stream);
}
