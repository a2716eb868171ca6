// Decode attention on Hopper over a paged BF16 cache, at nearly the speed of reading the cache.
//
// There is little arithmetic, so the design is about keeping memory busy from start to end:
//
// - A block takes one KV head and up to 32 of the query heads that share it (attend.cuh).
// - The pages of all sequences are dealt evenly to as many warps as fill the card (deal.cuh). One
//   long sequence and a batch of mixed lengths take as long as the same bytes in any other shape.
// - Each warp streams its pages through a ring of its own (page_ring.cuh).
// - A sequence that lies within one warp's share is written at once. The others leave pieces, which
//   the same kernel merges at its end (merge.cuh, slice.cuh). The launch is cooperative, so all
//   blocks run at once and may wait for each other's pieces (mailbox.cuh).
//
// layout.cuh names the parts, and roles.cuh puts them together. Suits any batch, lengths and
// grouping of heads. It takes about 3 us more than a plain read, for finding the first page and for
// the merge, which shows on a cache of under 50 MB. A group of over 32 heads reads its pages again.
// Explained in: topic-decode-attention, skill-async-copy, skill-memory-ordering.
//
// Build with -gencode arch=compute_90a,code=sm_90a.
#include <algorithm>

#include "../../common/host.cuh"
#include "../wgmma/scratch.cuh"
#include "../wgmma/tensor_map.cuh"
#include "roles.cuh"

namespace {

// A column of more than two octets reads the pages fewer times, but leaves larger pieces to merge.
// That pays from about this many steps for each warp.
constexpr int kLongShare = 12;

template <int Octets>
__global__ void __launch_bounds__(kThreads, 1)
    attend_pages(const __grid_constant__ Plan plan, const __grid_constant__ Maps maps) {
  extern __shared__ __align__(alignof(Stage)) uint8_t shared_bytes[];
  const StepFinder finder(plan.cache.lengths, plan.cache.batch);
  // The shuffle tells the compiler that all lanes agree, so TMA's operands stay uniform.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
  if (warp >= COLLECTORS) {
    stream_share(*reinterpret_cast<SharedMemory<Octets>*>(shared_bytes), plan, maps, finder,
                 warp - COLLECTORS);
  } else {
    collect_pieces(plan, finder, warp);
  }
}

// With the fewest octets that hold a column's heads.
template <int Octets = 1>
void launch(const Plan& plan, const Maps& maps, dim3 grid, cudaStream_t stream) {
  if constexpr (Octets < kMaxOctets) {
    if (plan.column_heads > Octets * kOctetHeads)
      return launch<Octets + 1>(plan, maps, grid, stream);
  }
  constexpr int kBytes = sizeof(SharedMemory<Octets>);
  check(cudaFuncSetAttribute(attend_pages<Octets>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             kBytes),
        "ask for shared memory");
  cudaLaunchAttribute together = {};
  together.id = cudaLaunchAttributeCooperative;
  together.val.cooperative = grid.z > 1;
  const cudaLaunchConfig_t config = {grid, dim3(kThreads), kBytes, stream, &together, 1};
  check(cudaLaunchKernelEx(&config, attend_pages<Octets>, plan, maps), "launch the attention");
}

}  // namespace

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    const int32_t* page_table, const int32_t* lengths, __nv_bfloat16* o,
                    int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                    cudaStream_t stream) {
  const int table_width = ceil_div(seq, kPageSize);
  const int64_t pages = batch * table_width, width = kv_heads * kHeadDim;
  const bool long_shares = pages * kv_heads >= int64_t{kLongShare} * sm_count() * WARPS;
  const int group = heads / kv_heads;
  const int group_columns = ceil_div(group, (long_shares ? kMaxOctets : 2) * kOctetHeads);
  // A block for each SM, less those that would find no steps left.
  const int most_runs = std::max<int>(sm_count() / (kv_heads * group_columns), 1);
  const int full_share = ceil_div(pages, most_runs * WARPS);
  const int runs = ceil_div(pages, full_share * WARPS);

  // A line that L2 fetches for being a neighbour would not be evicted first.
  const auto map = [&](const __nv_bfloat16* data) {
    return hopper_wgmma::make_tensor_map<const __nv_bfloat16>(
        {data, pages * kPageSize, width, width}, kPageSize, kBoxDims,
        {/*swizzle=*/true, /*next_line=*/false});
  };
  const Maps maps = {map(k), map(v)};
  const Cache cache = {page_table, lengths, int(batch), table_width};
  const hopper_wgmma::Scratch<Mailbox> mailboxes(runs > 1 ? heads * runs * kSides : 0, stream);
  const int column_heads = ceil_div(group, group_columns);
  const Plan plan = {cache, q, o, mailboxes.data(), int(heads), group, column_heads, full_share};
  launch(plan, maps, dim3(kv_heads, group_columns, runs), stream);
}
