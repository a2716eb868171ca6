// The fastest of cuBLASLt's suggestions, with its accurate FP8 accumulation. It has no FP8
// algorithm for unaligned rows, so those shapes go through zero-padded copies, which are part of
// the time.
#include "../../prototypes/common/cublaslt_gemm.cuh"
#include "../common/zero_padding.cuh"

extern "C" void run(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, __nv_bfloat16* c, int64_t m,
                    int64_t n, int64_t k, cudaStream_t stream) {
  constexpr int64_t kMultiple = 16;  // what cuBLASLt's FP8 algorithms ask of n and k
  static Scratch<__nv_fp8_e4m3> for_a, for_b;
  static Scratch<__nv_bfloat16> for_c;
  const int64_t padded_n = ceil_div(n, kMultiple) * kMultiple;
  const int64_t padded_k = ceil_div(k, kMultiple) * kMultiple;
  const __nv_fp8_e4m3* padded_a = padded({a, m, k}, m, padded_k, for_a, stream);
  const __nv_fp8_e4m3* padded_b = padded({b, n, k}, padded_n, padded_k, for_b, stream);
  __nv_bfloat16* padded_c = padded_n == n ? c : for_c.reserve(m * padded_n);
  cublaslt_gemm<LayoutOfB::kNByK>(padded_a, padded_b, padded_c, m, padded_n, padded_k, stream);
  if (padded_c != c) assign(c, dense(padded_c, padded_n), m, n, stream);
}
