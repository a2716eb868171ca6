// Two ways to launch that came with Hopper: in clusters, and before the previous kernel has ended.
// A failure is left for the caller to read with cudaGetLastError.
#pragma once

#include <cuda_runtime.h>

namespace {

// Asks about the code, not the card: a Hopper card may be running a build for an older target.
template <typename Kernel>
bool is_for_hopper(Kernel kernel) {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess && attributes.ptxVersion >= 90;
}

inline cudaLaunchAttribute clusters_of(unsigned blocks) {
  cudaLaunchAttribute attribute = {};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {blocks, 1, 1};
  return attribute;
}

// Lets a kernel's blocks start while the kernel before it runs, which hides the gap between them.
// They must call wait_for_previous_kernel before they read what it wrote.
template <typename Kernel>
cudaLaunchAttribute early_start(Kernel kernel) {
  cudaLaunchAttribute attribute = {};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = is_for_hopper(kernel);
  return attribute;
}

struct Grid {
  unsigned blocks, threads;
  size_t shared_bytes;
  cudaStream_t stream;
};

template <typename Kernel, typename... Arguments>
void launch_with(cudaLaunchAttribute attribute, Grid grid, Kernel kernel, Arguments... arguments) {
  const cudaLaunchConfig_t config = {grid.blocks, grid.threads, grid.shared_bytes,
                                     grid.stream, &attribute,   1};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

// The next kernel may start early once every block of this one has called this, or has ended.
__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace
