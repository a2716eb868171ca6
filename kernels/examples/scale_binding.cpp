// The half of a PyTorch extension that knows about tensors. The page skill-torch-extension has the
// other half, which defines launch_scale in a .cu file with none of PyTorch's headers.

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

void launch_scale(const float* x, float* y, int64_t count, float factor, cudaStream_t stream);

at::Tensor scaled(const at::Tensor& x, double factor) {
  TORCH_CHECK(x.scalar_type() == at::kFloat, "x must be float32, not ", x.scalar_type());
  const c10::cuda::CUDAGuard on_its_device(x.device());
  const at::Tensor dense = x.contiguous();
  at::Tensor y = x.new_empty(x.sizes());
  if (y.numel() == 0) return y;  // An empty grid is an error.
  launch_scale(dense.const_data_ptr<float>(), y.mutable_data_ptr<float>(), y.numel(),
               static_cast<float>(factor), c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

TORCH_LIBRARY(example, library) {
  library.def("scaled(Tensor x, float factor) -> Tensor");
}

TORCH_LIBRARY_IMPL(example, CUDA, library) {
  library.impl("scaled", &scaled);
}
