// Both gradients of RMSNorm from one read of dy and x, with the memory traffic of a copy.
//
// dx needs two sums along each row, and dweight a sum down each column. So one block stays on each
// SM, and each of its threads keeps the same columns for every row that it sees: their weights and
// their share of dweight live in registers. A ring in shared memory keeps the next rows in flight
// while a team of threads reduces the present one. At the end each block writes one partial row of
// dweight, and a second kernel adds those. There are no atomics, so every run gives the same bits.
//
// Suits sides of up to 2^30, and best many rows, next to which the partial rows are small. Rows of
// more than 16K elements are shared by a cluster. Beyond 128K, or without clusters, they are read
// twice. Both limits are a quarter lower if n is not a multiple of 8.
// Explained in: topic-norm-backward, skill-persistent-kernels, skill-async-copy.
#include <algorithm>
#include <numeric>

#include "../../common/host.cuh"
#include "walk_rows.cuh"

// Chunks a thread, for a row that a block can hold that way.
#ifndef BACKWARD_SHORT_CHUNKS
#define BACKWARD_SHORT_CHUNKS 2
#endif
// The same for longer rows. Four chunks take 80 of a thread's 128 registers.
#ifndef BACKWARD_LONG_CHUNKS
#define BACKWARD_LONG_CHUNKS 4
#endif
// Stages in the ring. More than two are slower.
#ifndef BACKWARD_STAGES
#define BACKWARD_STAGES 2
#endif
// One stage is enough if memory takes this many nanoseconds to fill it on every SM. It is then also
// faster: with more in flight, some SMs run far ahead of the rest and finish early.
#ifndef BACKWARD_COVER_NS
#define BACKWARD_COVER_NS 1200
#endif

namespace {

// The ends of a ragged row need the registers of one chunk.
template <bool Ragged>
constexpr int kLongChunks = std::max(BACKWARD_LONG_CHUNKS - Ragged, 1);

// Room for the row sums, which lie in shared memory beside the ring.
constexpr int kStaticSharedBytes = 2 * sizeof(WithinCluster::Inbox);

// A block has 16 barriers, and __syncthreads takes one.
constexpr int kNamedBarriers = 15;

// A ragged row is best read from the start of a cache line, so that no two warps share a sector.
// The count of walkers must then be a multiple of the alignment, which the SMs may not allow, and
// which rows that take more than two blocks seldom do. Short rows would gain too many idle places.
int alignment_for(int n) {
  constexpr int kLineElements = 64, kShortest = 16 * kLineElements;
  constexpr int kBlockPlaces = BACKWARD_THREADS * kLongChunks<true> * kWidth;
  if (n % kWidth == 0) return 1;
  const int blocks = ceil_div(n + kLineElements, kBlockPlaces);
  if (n < kShortest || blocks > 2) return kWidth;
  return std::gcd(kLineElements, sm_count() / blocks & -kWidth);
}

// The memory's peak rate, at two transfers a clock. Kept, since the driver is slow to give a clock.
double bytes_per_ns() {
  static const double rate = 2e-6 * device_attribute(cudaDevAttrMemoryClockRate) *
                             device_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
  return rate;
}

Scratch<float> partial_rows;

// Fits blocks to a problem, for one number of chunks a thread.
template <int Chunks, int Stages, bool Ragged>
class Plan {
 public:
  explicit Plan(const Tensors& tensors) : tensors_(tensors) {
    const int room = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kStaticSharedBytes;
    const int most = std::min(BACKWARD_THREADS, room / kThreadBytes / kWarpSize * kWarpSize);
    const int alignment = alignment_for(tensors.n);
    const int threads = ceil_div(tensors.n + alignment - 1, Chunks * kWidth);
    const int pieces = ceil_div(threads, most);
    // Whole warps, or a power of two within one.
    int team_threads = ceil_div(threads, pieces * kWarpSize) * kWarpSize;
    while (team_threads <= kWarpSize && team_threads / 2 >= threads) team_threads /= 2;
    // With few rows, smaller blocks reach more SMs.
    const int64_t warps = ceil_div(ceil_div(tensors.rows, sm_count()) * team_threads, kWarpSize);
    int teams = pieces > 1 ? 1 : std::min<int64_t>(most, warps * kWarpSize) / team_threads;
    if (team_threads > kWarpSize) teams = std::min(teams, kNamedBarriers);
    layout_ = {team_threads, teams, pieces, alignment, pieces * team_threads * Chunks * kWidth};
  }

  bool covers_latency() const {
    const int64_t row_bytes = 2 * sizeof(Bf16) * tensors_.n;
    return Stages * layout_.teams * row_bytes * sm_count() >= BACKWARD_COVER_NS * bytes_per_ns();
  }

  // What the busiest of an SM's four schedulers issues for a row, in chunks' worth of instructions.
  // A warp's part in the row's sums is worth about one.
  double work_for_row() const {
    const int64_t warps = ceil_div(layout_.teams * layout_.team_threads, 4 * kWarpSize);
    return warps * (Chunks + 1.0) / layout_.teams;
  }

