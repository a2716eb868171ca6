// What the three kernels' launches have in common.
#pragma once

#include <cuda_runtime.h>

#include "cluster_launch.cuh"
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

}  // namespace hopper_wgmma
