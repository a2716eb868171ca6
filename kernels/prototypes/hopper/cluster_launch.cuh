// Launching a kernel in clusters, and counting how many of them the device runs at a time.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include "wgmma/check.cuh"

namespace hopper_wgmma {
namespace {

template <auto Kernel, int Threads, int SharedBytes>
class ClusterLaunch {
 public:
  // The SM count would not tell, since a cluster cannot span two of the chip's groups of SMs.
  // The first call on a device also grants the kernel its shared memory, so it precedes `start`.
  static int resident_clusters(int cluster_size) {
    thread_local int ready_device = -1;
    thread_local std::array<int, kLargestCluster + 1> counts;
    if (const int device = current_device(); device != ready_device) {
      check(cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SharedBytes),
            "prepare the kernel, which needs compute capability 9.0");
      counts.fill(0);
      ready_device = device;
    }
    if (counts[cluster_size] == 0) {
      cudaLaunchAttribute shape = {};
      const cudaLaunchConfig_t launch = describe(1, cluster_size, shape);
      check(cudaOccupancyMaxActiveClusters(&counts[cluster_size], Kernel, &launch),
            "count the resident clusters");
    }
    return counts[cluster_size];
  }

  template <typename Params>
  static void start(int clusters, int cluster_size, const Params& params, cudaStream_t stream) {
    cudaLaunchAttribute shape = {};
    cudaLaunchConfig_t launch = describe(clusters, cluster_size, shape);
    launch.stream = stream;
    if (cluster_size == 1) launch.numAttrs = 0;  // Lone blocks start sooner without it.
    check(cudaLaunchKernelEx(&launch, Kernel, params), "launch the kernel");
  }

 private:
  static constexpr int kLargestCluster = 8;  // that needs no opt-in

  // `shape` must outlive the result, which points to it.
  static cudaLaunchConfig_t describe(int clusters, int cluster_size, cudaLaunchAttribute& shape) {
    shape.id = cudaLaunchAttributeClusterDimension;
    shape.val.clusterDim = {static_cast<unsigned>(cluster_size), 1, 1};
    cudaLaunchConfig_t launch = {};
    launch.gridDim = clusters * cluster_size;
    launch.blockDim = Threads;
    launch.dynamicSmemBytes = SharedBytes;
    launch.attrs = &shape;
    launch.numAttrs = 1;
    return launch;
  }
};

}  // namespace
}  // namespace hopper_wgmma
