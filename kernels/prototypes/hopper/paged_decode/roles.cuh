// What the two kinds of warp do: some stream pages, and the others collect other blocks' pieces.
//
// The collectors have nothing to do until the end. So they find out early which pieces they will
// need, and are already asking for them when those are posted.
#pragma once

#include <cooperative_groups.h>

#include <utility>

#include "merge.cuh"

namespace {

// A named barrier, at which the streaming warps arrive once their rings are filling.
constexpr int kStreaming = 1;

// Brings the start of an array to L2, a sector for each collector's thread of the grid.
template <typename T>
__device__ void prefetch(const T* data, int64_t count) {
  constexpr int kSectorElements = 32 / sizeof(T);
  const int sector = (threadIdx.x * gridDim.z + blockIdx.z) * gridDim.x + blockIdx.x;
  if (sector * kSectorElements < count) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(data + sector * kSectorElements));
  }
}

// The grid meets so that no block looks into a mailbox before it has been cleared. The meeting has
// two halves, and passes while the pages stream. All threads of a block must make both calls.
class GridMeeting {
 public:
#if CUDART_VERSION < 12040
  // Older toolkits have only the whole meeting.
  __device__ GridMeeting() {
    if (gridDim.z > 1) cooperative_groups::this_grid().sync();
  }
  __device__ void wait() { __syncthreads(); }
#else
  __device__ GridMeeting() {
    if (gridDim.z > 1) token_ = cooperative_groups::this_grid().barrier_arrive();
  }
  __device__ void wait() {
    if (gridDim.z > 1) {
      cooperative_groups::this_grid().barrier_wait(std::move(token_));
    } else {
      __syncthreads();
    }
  }

 private:
  cooperative_groups::grid_group::arrival_token token_;
#endif
};

template <int Octets>
__device__ void write_piece(const Attention<Octets>& attention, Piece<Octets>& piece) {
  attention.finish([&](int head, int dim, float sum, float anchor, float weight) {
    piece.sums[head][dim] = sum;
    if (dim == 0) piece.scales[head] = {anchor, weight};
  });
}

template <int Octets>
__device__ void stream_share(SharedMemory<Octets>& shared, const Plan& plan, const Maps& maps,
                             const StepFinder& finder, int warp) {
  // Only a block's first thread signals the grid, so the meeting needs no code for that here.
  __builtin_assume(threadIdx.x + threadIdx.y + threadIdx.z != 0);
  const Cache& cache = plan.cache;
  const int lane = threadIdx.x % kWarpSize, index = blockIdx.z * WARPS + warp;
  // If all rows of the table turn out to be full, a step's number is its entry's, and there is no
  // need to search. What follows from that is worked out while the lengths are on their way.
  const unsigned likely = index * plan.full_share;
  PageRing ring(shared.rings[warp], shared.barriers[warp], cache, maps, blockIdx.x, likely);
  if (lane < 2) shared.spans[warp][lane].sequence = -1;
  Cursor at = {int(likely / cache.table_width), int(likely % cache.table_width)};
  at.length = cache.lengths[min(at.sequence, cache.batch - 1)];
  GridMeeting meeting;
  const int steps = finder.count();
  int share = plan.full_share;
  if (steps != cache.batch * cache.table_width) {
    share = share_of(steps);
    if (index * share < steps) at = finder.find(index * share);
  }
  const int first = index * share, end = min(first + share, steps);
  if (first < end) ring.start(at, end - first);
  ptx::named_arrive(kStreaming, kThreads);

  const Column column(plan);
  Attention<Octets> attention(shared.pieces[warp][1].stash);
#pragma unroll 1
  for (int step = first; step < end;) {
    const Span span = span_of(at, step);
    const int64_t first_element = column.first_element(plan, at.sequence);
    __syncwarp();  // All lanes have read the piece that the stash may overwrite.
    attention.begin(plan.q + first_element, column.heads);
    const int stop = min(span.end, end);
#pragma unroll 1
    for (int tokens = at.length - at.page * kPageSize; step < stop; ++step, tokens -= kPageSize) {
      attention.add(ring.front(), tokens, [&] { ring.pop(); });
    }
    const int place = span.first >= first;  // 0 if the sequence began in an earlier share
    Piece<Octets>& piece = shared.pieces[warp][place];
    __syncwarp();
    write_piece(attention, piece);
    __syncwarp();
    if (span.first >= first && span.end <= end) {
#pragma unroll 4
      for (int head = 0; head < column.heads; ++head) {
        piece.slice(head).write(plan.o + first_element + head * kHeadDim, lane);
      }
    } else if (lane == place) {
      shared.spans[warp][place] = span;
    }
    if (step < end) at = {at.sequence + 1, 0, cache.lengths[at.sequence + 1]};
  }
  meeting.wait();  // which is a meeting of the block as well
  merge_in_block(shared, plan, column, WARPS * share, warp);
}

__device__ void collect_pieces(const Plan& plan, const StepFinder& finder, int warp) {
  const Cache& cache = plan.cache;
  // Which entries and queries a warp needs depends on the lengths, so all three set out at once.
  prefetch(cache.page_table, cache.batch * cache.table_width);
  prefetch(cache.lengths, cache.batch);
  prefetch(plan.q, int64_t{cache.batch} * plan.heads * kHeadDim);
  const Column column(plan);
  if (gridDim.z > 1)
    clear(&column.mailbox(blockIdx.z, 0, 0), kSides * column.heads, COLLECTORS * kWarpSize);
  GridMeeting meeting;
  // Waiting for the grid empties L1, where the streaming warps expect the lengths as they start.
  ptx::named_sync(kStreaming, kThreads);
  const int steps = finder.count();
  Cut earlier, here;
#pragma unroll 1
  for (int side = 0; side < kSides; ++side) {
    earlier = here;
    here = find_cut(finder, steps, side);
  }
  meeting.wait();  // which also waits for the block's streaming warps to end
#pragma unroll 1
  for (int side = 0; side < kSides; ++side) {
    const Cut cut = side == kBeganEarlier ? earlier : here;
    // The two sides give their first tasks to different warps.
    const int turn = side == kBeganEarlier ? warp : COLLECTORS - 1 - warp;
    if (cut.pieces > 0) merge_among_blocks(plan, column, cut, turn);
  }
}

}  // namespace
