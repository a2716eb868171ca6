// The sizes that follow from a plan for the elastic kernel, worked out on the host.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "../config.cuh"
#include "../options.cuh"
#include "../plan.cuh"
#include "../plan_options.cuh"
#include "../schedule.cuh"

namespace hopper_wgmma::elastic {

// wgmma's left operand has 64 rows, and its right one any number of octets up to 32. A tile's
// height counts the first, and its width the second.
constexpr int kMmaRows = 64;
constexpr int kOctet = 8;
constexpr int kMaxOctets = 32;

// A thread has four sums for each octet. ../wgmma.cuh says which.
using Sums = float[4 * kMaxOctets];
constexpr int kWarpRows = kMmaRows / kWarpgroupWarps;
// An MN-major right operand has loops of its own, so to compile sooner its widths go in larger
// steps.
constexpr int kMnMajorOctets = 2;
// In a tall tile a consumer has two sets of 64 rows, each with half of its registers. It loads less
// than two tiles of half the height, which matters where those would be 72 to 128 wide.
constexpr int kTallHeight = 256;
// Narrow tiles leave straight from registers, wide ones through TMA, and the middle ones either
// way.
constexpr int kMaxDirectWidth = kMaxOctets / 2 * kOctet;

// A thread takes hundreds of cycles to issue a step's loads, which is longer than a small tile
// takes to use them. So a and b have two producer warps each, which take the steps in turn.
constexpr int kOperands = 2;
constexpr int kTurns = 2;
constexpr int kProducers = kOperands * kTurns;
constexpr int kMaxConsumers = 2;
constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpThreads;
constexpr int kMaxThreads = kMaxConsumers * kWarpgroupThreads + kProducers * kWarpThreads;

// A slice is as much of K as fills a swizzled row with 16-bit values, and a box is as many rows.
constexpr int kSliceK = kSwizzleRowBytes / 2;
constexpr int kBoxBytes = kMmaRows * kSwizzleRowBytes;
constexpr int kBoxOctets = kSliceK / kOctet;

// A warp's FP32 sums for one octet. Two octets make a square, 16 by 16.
constexpr int kOctetBytes = kWarpRows * kOctet * sizeof(float);

// The barriers take the block's first bytes: two for each stage, then one for each consumer warp.
constexpr int kMaxStages = ELASTIC_STAGES;
constexpr int kBarriersBytes = kSwizzleBytes;
static_assert((2 * kMaxStages + kMaxConsumers * kWarpgroupWarps) * 8 <= kBarriersBytes);

// The widths, in octets, that one kernel has loops for. A single kernel could have them all, but a
// call's code is as cold as its data, and each jump on the way to its loop is a trip to memory.
template <int Least, int Most, bool Tall = false>
struct Size {
  static constexpr int kLeast = Least;
  static constexpr int kMost = Most;
  static constexpr bool kTall = Tall;
};
using Narrow = Size<1, kBoxOctets>;
using Middle = Size<kBoxOctets + 1, kMaxOctets / 2>;
using Wide = Size<kMaxOctets / 2 + 1, kMaxOctets>;
using Tall = Size<kBoxOctets + 1, kMaxOctets / 2, true>;

// Divides by a multiplication. A true division would hold up the first load by a hundred cycles.
class Divisor {
 public:
  explicit Divisor(uint32_t value = 1) : value_(value), inverse_((1ull << 63) / value + 1) {}

  __device__ int2 quotient_and_rest(int x) const {
    const int quotient = __umul64hi(2ull * static_cast<uint32_t>(x), inverse_);
    return {quotient, x - quotient * value_};
  }

 private:
  int value_;
  uint64_t inverse_;
};

// One operand's part of a slice.
struct Feed {
  int offset;  // In bytes, as is the next.
  int bytes;
  int share;  // The rows of a box that each sharer fetches.
};

struct Layout {
  bool swapped, tall;
  int tile_m, tile_n, down, across, parts;
  int octets, consumers;

  // A job is one cluster's work. Jobs are numbered band by band, as in ../schedule.cuh, but down a
  // band they go in panels several jobs wide. The hardware starts consecutive lone blocks in one
  // group of SMs, and merges that group's requests for a line, so they should cover a square.
  int job_rows, job_cols, jobs, waves, clusters;
  int band_rows, whole_bands, panel_cols, whole_panels;
  Divisor by_band, by_panel, by_last_band_panel, by_panel_cols, by_last_panel_cols;
  // TMA is slow to fill rows beyond a matrix with zeros, so a tile that would cross an edge moves
  // back. It then overlaps its neighbour, and both store the same bits there.
  Tile last_tile;

  // A stage is `depth` slices, each the left operand and then the right one. A step takes a stage.
  Feed a, b;
  int right_offset, slice_bytes, depth, stage_bytes, stages;
  int steps, steps_each, steps_extra;
  int early_steps;  // Those that are loaded before the producers start: see load_early.
  bool evicts_b;

  // After the ring come each consumer's buffers for C, or the inbox for the other parts' sums.
  bool staged = false, inbox_in_ring = false;
  int ring_bytes, buffers = 0, warp_inbox_bytes = 0, shared_bytes;

  Layout(const Shape& shape, const Plan& plan)
      : swapped(plan.swapped),
        tile_m(plan.tile_m),
        tile_n(plan.tile_n),
        down(plan.down),
        across(plan.across),
        parts(plan.parts),
        octets(width() / kOctet) {
    tall = height() == kTallHeight;
    consumers = tall ? kMaxConsumers : ceil_div(height(), kMmaRows);
    order_jobs(shape, plan.resident_clusters);
    lay_out_stage(shape);
    // TMA stores 64 rows of the left operand, so a tile with fewer must end with the matrix.
    const bool whole_boxes = height() % kMmaRows == 0 || height() >= (swapped ? shape.n : shape.m);
    staged = parts == 1 && width() > kSliceK && whole_boxes;
    lay_out_block();
    const int unit = shape.b_along_k ? kOctet : swapped ? kMmaRows : kMnMajorOctets * kOctet;
    suits_wgmma_ = tile_m % kOctet == 0 && tile_n % unit == 0 && consumers <= kMaxConsumers &&
                   (tall ? staged && octets <= kMaxOctets / 2 : octets <= kMaxOctets);
  }

  bool is_possible() const {
    const bool has_way_out = parts > 1 ? waves == 1 : staged || width() <= kMaxDirectWidth;
    return suits_wgmma_ && has_way_out && parts <= steps && stages >= 2 &&
           shared_bytes <= kSharedLimitBytes;
  }

  __host__ __device__ int height() const { return swapped ? tile_n : tile_m; }
  __host__ __device__ int width() const { return swapped ? tile_m : tile_n; }
  __host__ __device__ int sharers() const { return down * across; }
  __host__ __device__ int cluster_size() const { return sharers() * parts; }
  int threads() const { return consumers * kWarpgroupThreads + kProducers * kWarpThreads; }

 private:
  void order_jobs(const Shape& shape, int resident_clusters) {
    job_rows = ceil_div(shape.m, down * tile_m);
    job_cols = ceil_div(shape.n, across * tile_n);
    jobs = job_rows * job_cols;
    waves = ceil_div(jobs, resident_clusters);
    clusters = ceil_div(jobs, waves);
    // Bands of equal height, near that which RASTER_GROUP gives the fixed tilings.
    const int bands = std::max((shape.m / (128 * RASTER_GROUP) + 1) / 2, 1);
    band_rows = ceil_div(job_rows, bands);
    whole_bands = job_rows / band_rows;
    panel_cols = cluster_size() > 1 || band_rows <= 4 ? 1 : panel_width(tile_m, tile_n);
    whole_panels = job_cols / panel_cols;
    by_band = Divisor(band_rows * job_cols);
    by_panel = Divisor(band_rows * panel_cols);
    by_last_band_panel = Divisor(std::max(job_rows % band_rows, 1) * panel_cols);
    by_panel_cols = Divisor(panel_cols);
    by_last_panel_cols = Divisor(std::max(job_cols % panel_cols, 1));
    last_tile = last_tile_of(shape.m, shape.n, tile_m, tile_n);
    // With one band, b is done with after its wave, and should not push a or C out of L2. Rows of
    // b that only one job reads stream a little faster that way too.
    evicts_b = (bands == 1 && waves > 1 && shape.m < shape.n) || (job_rows == 1 && shape.b_along_k);
  }