  int team_threads() const { return layout_.team_threads; }
  int pieces() const { return layout_.pieces; }
  static bool has_clusters() { return is_for_hopper(kKernel<WithinCluster>); }

  template <typename Meeting>
  void launch(Meeting meeting, Bf16* dweight, cudaStream_t stream) const {
    constexpr bool kClustered = std::is_same_v<Meeting, WithinCluster>;
    const unsigned threads = layout_.teams * layout_.team_threads;
    cudaLaunchAttribute cluster = clusters_of(pieces());
    cudaLaunchConfig_t config = {unsigned(pieces()), threads,   threads * kThreadBytes, stream,
                                 &cluster,           kClustered};
    check(cudaFuncSetAttribute(kKernel<Meeting>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               config.dynamicSmemBytes),
          "reserve shared memory");
    int resident = sm_count() / pieces();
    if (kClustered) {
      int clusters = 0;
      check(cudaOccupancyMaxActiveClusters(&clusters, kKernel<Meeting>, &config), "count clusters");
      resident = std::min(resident, clusters);
    }
    const int walkers = walkers_for(resident);
    float* partials = partial_rows.reserve(int64_t{walkers} * layout_.places, stream);
    config.gridDim = walkers * pieces();
    cudaLaunchKernelEx(&config, kKernel<Meeting>, tensors_, layout_, meeting, partials);
    launch_with(early_start(add_partials<Ragged>),
                {unsigned(ceil_div(tensors_.n, kLineColumns)), kAddThreads, 0, stream},
                add_partials<Ragged>, partials, layout_, walkers, tensors_.n, dweight);
  }

 private:
  static constexpr int kThreadBytes = Stages * sizeof(RowPart<Chunks>);
  template <typename Meeting>
  static constexpr auto kKernel = walk_rows<Chunks, Stages, Ragged, Meeting>;

  // All of a team's rows must have the same shift, which rounds the count down to a multiple.
  int walkers_for(int resident) const {
    const int64_t needed = ceil_div(tensors_.rows, layout_.teams);
    const int multiple = layout_.alignment /
                         std::gcd<int64_t>(int64_t{layout_.teams} * tensors_.n, layout_.alignment);
    return std::min<int64_t>(needed, std::max(resident / multiple, 1) * multiple);
  }

  Tensors tensors_;
  Layout layout_;
};

// For a row that one block holds with the ring at its full depth.
template <int Chunks, bool Ragged>
void launch_blocks(const Tensors& tensors, Bf16* dweight, cudaStream_t stream) {
  if constexpr (!Ragged) {
    const Plan<Chunks, 1, false> one_stage(tensors);
    if (one_stage.covers_latency()) return one_stage.launch(WithinBlock{}, dweight, stream);
  }
  Plan<Chunks, BACKWARD_STAGES, Ragged>(tensors).launch(WithinBlock{}, dweight, stream);
}

// A smaller team reads too little of a cache line at a time.
constexpr int kLeastLongTeam = 16;

template <bool Ragged>
void launch_by_length(const Tensors& tensors, Bf16* dweight, cudaStream_t stream) {
  const Plan<BACKWARD_SHORT_CHUNKS, BACKWARD_STAGES, Ragged> short_rows(tensors);
  const Plan<kLongChunks<Ragged>, BACKWARD_STAGES, Ragged> long_rows(tensors);
  // Ragged rows take so many instructions that memory waits, unless the teams fit the block well.
  const bool long_fits_better = Ragged && long_rows.pieces() == 1 &&
                                long_rows.team_threads() >= kLeastLongTeam &&
                                long_rows.work_for_row() < short_rows.work_for_row();
  if (short_rows.pieces() == 1 && !long_fits_better) {
    return launch_blocks<BACKWARD_SHORT_CHUNKS, Ragged>(tensors, dweight, stream);
  }
  if (long_rows.pieces() == 1) {
    return launch_blocks<kLongChunks<Ragged>, Ragged>(tensors, dweight, stream);
  }
  if (long_rows.pieces() <= kMaxClusterBlocks && long_rows.has_clusters()) {
    return long_rows.launch(WithinCluster{}, dweight, stream);
  }
  static Scratch<RowSums> scratch;
  RowSums* of_rows = scratch.reserve(tensors.rows, stream);
  sum_rows<<<unsigned(tensors.rows), kMaxThreads, 0, stream>>>(tensors, of_rows);
  short_rows.launch(FromEarlierPass{of_rows, tensors.rows}, dweight, stream);
}

}  // namespace

extern "C" void run(const __nv_bfloat16* dy, const __nv_bfloat16* x, const __nv_bfloat16* weight,
                    __nv_bfloat16* dx, __nv_bfloat16* dweight, int64_t rows, int64_t n,
                    cudaStream_t stream) {
  const Tensors tensors = {dy, x, weight, dx, int(rows), int(n)};
  if (n % kWidth == 0) {
    launch_by_length<false>(tensors, dweight, stream);
  } else {
    launch_by_length<true>(tensors, dweight, stream);
  }
}
