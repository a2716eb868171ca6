// Softmax of each row of a BF16 matrix, in FP32, with the memory traffic of a copy.
//
// A row is read once, into the registers of part of a warp, a block or a cluster (launch_rows.cuh
// chooses). Each thread sums exponentials against its own maximum, and the sums are rescaled as
// they meet, so one reduction yields both the maximum and the sum. The exponentials are computed
// again for the output, which keeps the row packed in half the registers. That makes about 12
// instructions an element, 2 of them on the special-function unit, where an H100's memory leaves
// time for about 40 and 5.
//
// Suits any shape, odd vocabulary sizes included. Rows of more than about 512K elements (64K on
// cards without clusters) are read twice. Elements of minus infinity, as a mask leaves, give zero.
// Explained in: skill-vectorized-access, skill-warp-primitives, skill-register-pressure.
#include "../exponentials.cuh"
#include "../launch_rows.cuh"

namespace {

struct Softmax : Exponentials {
  static constexpr bool kWeighted = false;
  static constexpr bool kLabelled = false;

  __device__ auto output(Summary row) const {
    const float scale = __fdividef(1.0f, row.sum);
    return [=](float x) { return exp_below(x, row.maximum) * scale; };
  }
};

}  // namespace

extern "C" void run(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t rows, int64_t n,
                    cudaStream_t stream) {
  launch_rows(Softmax{}, x, y, rows, n, stream);
}
