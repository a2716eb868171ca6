// What the three kernels' launches have in common.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include "check.cuh"
#include "config.cuh"
#include "padding.cuh"
#include "plan.cuh"
#include "tensor_map.cuh"

namespace hopper_wgmma {

template <typename Ops>
struct Problem {
  Matrix<const typename Ops::Element> a;
  Matrix<const typename Ops::Element> b;
  Matrix<typename Ops::Output> c;
};

template <typename Ops>
using Launch = void (*)(const Problem<Ops>&, const Shape&, const Plan&, cudaStream_t);

// Runs a launch that needs every row of every matrix aligned for TMA.
template <typename Ops, Launch<Ops> Aligned>
void launch_padded(const Problem<Ops>& problem, const Shape& shape, const Plan& plan,
                   cudaStream_t stream) {
  const Padded a(problem.a, stream), b(problem.b, stream);
  const Padded c(problem.c, stream);
  a.copy_in();
  b.copy_in();
  Aligned({a.matrix(), b.matrix(), c.matrix()}, shape, plan, stream);
  c.copy_out();
}

// `attribute` must outlive the result, which points to it.
inline cudaLaunchConfig_t cluster_launch(dim3 grid, dim3 cluster, int threads, int shared_bytes,
                                         cudaStream_t stream, cudaLaunchAttribute& attribute) {
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  // A lone block needs no cluster launch.
  const unsigned attributes = cluster.x * cluster.y * cluster.z > 1;
  return {grid, dim3(threads), static_cast<size_t>(shared_bytes), stream, &attribute, attributes};
}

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
    cudaLaunchAttribute attribute = {};
    cudaLaunchConfig_t launch =
        cluster_launch(cluster_size, cluster_size, Threads, SharedBytes, nullptr, attribute);
    launch.numAttrs = 1;
    check(cudaOccupancyMaxActiveClusters(&counts[cluster_size], Function, &launch),
          "count the resident clusters");
  }
  return counts[cluster_size];
}

}  // namespace hopper_wgmma