  void lay_out_stage(const Shape& shape) {
    // An MN-major box is a slice deep and 64 wide, so its sharers each fetch a part of the depth.
    const int b_box_rows = shape.b_along_k ? tile_n : kSliceK;
    const int a_bytes = tile_m * kSwizzleRowBytes;
    const int b_bytes = ceil_div(tile_n, b_box_rows) * b_box_rows * kSwizzleRowBytes;
    right_offset = swapped ? b_bytes : a_bytes;
    a = {swapped ? right_offset : 0, a_bytes, tile_m / across};
    b = {swapped ? 0 : right_offset, b_bytes, b_box_rows / down};
    slice_bytes = a_bytes + b_bytes;
    // With few rows a slice is over in a moment, and several can share the cost of the barriers.
    constexpr int kMostBytes = 36 * 1024;
    depth = 1;
    while (shape.m <= kMmaRows && depth < 4 && 2 * depth * slice_bytes <= kMostBytes &&
           4 * depth * parts * kSliceK <= shape.k) {
      depth *= 2;
    }
    stage_bytes = depth * slice_bytes;
    steps = ceil_div(shape.k, depth * kSliceK);
    steps_each = steps / parts;
    steps_extra = steps % parts;
  }

  void lay_out_block() {
    constexpr int kRoom = kSharedLimitBytes - kSwizzleBytes - kBarriersBytes;
    const int boxes = ceil_div(octets, kBoxOctets) * (tall ? 2 : 1);
    const int buffer_bytes = consumers * kBoxBytes;
    int beside_ring = 0;
    int over_ring = 0;
    if (parts > 1) {
      warp_inbox_bytes =
          ceil_div(ceil_div(octets, 2), parts) * parts * std::min(octets, 2) * kOctetBytes;
      const int inbox_bytes = consumers * kWarpgroupWarps * warp_inbox_bytes;
      // An inbox of its own saves the cluster a meeting, but must leave the ring enough.
      inbox_in_ring = inbox_bytes > kRoom / 3;
      (inbox_in_ring ? over_ring : beside_ring) = inbox_bytes;
    } else if (staged) {
      // The last tile can leave through the ring. The others need two buffers, and get more as far
      // as that leaves four stages.
      over_ring = boxes * buffer_bytes;
      const int spare = (kRoom - 4 * stage_bytes) / buffer_bytes;
      if (waves > 1) beside_ring = std::clamp(spare, 2, boxes) * buffer_bytes;
    }
    // wgmma reads 64 rows whatever the height, so it can read past the last stage.
    const int overhang = std::max(buffer_bytes - slice_bytes, 0);
    const int fit = (kRoom - std::max(beside_ring, overhang)) / stage_bytes;
    stages = std::min<int64_t>({kMaxStages, fit, int64_t{waves} * ceil_div(steps, parts) + 1});
    early_steps = std::min({kProducers, stages, steps_each});
    ring_bytes = std::max(stages * stage_bytes, over_ring);
    if (staged) {
      buffers = std::min((kRoom - ring_bytes) / buffer_bytes, boxes);
      beside_ring = buffers * buffer_bytes;
    }
    shared_bytes = kSwizzleBytes + kBarriersBytes + ring_bytes + std::max(beside_ring, overhang);
  }

  bool suits_wgmma_;
};

}  // namespace hopper_wgmma::elastic
