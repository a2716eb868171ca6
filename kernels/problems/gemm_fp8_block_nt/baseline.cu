// The fastest of cuBLASLt's block-scaled algorithms, which need Hopper and cuBLAS 12.9. Shapes that
// they do not take go through zero-padded copies, which are part of the time.
#include "../../prototypes/common/cublaslt_gemm.cuh"
#include "../common/zero_padding.cuh"

extern "C" void run(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, const float* a_scale,
                    const float* b_scale, __nv_bfloat16* c, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  static Scratch<__nv_fp8_e4m3> for_a, for_b;
  static Scratch<float> for_a_scale, for_b_scale;
  static Scratch<__nv_bfloat16> for_c;
  const int64_t n_blocks = ceil_div(n, 128);
  const int64_t k_blocks = ceil_div(k, 128);
  // The library wants the rows of every matrix, the scales too, on 16-byte boundaries.
  const int64_t padded_m = ceil_div(m, 4) * 4;
  const int64_t padded_n = ceil_div(n, 16) * 16;
  const int64_t padded_k = ceil_div(k, 16) * 16;
  const int64_t padded_k_blocks = ceil_div(k_blocks, 4) * 4;

  const __nv_fp8_e4m3* padded_a = padded({a, m, k}, padded_m, padded_k, for_a, stream);
  const __nv_fp8_e4m3* padded_b = padded({b, n, k}, padded_n, padded_k, for_b, stream);
  const BlockScales scales = {
      padded({a_scale, k_blocks, m}, k_blocks, padded_m, for_a_scale, stream),
      padded({b_scale, n_blocks, k_blocks}, n_blocks, padded_k_blocks, for_b_scale, stream)};
  const bool c_fits = padded_m == m && padded_n == n;
  __nv_bfloat16* padded_c = c_fits ? c : for_c.reserve(padded_m * padded_n);
  cublaslt_gemm<LayoutOfB::kNByK>(padded_a, padded_b, padded_c, padded_m, padded_n, padded_k,
                                  stream, scales);
  if (!c_fits) assign(c, dense(padded_c, padded_n), m, n, stream);
}
