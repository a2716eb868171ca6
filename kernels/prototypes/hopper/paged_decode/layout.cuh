// How the work is divided among blocks and warps, and what a block keeps in shared memory.
//
// A column of the grid takes one KV head and up to four octets of the query heads that share it.
// Its blocks take consecutive runs of steps, and each streaming warp takes a share of a run.
#pragma once

#include "mailbox.cuh"
#include "page_ring.cuh"

// Warps that stream pages: one for each of an SM's schedulers.
#ifndef WARPS
#define WARPS 4
#endif

// Warps that collect pieces from other blocks. They come first in a block, since its first thread
// is the one that waits for the grid.
#ifndef COLLECTORS
#define COLLECTORS 4
#endif

namespace {

// The sums of four octets take half of a thread's registers.
constexpr int kMaxOctets = 4;
constexpr int kThreads = (COLLECTORS + WARPS) * kWarpSize;

struct Plan {
  Cache cache;
  const __nv_bfloat16* q;
  __nv_bfloat16* o;
  Mailbox* mailboxes;
  int heads;
  int group;         // query heads for each KV head
  int column_heads;  // the most of them that a column takes
  int full_share;    // a warp's steps, if every sequence fills its row of the page table
};

// A run can cut two sequences: one that began in an earlier run, and one that begins in this one.
enum Side { kBeganEarlier, kBeginsHere, kSides };

// The grid counts KV heads in x, the parts of a large group in y, and runs in z.
struct Column {
  int first_head, heads;
  Mailbox* mailboxes;

  __device__ explicit Column(const Plan& plan)
      : first_head(blockIdx.x * plan.group + blockIdx.y * plan.column_heads),
        heads(min(plan.group - int(blockIdx.y) * plan.column_heads, plan.column_heads)),
        mailboxes(plan.mailboxes + first_head * gridDim.z * kSides) {}

  // Where the column's heads of a sequence start, in q and in o.
  __device__ int64_t first_element(const Plan& plan, int sequence) const {
    return (int64_t{sequence} * plan.heads + first_head) * kHeadDim;
  }

  __device__ Mailbox& mailbox(int run, int side, int head) const {
    return mailboxes[(run * kSides + side) * heads + head];
  }
};

// A warp's steps, out of those of all sequences.
__device__ inline int share_of(int steps) {
  return (steps - 1u) / (gridDim.z * WARPS) + 1;
}

// What a warp has summed of one sequence.
template <int Octets>
struct Piece {
  static constexpr int kHeads = Octets * kOctetHeads;
  union {
    alignas(float4) float sums[kHeads][kHeadDim + 4];  // padded, for the banks
    typename Attention<Octets>::Stash stash;           // until the sums are written
  };
  float2 scales[kHeads];  // the anchor, and the sum of the weights

  // For a whole warp.
  __device__ Slice slice(int head) const {
    return {reinterpret_cast<const float4*>(sums[head])[threadIdx.x % kWarpSize], scales[head].x,
            scales[head].y};
  }
};

// A share cuts at most two sequences: its first and its last. Those between pass through the place
// of the last piece on their way out.
template <int Octets>
struct SharedMemory {
  Stage rings[WARPS][RING_PAGES];
  Piece<Octets> pieces[WARPS][2];
  Span spans[WARPS][2];  // where there is no piece, the sequence is -1
  uint64_t barriers[WARPS][RING_PAGES];
};

}  // namespace
