// Each group's product in FP64, rounded once, and the groups that kernels are given.
#include <vector>

#include "../../harness/fill.cuh"
#include "../common/gemm_reference.cuh"

namespace {

// How rows choose their groups.
enum class Routing {
  kUniform,      // at random, as a balanced router does
  kSkewed,       // a few groups get most rows, and many get a few
  kMostlyEmpty,  // only every fifth group gets any
  kOneGroup,     // one gets them all
  kTileEdges,    // uniformly, but each end then moves to a multiple of 64, or one row off it
  kOneHot,       // one gets half, and all share the rest
  kCount
};

__device__ int64_t group_of(int64_t row, int64_t groups, Routing routing, uint64_t seed) {
  const uint64_t bits = warpsmith::random_bits(seed, row);
  const double share = double(bits >> 11) * 0x1p-53;
  const int64_t any = int64_t(share * groups);
  const int64_t favourite = seed % groups;
  switch (routing) {
    case Routing::kSkewed:
      return (favourite + int64_t(share * share * share * groups)) % groups;
    case Routing::kMostlyEmpty:
      return (favourite + any / 5 * 5) % groups;
    case Routing::kOneGroup:
      return favourite;
    case Routing::kOneHot:
      return bits % 2 ? favourite : any;
    default:
      return any;
  }
}

// One block counts each group's rows into `ends`, which starts as zeros, and sums the counts.
__global__ void route(int32_t* ends, int64_t groups, int64_t m, Routing routing, uint64_t seed) {
  for (int64_t row = threadIdx.x; row < m; row += blockDim.x) {
    atomicAdd(&ends[group_of(row, groups, routing, seed)], 1);
  }
  __syncthreads();
  if (threadIdx.x > 0) return;
  int64_t total = 0, end = 0;
  for (int64_t group = 0; group < groups; ++group) {
    total += ends[group];
    const int64_t near_edge =
        total / 64 * 64 + int64_t(warpsmith::random_bits(~seed, group) % 3) - 1;
    end = routing == Routing::kTileEdges && total < m ? min(max(end, near_edge), m) : total;
    ends[group] = int32_t(end);
  }
}

}  // namespace

extern "C" void prepare(__nv_bfloat16*, __nv_bfloat16*, int32_t* ends, int64_t groups, int64_t m,
                        int64_t, int64_t, uint64_t seed, int32_t variant, cudaStream_t stream) {
  route<<<1, 1024, 0, stream>>>(ends, groups, m, Routing(variant % int(Routing::kCount)), seed);
}

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, const int32_t* ends,
                    __nv_bfloat16* c, int64_t groups, int64_t, int64_t n, int64_t k,
                    cudaStream_t stream) {
  std::vector<int32_t> host_ends(groups);
  require(cudaMemcpyAsync(host_ends.data(), ends, groups * sizeof *ends, cudaMemcpyDeviceToHost,
                          stream),
          "reading the ends");
  require(cudaStreamSynchronize(stream), "reading the ends");
  for (int64_t group = 0, row = 0; group < groups; row = host_ends[group++]) {
    if (host_ends[group] == row) continue;
    gemm_reference<LayoutOfB::kNByK>(a + row * k, b + group * n * k, c + row * n,
                                     host_ends[group] - row, n, k, stream);
  }
}
