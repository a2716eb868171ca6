// RMS normalization of each row of a BF16 matrix, in FP32, with the memory traffic of a copy.
//
// A row is read once, into the registers of part of a warp, a block or a cluster (launch_rows.cuh
// chooses), and stays there while its squares are summed. All rows share the weights, so those
// come from the caches, and stay out of registers until the output needs them.
//
// Suits any shape, and best rows that are multiples of 8, whose weights load 16 bytes at a time.
// Rows of more than about 512K elements (64K on cards without clusters) are read twice.
// Explained in: skill-vectorized-access, skill-warp-primitives, skill-register-pressure.
#include "../launch_rows.cuh"

namespace {

struct RmsNorm {
  using Summary = float;  // the sum of squares

  static constexpr unsigned short kPadding = 0;
  static constexpr bool kWeighted = true;
  static constexpr bool kLabelled = false;
  static constexpr float kEpsilon = 1e-6f;  // as the problem defines it

  const Bf16* weight;
  float inverse_n;

  __device__ static float empty() { return 0.0f; }

  template <typename Slice>
  __device__ static float summarize(const Slice& slice) {
    float2 sums = {};
    slice.for_each_pair([&](unsigned pair) {
      const float2 x = widen(pair);
      sums.x += x.x * x.x;
      sums.y += x.y * x.y;
    });
    return sums.x + sums.y;
  }

  __device__ static float merge(float a, float b) { return a + b; }
  __device__ static float across_lanes(float sum, int lanes) { return sum_lanes(sum, lanes); }

  __device__ auto output(float squares) const {
    const float scale = rsqrtf(squares * inverse_n + kEpsilon);
    return [=](float x) { return x * scale; };
  }
};

}  // namespace

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t rows, int64_t n, cudaStream_t stream) {
  launch_rows(RmsNorm{weight, 1.0f / float(n)}, x, y, rows, n, stream);
}
