// Launching a kernel in clusters, and counting how many of them the device runs at a time.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include "check.cuh"
#include "hardware.cuh"

namespace hopper_wgmma {

struct ClusterGrid {
  dim3 blocks;
  dim3 cluster;
  int threads;
  int shared_bytes;

  // `shape` must outlive the result, which points to it.
  cudaLaunchConfig_t describe(cudaLaunchAttribute& shape, cudaStream_t stream) const {
    shape.id = cudaLaunchAttributeClusterDimension;
    shape.val.clusterDim = {cluster.x, cluster.y, cluster.z};
    return {blocks, dim3(threads), static_cast<size_t>(shared_bytes), stream, &shape, 1};
  }
};

// Readies a kernel for the current device and returns how many clusters run at a time, asking
// only once. The SM count would not tell: a cluster cannot span two of the chip's groups of SMs.
template <auto Function, int Threads, int SharedBytes>
int resident_clusters(int cluster_size) {
  thread_local int ready_device = -1;
  thread_local std::array<int, kMaxClusterSize + 1> counts;
  const int device = current_device();
  if (device != ready_device) {
    check(cudaFuncSetAttribute(Function, cudaFuncAttributeMaxDynamicSharedMemorySize, SharedBytes),
          "prepare the kernel, which needs compute capability 9.0");
    counts.fill(-1);
    ready_device = device;
  }
  if (counts[cluster_size] < 0) {
    cudaLaunchAttribute shape = {};
    const ClusterGrid one = {dim3(cluster_size), dim3(cluster_size), Threads, SharedBytes};
    const cudaLaunchConfig_t launch = one.describe(shape, nullptr);
    check(cudaOccupancyMaxActiveClusters(&counts[cluster_size], Function, &launch),
          "count the resident clusters");
  }
  return counts[cluster_size];
}

// resident_clusters must have readied the kernel, which grants it its shared memory.
template <typename Params>
void launch_clusters(void (*kernel)(Params), const ClusterGrid& grid, const Params& params,
                     cudaStream_t stream) {
  cudaLaunchAttribute shape = {};
  cudaLaunchConfig_t launch = grid.describe(shape, stream);
  // Lone blocks start sooner without the attribute.
  if (grid.cluster.x * grid.cluster.y * grid.cluster.z == 1) launch.numAttrs = 0;
  check(cudaLaunchKernelEx(&launch, kernel, params), "launch the kernel");
}

}  // namespace hopper_wgmma
