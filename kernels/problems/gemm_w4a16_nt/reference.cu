// The product with the exact weights in FP64, rounded once, and the scales that it is tried on.
#include "../../harness/fill.cuh"
#include "../common/gemm_reference.cuh"
#include "../common/w4a16_weights.cuh"

namespace {

// A scale has five significant bits, so that every weight fits BF16 exactly. Kernels that scale
// each weight and kernels that scale each group's sum then owe the same answer.
struct RandomScale {
  uint64_t seed;
  int octaves;
  bool either_sign;

  __device__ float operator()(int64_t, int64_t index) const {
    const uint64_t bits = warpsmith::random_bits(seed, index);
    const float scale = ldexpf(16 + bits % 16, -9 - int((bits >> 8) % octaves));
    return either_sign && (bits & 16) ? -scale : scale;
  }
};

}  // namespace

// Odd variants give neighbouring groups scales of either sign that differ by up to 4096 times.
extern "C" void prepare(__nv_bfloat16* a, uint8_t* b, __nv_bfloat16* scales, int64_t m, int64_t n,
                        int64_t k, uint64_t seed, int32_t variant, cudaStream_t stream) {
  const bool wide = variant % 2 == 1;
  assign(scales, RandomScale{seed, wide ? 12 : 3, wide}, 1, n * k / kWeightsPerScale, stream);
}

extern "C" void run(const __nv_bfloat16* a, const uint8_t* b, const __nv_bfloat16* scales,
                    __nv_bfloat16* c, int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  static Scratch<float> for_a, for_weights;
  float* wide_a = for_a.reserve(m * k);
  float* weights = for_weights.reserve(n * k);
  assign(wide_a, dense(a, k), m, k, stream);
  assign(weights, Dequantized{b, scales, k}, n, k, stream);
  gemm_reference<LayoutOfB::kNByK>(wide_a, weights, c, m, n, k, stream);
}
