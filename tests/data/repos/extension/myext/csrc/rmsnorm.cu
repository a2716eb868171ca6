#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>
#include <torch/types.h>
#include "include/reduce.cuh"

template <typename T>
__global__ void rms_kernel(const T* x, const T* w, T* y, int n) {
  x += (size_t)blockIdx.x * n;
  y += (size_t)blockIdx.x * n;
  float s = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) s += float(x[i]) * float(x[i]);
  s = rsqrtf(block_sum(s) / n + 1e-6f);
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = T(float(x[i]) * s * float(w[i]));
}

torch::Tensor rmsnorm(torch::Tensor x, torch::Tensor w) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous());
  auto y = torch::empty_like(x);
  int n = x.size(-1);
  using T = at::BFloat16;
  rms_kernel<T><<<x.numel() / n, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<T>(), w.data_ptr<T>(), y.data_ptr<T>(), n);
  return y;
}

TORCH_LIBRARY(myext, m) {
  m.def("rmsnorm", &rmsnorm);
}
