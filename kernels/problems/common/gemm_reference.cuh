// The references' matrix product: widen the inputs, multiply in FP64, and round once.
// The product is cuBLASLt's, since a plain kernel would take most of a judgement's time.
#pragma once

#include <cstdint>

#include "../../prototypes/common/cublaslt_gemm.cuh"
#include "elementwise.cuh"
#include "scratch.cuh"

namespace {

template <typename T>
const double* widened(const T* x, int64_t count, Scratch<double>& scratch, cudaStream_t stream) {
  double* wide = scratch.reserve(count);
  assign(wide, dense(x, count), 1, count, stream);
  return wide;
}

inline const double* widened(const double* x, int64_t, Scratch<double>&, cudaStream_t) {
  return x;
}

template <LayoutOfB Layout = LayoutOfB::kKByN, typename In, typename Out>
void gemm_reference(const In* a, const In* b, Out* c, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  static cublasLtHandle_t handle = nullptr;
  if (handle == nullptr) require(cublasLtCreate(&handle), "creating a handle");
  static Scratch<double> for_a, for_b, for_c;
  const double* wide_a = widened(a, m * k, for_a, stream);
  const double* wide_b = widened(b, k * n, for_b, stream);
  double* wide_c = for_c.reserve(m * n);

  const RowMajorProduct product(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, Layout, m, n, k);
  const double one = 1;
  const double zero = 0;
  // The library's default algorithm will do: tuning would cost more time than it saves.
  require(cublasLtMatmul(handle, product.operation, &one, wide_b, product.b, wide_a, product.a,
                         &zero, wide_c, product.c, wide_c, product.c, /*algo=*/nullptr,
                         /*workspace=*/nullptr, 0, stream),
          "multiplying in FP64");
  assign(c, dense(wide_c, n), m, n, stream);
}

}  // namespace
