// Stands in where there is no PyTorch: cuBLASLt's batched product, as if the groups were equal.
// It ignores `ends` and any rows left over, so it is only timed, and has the easier task.
#include "../../prototypes/common/cublaslt_gemm.cuh"

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, const int32_t*,
                    __nv_bfloat16* c, int64_t groups, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  const int32_t batches = int32_t(std::min(groups, m));
  cublaslt_gemm<LayoutOfB::kNByK>(a, b, c, m / batches, n, k, stream, {}, batches);
}
