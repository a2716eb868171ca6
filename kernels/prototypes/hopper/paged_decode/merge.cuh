// Merges the pieces of the sequences that were cut: first within a block, and then among blocks.
//
// All blocks that hold a piece of a sequence share its merge, each taking a few dimensions of every
// piece. So a block reads about one piece's worth, in one trip to L2, into however many pieces the
// sequence was cut. The warps that post never wait for another block, so nothing can deadlock.
#pragma once

#include "layout.cuh"

// Pieces that a collector's lane asks for at once.
#ifndef MERGE_LOADS
#define MERGE_LOADS 4
#endif

namespace {

// For the streaming warps, which take the heads of the cut sequences in turn. Writes the sequences
// that lie within the block's run, and posts the others.
template <int Octets>
__device__ void merge_in_block(SharedMemory<Octets>& shared, const Plan& plan, const Column& column,
                               int run_steps, int warp) {
  static_assert(2 * WARPS <= kWarpSize, "a lane looks at each piece");
  const int lane = threadIdx.x % kWarpSize, first_step = blockIdx.z * run_steps;
  const int sequence = lane < 2 * WARPS ? shared.spans[lane / 2][lane % 2].sequence : -1;
  int head = warp;
#pragma unroll 1
  for (unsigned left = __ballot_sync(kAllLanes, sequence >= 0); left != 0; head -= column.heads) {
    const unsigned first = __ffs(left) - 1;
    const Span span = shared.spans[first / 2][first % 2];
    const unsigned pieces = __ballot_sync(kAllLanes, sequence == span.sequence);
    left &= ~pieces;
    const bool began_earlier = span.first<first_step, goes_on = span.end> first_step + run_steps;
#pragma unroll 1
    for (; head < column.heads; head += WARPS) {
      Slice slices[WARPS];
#pragma unroll
      for (int i = 0; i < WARPS; ++i) {
        if (pieces >> 2 * i & 3)
          slices[i] = shared.pieces[i][pieces >> (2 * i + 1) & 1].slice(head);
      }
      Slice total;
      total.add(slices);
      if (began_earlier || goes_on) {
        column.mailbox(blockIdx.z, began_earlier ? kBeganEarlier : kBeginsHere, head).post(total);
      } else {
        total.write(plan.o + column.first_element(plan, span.sequence) + head * kHeadDim, lane);
      }
    }
  }
}

// A sequence that has a piece in each of several runs, this block's among them.
struct Cut {
  int sequence, first_run, pieces = 0;
};

// Waits for slice number `index` of the pieces `first`, `first + step` and so on, and adds them.
__device__ inline void add_posted(Slice& total, const Column& column, const Cut& cut, int head,
                                  int index, int first, int step) {
  Slice slices[MERGE_LOADS];
  const Mailbox* boxes[MERGE_LOADS];
  bool awaited[MERGE_LOADS], any;
#pragma unroll
  for (int i = 0; i < MERGE_LOADS; ++i) {
    const int piece = first + i * step;
    boxes[i] =
        &column.mailbox(cut.first_run + piece, piece == 0 ? kBeginsHere : kBeganEarlier, head);
    awaited[i] = piece < cut.pieces;
  }
  do {
#pragma unroll
    for (int i = 0; i < MERGE_LOADS; ++i) {
      if (awaited[i]) slices[i] = boxes[i]->peek(index);
    }
    any = false;
#pragma unroll
    for (int i = 0; i < MERGE_LOADS; ++i) any |= awaited[i] = !has_arrived(slices[i]);
  } while (__any_sync(kAllLanes, any));
  total.add(slices);
}

// For the collectors of every block that holds a piece of the sequence. The more pieces there are,
// the more `ways` a warp's lanes divide them, and the fewer dimensions the warp takes.
__device__ inline void merge_among_blocks(const Plan& plan, const Column& column, const Cut& cut,
                                          int warp) {
  const int lane = threadIdx.x % kWarpSize;
  const int way_bits = min(32 - __clz((cut.pieces - 1u) / MERGE_LOADS), 5);
  const int ways = 1 << way_bits, width = kWarpSize >> way_bits, way = lane >> (5 - way_bits);
#pragma unroll 1
  for (int task = warp * cut.pieces + blockIdx.z - cut.first_run; task < column.heads * ways;
       task += COLLECTORS * cut.pieces) {
    const int head = task >> way_bits, index = (task & (ways - 1)) * width + (lane & (width - 1));
    __nv_bfloat16* const row = plan.o + column.first_element(plan, cut.sequence) + head * kHeadDim;
    Slice total;
#pragma unroll 1
    for (int first = 0; first < cut.pieces; first += MERGE_LOADS * ways) {
      add_posted(total, column, cut, head, index, first + way, ways);
    }
    total.add_across_lanes(width);
    if (way == 0) total.write(row, index);
  }
}

// The sequence that the block's run cuts on one side. With none, there are no pieces.
__device__ inline Cut find_cut(const StepFinder& finder, int steps, int side) {
  const unsigned run_steps = WARPS * share_of(steps);
  const int edge = (blockIdx.z + (side == kBeginsHere)) * run_steps;
  if (edge >= steps) return {};
  const Span span = span_of(finder.find(edge), edge);
  const int first_run = span.first / run_steps;
  if (span.first == edge || (side == kBeginsHere && first_run != blockIdx.z)) return {};
  return {span.sequence, first_run, int((span.end - 1) / run_steps) - first_run + 1};
}

}  // namespace
