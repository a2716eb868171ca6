// CUB's scan for one row, and its scan by key for several. The keys are computed from the index, so
// they add no memory traffic.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_scan.cuh>

#include "../common/cub_baseline.cuh"

namespace {

template <typename Index>
struct RowOf {
  Index n;

  __host__ __device__ Index operator()(Index index) const { return index / n; }
};

struct SameRow {
  template <typename Index>
  __host__ __device__ bool operator()(Index a, Index b) const {
    return a == b;
  }
};

}  // namespace

extern "C" void run(const float* x, float* y, int64_t rows, int64_t n, cudaStream_t stream) {
  run_cub(rows * n, [&](void* scratch, size_t& bytes, auto count) {
    if (rows == 1) return cub::DeviceScan::InclusiveSum(scratch, bytes, x, y, count, stream);
    using Index = decltype(count);
    const auto keys = thrust::make_transform_iterator(thrust::make_counting_iterator(Index{0}),
                                                      RowOf<Index>{Index(n)});
    return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, keys, x, y, count, SameRow{}, stream);
  });
}
