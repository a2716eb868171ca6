// The product of the scaled inputs in FP64, rounded once, and the scales that kernels are given.
#include "../../harness/fill.cuh"
#include "../common/gemm_reference.cuh"

namespace {

constexpr int64_t kBlock = 128;

// An FP8 matrix times its scales, each of which covers `rows_in_block` rows and kBlock columns.
struct Scaled {
  Dense<const __nv_fp8_e4m3> values;
  const float* scales;
  int64_t rows_in_block, row_stride, col_stride;

  __device__ double operator()(int64_t row, int64_t col) const {
    return double(values(row, col)) *
           scales[row / rows_in_block * row_stride + col / kBlock * col_stride];
  }
};

// The tolerance follows the whole output's size, so rows of c must stay comparable. Scales
// therefore differ a little between rows, and widely along k.
enum class Kind {
  kOrdinary,  // from 1/2 to 1
  kOpposed,   // 2^e times that in a and 2^-e in b, for e of up to 24 either way, by block of k
  kSloped,    // 2^-24 to 1 times that in a alone, by block of k, so that a few blocks dominate
  kSomeZero,  // one in four is 0, as for a block of zeros
  kCount
};

struct RandomScale {
  uint64_t seed;
  Kind kind;
  bool of_a;

  __device__ float operator()(int64_t row, int64_t col) const {
    using warpsmith::random_bits;
    const int64_t k_block = of_a ? row : col;
    const uint64_t bits = random_bits(random_bits(random_bits(seed, of_a), row), col);
    const float scale = exp2f(-0x1p-24f * float(bits >> 40));
    const int exponent = int(random_bits(random_bits(seed, 2), k_block) % 49) - 24;
    if (kind == Kind::kOpposed) return ldexpf(scale, of_a ? exponent : -exponent);
    if (kind == Kind::kSloped && of_a && k_block > 0) return ldexpf(scale, -abs(exponent));
    if (kind == Kind::kSomeZero && k_block > 0 && bits % 4 == 0) return 0;
    return scale;
  }
};

}  // namespace

extern "C" void prepare(__nv_fp8_e4m3*, __nv_fp8_e4m3*, float* a_scale, float* b_scale, int64_t m,
                        int64_t n, int64_t k, uint64_t seed, int32_t variant, cudaStream_t stream) {
  const Kind kind = Kind(variant % int(Kind::kCount));
  assign(a_scale, RandomScale{seed, kind, true}, ceil_div(k, kBlock), m, stream);
  assign(b_scale, RandomScale{seed, kind, false}, ceil_div(n, kBlock), ceil_div(k, kBlock), stream);
}

extern "C" void run(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, const float* a_scale,
                    const float* b_scale, __nv_bfloat16* c, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  static Scratch<double> for_a, for_b;
  double* scaled_a = for_a.reserve(m * k);
  double* scaled_b = for_b.reserve(n * k);
  assign(scaled_a, Scaled{dense(a, k), a_scale, 1, 1, m}, m, k, stream);
  assign(scaled_b, Scaled{dense(b, k), b_scale, kBlock, ceil_div(k, kBlock), 1}, n, k, stream);
  gemm_reference<LayoutOfB::kNByK>(scaled_a, scaled_b, c, m, n, k, stream);
}
