// The kernels of an operator that reduces a row to a summary, then maps each element with it.
// They differ in who shares a row: part of a warp, a block, a cluster, or unrelated blocks.
// Explained in: routing-reduction-ROUTING, hw-foundation-memory-hierarchy.
//
// An operator supplies:
//   Summary, empty()          what a row reduces to, and the summary of no elements
//   kPadding                  the bits of an element that changes no summary
//   summarize(slice)          the summary of one thread's elements
//   merge(a, b)               of two summaries
//   across_lanes(s, lanes)    of a group of lanes, given to each of them
//   output(summary)           the function from an element of x to one of y,
//   kWeighted, weight         and whether that is then multiplied by weight[column]
//   kLabelled                 whether each row has a label. If so, the operator also supplies:
//   for_row(row)              itself, with that row's label
//   reads()                   whether the row's elements matter
//   marked_column()           the one column that the label singles out,
//   marked_output(x, summary) and the element of y there, called by one thread alone
#pragma once

#include "slice.cuh"
#include "team_reduce.cuh"

// How far ahead of its loads a cluster prefetches, in KiB for each SM of the card, or 0 for not at
// all. It must pass the rows that are already being loaded, yet L2 must keep a row until its turn.
// On an H100, 40 and 112 are both worse than none.
#ifndef ROW_PREFETCH_KIB
#define ROW_PREFETCH_KIB 72
#endif

namespace {

// Groups never meet at a barrier, so a small block suffices, and it frees its registers sooner.
constexpr int kGroupBlockThreads = 128;

// The piece of a row that a block takes when the row is read twice.
constexpr int kPieceThreads = 256;
constexpr int kPieceChunks = 4;
constexpr int kPieceLength = kPieceThreads * kPieceChunks * kWidth;

// Comes before the row's loads, so that the label is the first to arrive.
template <typename Op>
__device__ Op with_label(const Op& op, int64_t row) {
  if constexpr (Op::kLabelled) {
    return op.for_row(row);
  } else {
    return op;
  }
}

// Only the kernels for long rows ask. A short row loses more by waiting for its label before it
// loads than it could save.
template <typename Op>
__device__ bool reads_row(const Op& op) {
  if constexpr (Op::kLabelled) {
    return op.reads();
  } else {
    return true;
  }
}

// Asks L2 for one block's share of a row that a later cluster will load. A cluster has no loads in
// flight while it reduces and stores, and this keeps memory busy meanwhile.
template <typename Op>
__device__ void prefetch_share(const Rows& rows, const Op& op, int64_t row, int rank, int blocks) {
  if (row >= rows.count || !reads_row(with_label(op, row))) return;
  const int share = int(rows.n) / blocks;
  prefetch_to_l2(rows.x, row * rows.n + rank * share, share);
}

// 2^lanes_log2 neighbouring lanes share a row, and shuffles alone reduce it.
template <typename Op, int Chunks, bool Ragged>
__global__ void __launch_bounds__(kGroupBlockThreads)
    row_per_group(Rows rows, Op op, int lanes_log2) {
  const int lanes = 1 << lanes_log2;
  const int64_t row = (int64_t{blockIdx.x} * kGroupBlockThreads + threadIdx.x) >> lanes_log2;
  // A group past the last row takes an empty span, since its warp's shuffles still need it.
  const Span span = {row, 0, row < rows.count ? int(rows.n) : 0};
  op = with_label(op, min(row, rows.count - 1));
  const Slice<Op, Chunks, Ragged> slice(rows, span, {int(threadIdx.x) & (lanes - 1), lanes});
  slice.store(rows, op, Op::across_lanes(Op::summarize(slice), lanes));
}

// The launch bound holds a thread to 64 registers, so an SM has room for at least four blocks of
// 256, and the loads of some are in flight while others compute and store.
template <typename Op, int Chunks, bool Ragged>
__global__ void __launch_bounds__(kMaxThreads) row_per_block(Rows rows, Op op) {
  op = with_label(op, blockIdx.x);
  const Slice<Op, Chunks, Ragged> slice(rows, {blockIdx.x, 0, int(rows.n)},
                                        {int(threadIdx.x), int(blockDim.x)});
  slice.store(rows, op, reduce_block<Op>(Op::summarize(slice)));
}

// Launched only from a build for sm_90 or later; earlier targets have no such instructions.
template <typename Op, int Chunks, bool Ragged>
__global__ void __launch_bounds__(kMaxThreads, 1) row_per_cluster(Rows rows, Op op) {
#if __CUDA_ARCH__ >= 900
  __shared__ ClusterExchange<Op> exchange;
  const int blocks = __clusterSizeInBlocks(), rank = __clusterRelativeBlockRank();
  exchange.open(blocks);
  const Team team = {int(rank * blockDim.x + threadIdx.x), int(blocks * blockDim.x)};
  const Op row_op = with_label(op, __clusterIdx().x);
  const Slice<Op, Chunks, Ragged> slice(rows, {__clusterIdx().x, 0, int(rows.n)}, team,
                                        reads_row(row_op));
  exchange.announce();
  if (ROW_PREFETCH_KIB > 0 && threadIdx.x == 0) {
    prefetch_share(rows, op, __clusterIdx().x + rows.ahead, rank, blocks);
  }
  const auto summary = exchange.reduce(reduce_block<Op>(Op::summarize(slice)), rank, blocks);
  slice.store(rows, row_op, summary);
#endif
}

template <typename Op, bool Ragged>
__device__ Slice<Op, kPieceChunks, Ragged> load_piece(const Rows& rows, const Op& op,
                                                      unsigned index, unsigned row_pieces) {
  const int64_t column = int64_t{index % row_pieces} * kPieceLength;
  const int length = int(min(rows.n - column, int64_t{kPieceLength}));
  return {
      rows, {index / row_pieces, column, length}, {int(threadIdx.x), kPieceThreads}, reads_row(op)};
}

// The first pass over rows that do not fit on chip.
template <typename Op, bool Ragged>
__global__ void __launch_bounds__(kPieceThreads)
    summarize_pieces(Rows rows, Op op, unsigned row_pieces, typename Op::Summary* summaries) {
  op = with_label(op, blockIdx.x / row_pieces);
  const auto slice = load_piece<Op, Ragged>(rows, op, blockIdx.x, row_pieces);
  const auto summary = reduce_block<Op>(Op::summarize(slice));
  if (threadIdx.x == 0) summaries[blockIdx.x] = summary;
}

// A block to a row: leaves the row's summary in place of its first piece's.
template <typename Op>
__global__ void __launch_bounds__(kPieceThreads)
    merge_pieces(unsigned row_pieces, typename Op::Summary* summaries) {
  summaries += blockIdx.x * row_pieces;
  auto summary = Op::empty();
  for (unsigned i = threadIdx.x; i < row_pieces; i += kPieceThreads) {
    summary = Op::merge(summary, summaries[i]);
  }
  summary = reduce_block<Op>(summary);
  if (threadIdx.x == 0) summaries[0] = summary;
}

// The second pass runs backwards, to begin with what the first left in L2.
template <typename Op, bool Ragged>
__global__ void __launch_bounds__(kPieceThreads)
    store_pieces(Rows rows, Op op, unsigned row_pieces, const typename Op::Summary* summaries) {
  const unsigned index = gridDim.x - 1 - blockIdx.x;
  const auto summary = summaries[index - index % row_pieces];
  op = with_label(op, index / row_pieces);
  load_piece<Op, Ragged>(rows, op, index, row_pieces).store(rows, op, summary);
}

}  // namespace
