// The same layer before it was quantized: the fastest of cuBLASLt's suggestions, on BF16 weights.
//
// A model would hold those weights already, so they are made once for each shape, from the first
// call's inputs. Later calls are timed on them, and their output is not the problem's answer.
#include "../../prototypes/common/cublaslt_gemm.cuh"
#include "../common/elementwise.cuh"
#include "../common/scratch.cuh"
#include "../common/w4a16_weights.cuh"

extern "C" void run(const __nv_bfloat16* a, const uint8_t* b, const __nv_bfloat16* scales,
                    __nv_bfloat16* c, int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  static Scratch<__nv_bfloat16> scratch;
  static int64_t held_n = 0, held_k = 0;
  __nv_bfloat16* weights = scratch.reserve(n * k);
  if (n != held_n || k != held_k) {
    assign(weights, Dequantized{b, scales, k}, n, k, stream);
    held_n = n;
    held_k = k;
  }
  cublaslt_gemm<LayoutOfB::kNByK>(a, weights, c, m, n, k, stream);
}
