// The k largest elements of each FP32 row, in order and with their columns, from little more than
// one read of the rows.
//
// Nearly every element loses, so the lane spends as little as it can on each: it takes maxima of
// groups of elements, and the k-th largest maximum then rules out almost everything else.
//   A short row with a small k goes to a warp, whose lanes are the groups (by_warp.cuh).
//   A long row is cut into segments. One kernel finds their maxima with the whole card, however few
//   the rows (segments.cuh), and a second reads only the best segments again (by_block.cuh).
//   Where k is too large a part of the row for that to pay, a block selects from the row itself.
//
// Suits any k, and rows of under 2^30 elements. The result is exact and the same on every run: ties
// go to the lower column, and NaN is above infinity. A k of many thousands is sorted by one block,
// which is slow if rows are few.
// Explained in: topic-top-k, skill-warp-primitives, skill-atomic-reduction, skill-dependent-launch.
#include <algorithm>

#include "../../common/host.cuh"
#include "by_block.cuh"
#include "by_warp.cuh"

// A selection may leave this many keys beyond k, and k / 8 more. They save passes, and cost
// sorting.
#ifndef TOPK_SLACK
#define TOPK_SLACK 24
#endif
// The least n / k at which segments are used.
#ifndef TOPK_SEGMENT_RATIO
#define TOPK_SEGMENT_RATIO 32
#endif

namespace {

static_assert(TOPK_SEGMENT_RATIO >= 1 << kShortestSegmentLog2, "a row must have k segments");
static_assert(TOPK_SCAN_THREADS % kWarpSize == 0, "TOPK_SCAN_THREADS must be whole warps");

// Every card from sm_80 on can give a block this much shared memory, beside the selection's counts.
constexpr size_t kListBytes = 96 << 10;

template <int Elements = 1>
void launch_warps(const Selection& task, cudaStream_t stream) {
  if constexpr (Elements < kLaneMostElements) {
    if (task.n > Elements * kWarpSize) return launch_warps<2 * Elements>(task, stream);
  }
  const unsigned blocks = unsigned(ceil_div(task.rows, TOPK_BLOCK_ROWS));
  select_by_warp<Elements><<<blocks, TOPK_BLOCK_ROWS * kWarpSize, 0, stream>>>(task);
}

// Selection reads n / length maxima and then k * length elements, which this makes about equal.
int segment_length_log2(const Selection& task) {
  int log2 = kShortestSegmentLog2;
  while (log2 < kLongestSegmentLog2 && int64_t{task.k} << 2 * log2 < task.n) ++log2;
  return log2;
}

// A thread for each chunk, and for each key to sort, is quickest for one row. Once the rows fill
// the card, up to eight times fewer are better, since fewer then wait at each barrier.
unsigned threads_for(const Selection& task, int64_t elements) {
  const int64_t quickest = std::max<int64_t>(ceil_div(elements, kFloats), task.k);
  const int64_t share = int64_t{sm_count()} * kSelectMostThreads / task.rows;
  const int64_t threads = std::clamp(share, ceil_div(quickest, 8), quickest);
  return unsigned(std::min<int64_t>(ceil_div(threads, kWarpSize) * kWarpSize, kSelectMostThreads));
}

Segments scan_segments(const Selection& task, cudaStream_t stream) {
  static Scratch<float> scratch;
  const int log2 = segment_length_log2(task);
  const int span = task.n + (task.n % kFloats == 0 ? 0 : kFloats - 1);
  const int in_row = int(ceil_div(span, kFloats << log2)) * kFloats;
  const Segments segments = {log2, in_row, scratch.reserve(task.rows * in_row, stream)};
  const unsigned row_blocks = unsigned(ceil_div(in_row << log2, kScanLength));
  find_maxima<<<unsigned(task.rows * row_blocks), TOPK_SCAN_THREADS, 0, stream>>>(task, segments,
                                                                                  row_blocks);
  return segments;
}

template <typename Kernel>
Kernel with_room_for_lists(Kernel kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kListBytes),
        "reserve shared memory");
  return kernel;
}

template <bool Spilled>
void launch_with_lists(const Selection& task, const Lists& lists, cudaStream_t stream) {
  const unsigned rows = unsigned(task.rows);
  const size_t shared_bytes = Spilled ? 0 : lists.bytes();
  if (task.n / task.k < TOPK_SEGMENT_RATIO) {
    const auto kernel = with_room_for_lists(select_in_row<Spilled>);
    kernel<<<rows, threads_for(task, task.n), shared_bytes, stream>>>(task, lists);
    return;
  }
  const Segments segments = scan_segments(task, stream);
  const int64_t elements =
      std::max<int64_t>(segments.in_row, int64_t{task.k} << segments.length_log2);
  const auto kernel = with_room_for_lists(select_in_segments<Spilled>);
  launch_with(early_start(kernel), {rows, threads_for(task, elements), shared_bytes, stream},
              kernel, task, segments, lists);
}

void launch_blocks(const Selection& task, cudaStream_t stream) {
  // The extra quarter is for segments that hold more than one element above their floor.
  const int limit = std::min(task.k + task.k / 8 + TOPK_SLACK, task.n);
  Lists lists = {limit, limit + limit / 4, nullptr};
  if (lists.bytes() <= kListBytes) return launch_with_lists<false>(task, lists, stream);
  static Scratch<Key> scratch;
  lists.spill = scratch.reserve(task.rows * 2 * lists.capacity, stream);
  launch_with_lists<true>(task, lists, stream);
}

}  // namespace

extern "C" void run(const float* x, float* values, int64_t* indices, int64_t rows, int64_t n,
                    int64_t k, cudaStream_t stream) {
  if (rows == 0 || k == 0) return;
  const Selection task = {x, values, indices, rows, int(n), int(k)};
  if (k <= kWarpMostK && n <= kLaneMostElements * kWarpSize) {
    launch_warps(task, stream);
  } else {
    launch_blocks(task, stream);
  }
}
