// Decode attention on Hopper over a paged BF16 cache, at nearly the speed of reading the cache.
//
// There is little arithmetic, so the design is about keeping memory busy from start to end:
//
// - A warp takes one KV head and up to 16 of the query heads that share it (attend.cuh). A team has
//   a warp for every head, and so reads whole pages.
// - The pages of all sequences are dealt evenly to as many teams as fill the card (deal.cuh). One
//   long sequence and a batch of mixed lengths take as long as the same bytes in any other shape.
// - Each warp streams its pages through a ring of its own (page_ring.cuh). Warps never meet.
// - A sequence that lies within one team's share is written at once. The others leave pieces, which
//   a second kernel merges (merge.cuh).
//
// Suits any batch, lengths and grouping of heads. It takes 6 to 10 us more than a plain read, for
// finding the first page, for the slowest warps to finish and for the merge.
// Explained in: topic-attention, skill-async-copy, skill-dependent-launch.
//
// Build with -gencode arch=compute_90a,code=sm_90a.
#include <algorithm>

#include "../../common/host.cuh"
#include "../wgmma/scratch.cuh"
#include "../wgmma/tensor_map.cuh"
#include "merge.cuh"
#include "page_ring.cuh"

// Warps on an SM: one for each of its schedulers. More would make more teams, and so more pieces.
#ifndef WARPS
#define WARPS 4
#endif

namespace {

struct Plan {
  int batch, heads;
  int group;        // query heads for each KV head
  int group_warps;  // warps that share them
  int team_warps, teams;
  int full_share;  // a team's steps, if every sequence fills its row of the page table
};

struct SharedMemory {
  Stage stages[WARPS][RING_PAGES];
  uint64_t barriers[WARPS][RING_PAGES];
};

// Which entries a warp needs depends on the lengths. While those are on their way, the grid brings
// the whole table to L2, a sector for each thread.
__device__ void prefetch_table(const int32_t* page_table, int entries) {
  constexpr int kSectorEntries = 32 / sizeof(int32_t);
  const int entry = (threadIdx.x * gridDim.x + blockIdx.x) * kSectorEntries;
  if (entry < entries) asm volatile("prefetch.global.L2 [%0];" ::"l"(page_table + entry));
}

__device__ void write_output(const Attention& attention, int heads, __nv_bfloat16* rows) {
  attention.finish(heads, [&](int head, int dim, float2 sums, float, float weight) {
    const float scale = weight == 0 ? 0 : __fdividef(1, weight);
    *reinterpret_cast<uint32_t*>(rows + head * kHeadDim + dim) =
        pack_bf16(sums.x * scale, sums.y * scale);
  });
}

__device__ void write_piece(const Attention& attention, int heads, const Pieces& pieces,
                            int64_t index) {
  attention.finish(heads, [&](int head, int dim, float2 sums, float maximum, float weight) {
    *reinterpret_cast<float2*>(pieces.sums + (index + head) * kHeadDim + dim) = sums;
    if (dim == 0) pieces.scales[index + head] = {maximum, weight};
  });
}

__global__ void __launch_bounds__(WARPS* kWarpSize, 1)
    attend_pages(const __grid_constant__ Cache cache, const __nv_bfloat16* q, __nv_bfloat16* o,
                 Pieces pieces, Plan plan) {
  extern __shared__ __align__(alignof(SharedMemory)) uint8_t shared_bytes[];
  SharedMemory& shared = *reinterpret_cast<SharedMemory*>(shared_bytes);
  // The shuffle tells the compiler that all lanes agree, so TMA's operands stay uniform.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
  const int team = (blockIdx.x * WARPS + warp) / plan.team_warps;
  const int member = (blockIdx.x * WARPS + warp) % plan.team_warps;
  const int kv_head = member / plan.group_warps;
  const int skipped_heads = member % plan.group_warps * kWarpHeads;
  const int first_head = kv_head * plan.group + skipped_heads;
  const int heads = min(plan.group - skipped_heads, kWarpHeads);
  PageRing ring(shared.stages[warp], shared.barriers[warp], cache, kv_head);

  // If all rows of the table turn out to be full, a step's number is its entry's. The first page
  // can then set out before the search below has ended.
  const int entries = plan.batch * cache.table_width;
  prefetch_table(cache.page_table, entries);
  const int likely_page = __ldg(cache.page_table + min(team * plan.full_share, entries - 1));
  const Deal deal(cache.lengths, plan.batch, plan.teams);
  const int first = team * deal.share, steps = min(deal.steps - first, deal.share);
  if (steps <= 0) return;
  if (deal.steps == entries) ring.prefetch(likely_page);

  const Span span = deal.containing(first);
  Cursor at = {span.sequence, first - span.first, cache.lengths[span.sequence]};
  ring.start(at, steps);
  const auto first_element = [&] {
    return (int64_t{at.sequence} * plan.heads + first_head) * kHeadDim;
  };
  Attention attention;
  attention.begin(q + first_element(), heads);
  ptx::release_next_kernel();

  bool from_start = at.page == 0;
  for (int step = 0;; ++step) {
    const Stage& stage = ring.wait(step);
    attention.add(stage.keys, stage.values, at.tokens());
    ring.refill(step);

    const bool ends = at.ends_sequence(), last = step + 1 == steps;
    if (ends && from_start) {
      write_output(attention, heads, o + first_element());
    } else if (ends || last) {
      write_piece(attention, heads, pieces, pieces.index(team, at.sequence, first_head));
    }
    if (last) return;
    at.advance(cache.lengths);
    if (ends) {
      attention.begin(q + first_element(), heads);
      from_start = true;
    }
  }
}

Plan make_plan(int batch, int heads, int kv_heads, int pages) {
  Plan plan = {batch, heads, heads / kv_heads};
  plan.group_warps = ceil_div(plan.group, kWarpHeads);
  plan.team_warps = kv_heads * plan.group_warps;
  plan.teams = std::clamp<int>(sm_count() * WARPS / plan.team_warps, 1, ceil_div(pages, MIN_SHARE));
  plan.full_share = share_of(pages, plan.teams);
  return plan;
}

}  // namespace

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    const int32_t* page_table, const int32_t* lengths, __nv_bfloat16* o,
                    int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                    cudaStream_t stream) {
  const int table_width = ceil_div(seq, kPageSize);
  const int64_t pages = batch * table_width, width = kv_heads * kHeadDim;
  const auto map = [&](const __nv_bfloat16* data) {
    return hopper_wgmma::make_tensor_map<const __nv_bfloat16>(
        {data, pages * kPageSize, width, width}, kPageSize, kBoxDims);
  };
  const Cache cache = {map(k), map(v), page_table, lengths, table_width};
  const Plan plan = make_plan(batch, heads, kv_heads, pages);

  const int64_t count = plan.teams > 1 ? Pieces::count(plan.teams, batch, heads) : 0;
  const hopper_wgmma::Scratch<float> sums(count * kHeadDim, stream);
  const hopper_wgmma::Scratch<float2> scales(count, stream);
  const Pieces pieces = {sums.data(), scales.data(), plan.heads};

  check(cudaFuncSetAttribute(attend_pages, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(SharedMemory)),
        "ask for shared memory");
  const unsigned blocks = ceil_div(plan.teams * plan.team_warps, WARPS);
  attend_pages<<<blocks, WARPS * kWarpSize, sizeof(SharedMemory), stream>>>(cache, q, o, pieces,
                                                                            plan);
  check(cudaGetLastError(), "launch the attention");
  if (plan.teams > 1) launch_merge(pieces, lengths, o, batch, plan.teams, stream);
}
