// Fits a team of threads to the length of a row, and launches the kernel for that team.
// A failed launch is left for the caller to read with cudaGetLastError.
// Explained in: routing-reduction-ROUTING, skill-register-pressure.
#pragma once

#include "../common/host.cuh"
#include "hopper_launch.cuh"
#include "row_kernels.cuh"

// The block size above which a row is split further. Smaller blocks mean more of them on an SM, in
// different phases; larger ones mean fewer blocks that wait for each other.
#ifndef ROW_THREADS
#define ROW_THREADS 256
#endif
// Chunks a thread, for a row that fits one such block. Four loads in flight hide the latency.
#ifndef ROW_SHORT_CHUNKS
#define ROW_SHORT_CHUNKS 4
#endif
// Chunks a thread, for longer rows. Eight fill half of its 64 registers.
#ifndef ROW_LONG_CHUNKS
#define ROW_LONG_CHUNKS 8
#endif

namespace {

static_assert(ROW_THREADS % kWarpSize == 0 && ROW_THREADS <= kMaxThreads,
              "ROW_THREADS must be from 1 to 32 whole warps");

// The most chunks that a lane of a group holds. A longer row goes to a block.
constexpr int kGroupChunks = 4;

// The threads, in whole warps, that each of `blocks` blocks needs to hold `slots` chunks in all.
inline int64_t threads_for(int64_t slots, int chunks, int blocks = 1) {
  return ceil_div(slots, int64_t{chunks} * blocks * kWarpSize) * kWarpSize;
}

template <typename Op, bool Ragged>
void launch_groups(const Rows& rows, const Op& op, cudaStream_t stream) {
  const int slots = int(rows.n / kWidth);
  // The shortest rows take half the chunks a lane, so that a group's access spans more of a line.
  const bool halve = slots <= kGroupChunks / 2 * (Ragged ? kEdgeThreads : kLineChunks);
  const int chunks = halve ? kGroupChunks / 2 : kGroupChunks;
  int lanes_log2 = 0;
  while (chunks << lanes_log2 < slots || (Ragged && 1 << lanes_log2 < kEdgeThreads)) ++lanes_log2;
  const auto kernel =
      halve ? row_per_group<Op, kGroupChunks / 2, Ragged> : row_per_group<Op, kGroupChunks, Ragged>;
  const unsigned blocks = unsigned(ceil_div(rows.count << lanes_log2, kGroupBlockThreads));
  kernel<<<blocks, kGroupBlockThreads, 0, stream>>>(rows, op, lanes_log2);
}

template <typename Op, bool Ragged>
void launch_clusters(Rows rows, const Op& op, unsigned blocks, unsigned threads,
                     cudaStream_t stream) {
  rows.ahead = int(ceil_div(int64_t{ROW_PREFETCH_KIB} * 1024 * sm_count(), rows.n * sizeof(Bf16)));
  launch_with(clusters_of(blocks), {unsigned(rows.count * blocks), threads, 0, stream},
              row_per_cluster<Op, ROW_LONG_CHUNKS, Ragged>, rows, op);
}

// Returns false, having launched nothing, if neither a block nor a cluster can hold a row.
template <typename Op, bool Ragged>
bool launch_on_chip(Rows rows, const Op& op, cudaStream_t stream) {
  rows.max_skew = rows.n % (kLineChunks * kWidth) == 0 ? 0 : kLineChunks - 1;
  const int64_t slots = rows.n / kWidth + rows.max_skew;
  if (const int64_t threads = threads_for(slots, ROW_SHORT_CHUNKS); threads <= ROW_THREADS) {
    row_per_block<Op, ROW_SHORT_CHUNKS, Ragged>
        <<<unsigned(rows.count), unsigned(threads), 0, stream>>>(rows, op);
    return true;
  }
  const auto cluster_kernel = row_per_cluster<Op, ROW_LONG_CHUNKS, Ragged>;
  const int max_blocks = is_for_hopper(cluster_kernel) ? kMaxClusterBlocks : 1;
  int blocks = 1;
  while (blocks < max_blocks && threads_for(slots, ROW_LONG_CHUNKS, blocks) > ROW_THREADS) {
    blocks *= 2;
  }
  const int64_t threads = threads_for(slots, ROW_LONG_CHUNKS, blocks);
  if (threads > kMaxThreads) return false;
  if (blocks == 1) {
    row_per_block<Op, ROW_LONG_CHUNKS, Ragged>
        <<<unsigned(rows.count), unsigned(threads), 0, stream>>>(rows, op);
  } else {
    launch_clusters<Op, Ragged>(rows, op, blocks, unsigned(threads), stream);
  }
  return true;
}

template <typename Op, bool Ragged>
void launch_two_passes(const Rows& rows, const Op& op, cudaStream_t stream) {
  using Summary = typename Op::Summary;
  const unsigned row_pieces = unsigned(ceil_div(rows.n, kPieceLength));
  const unsigned pieces = unsigned(rows.count * row_pieces);
  static Scratch<Summary> scratch;
  Summary* const summaries = scratch.reserve(pieces, stream);
  summarize_pieces<Op, Ragged>
      <<<pieces, kPieceThreads, 0, stream>>>(rows, op, row_pieces, summaries);
  merge_pieces<Op><<<unsigned(rows.count), kPieceThreads, 0, stream>>>(row_pieces, summaries);
  store_pieces<Op, Ragged><<<pieces, kPieceThreads, 0, stream>>>(rows, op, row_pieces, summaries);
}

template <typename Op, bool Ragged>
void launch_by_length(const Rows& rows, const Op& op, cudaStream_t stream) {
  if (rows.n / kWidth <= kWarpSize * kGroupChunks) {
    launch_groups<Op, Ragged>(rows, op, stream);
  } else if (!launch_on_chip<Op, Ragged>(rows, op, stream)) {
    launch_two_passes<Op, Ragged>(rows, op, stream);
  }
}

// Every tensor must start on a 16-byte boundary, as an allocation does. Its rows need not.
template <typename Op>
void launch_rows(const Op& op, const Bf16* x, Bf16* y, int64_t count, int64_t n,
                 cudaStream_t stream) {
  if (count == 0 || n == 0) return;
  const Rows rows = {x, y, count, n, /*max_skew=*/0};
  if (n % kWidth == 0) {
    launch_by_length<Op, false>(rows, op, stream);
  } else {
    launch_by_length<Op, true>(rows, op, stream);
  }
}

}  // namespace
