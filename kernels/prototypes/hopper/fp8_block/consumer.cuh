// A consumer warpgroup: multiply a stage, scale the sums, and add them to the FP32 totals.
#pragma once

#include <cuda_fp8.h>

#include <cstdint>

#include "config.cuh"
#include "output.cuh"
#include "ring.cuh"

namespace hopper_fp8_block {

// Starts sums = one consumer's rows of A times one part of B, as one group.
template <typename Cfg>
__device__ __forceinline__ void multiply(float (&sums)[Cfg::kSums], const Ring<Cfg>& stage,
                                         int consumer, int part) {
  const uint64_t a = stage.describe(consumer * kMmaM * kRowBytes);
  const uint64_t b = stage.describe(Cfg::kABytes + part * Cfg::kPartCols * kRowBytes);
  wgmma::fence();
#pragma unroll
  for (int k = 0; k < kBlock; k += kMmaK) {
    wgmma::multiply<__nv_fp8_e4m3, hopper_wgmma::Major::kK>(sums, wgmma::advance(a, k),
                                                            wgmma::advance(b, k), /*add=*/k > 0);
  }
  wgmma::commit();
}

// A stage's scales for a thread's two rows, and for each strip of columns.
template <typename Cfg>
struct Scales {
  float2 a;
  float2 b[ceil_div(Cfg::kStrips, 2)];

  // `row` is the upper one, in the tile. The box began step * m % 4 scales before the tile.
  __device__ __forceinline__ Scales(const Ring<Cfg>& stage, int row, uint32_t step_times_m) {
    const uint32_t upper = stage.a_scales() + (step_times_m % 4 + row) * sizeof(float);
    a = {ptx::load_shared<float>(upper), ptx::load_shared<float>(upper + 8 * sizeof(float))};
#pragma unroll
    for (int i = 0; i < ceil_div(Cfg::kStrips, 2); ++i) {
      b[i] = ptx::load_shared<float2>(stage.b_scales() + i * sizeof(float2));
    }
  }

  // wgmma.cuh says which elements a lane holds. The compiler forms each product of scales once.
  __device__ __forceinline__ void add_scaled(float (&totals)[Cfg::kSums],
                                             const float (&sums)[Cfg::kSums], int part) const {
#pragma unroll
    for (int i = 0; i < Cfg::kSums; ++i) {
      const int strip = (part * Cfg::kPartCols + i / 4 * 8) / Cfg::kStripCols;
      const float factor = (i / 2 % 2 ? a.y : a.x) * (strip % 2 ? b[strip / 2].y : b[strip / 2].x);
      totals[i] = fmaf(sums[i], factor, totals[i]);
      asm volatile("" : "+f"(totals[i]));  // or it may sink below the next multiply
    }
  }
};

// A consumer has nothing queued while it scales, and the other's multiplies barely cover that gap.
// So nothing but the scaling lies between a wait and the next multiply. Branches, barriers and
// loads all come just after a multiply has started, and that includes the loop's own end.
//
// So do the stores, since the tensor cores never touch the totals. A tile's last part leaves during
// the next tile's first step, and the first of two parts during its own tile's last step. That puts
// the two a whole step apart, so they can share one buffer.
template <typename Cfg>
__device__ __forceinline__ void consume(const Params& p, uint32_t shared_base, int warp, int lane) {
  constexpr int kUnroll = 2 / Cfg::kParts;  // Two multiplies a trip measure fastest.
  constexpr int kLast = Cfg::kParts - 1;
  const Share<Cfg> share(p);
  const int consumer = warp / 4;
  const uint32_t staging = shared_base + Cfg::kStagingOffset;
  float totals[Cfg::kParts][Cfg::kSums] = {};
  float sums[Cfg::kSums] = {};
  const auto store = [&](int part, Tile tile) {
    store_part<Cfg>(totals[part], p.c, tile.row + warp * kWarpRows,
                    tile.col + part * Cfg::kPartCols, staging + warp * Cfg::kWarpStagingBytes,
                    lane);
  };

  Ring<Cfg> ring(shared_base);
  ring.wait_until_full();
  multiply(sums, ring, consumer, 0);
  const int row = warp * kWarpRows + lane / 4;
  uint32_t step_times_m = share.first_step * p.m;
  Scales<Cfg> scales(ring, row, step_times_m);

  // `meanwhile` runs behind the step's last multiply, and says whether another step follows.
  const auto step = [&](auto meanwhile) {
    if constexpr (Cfg::kParts == 2) {
      wgmma::wait_for_result(sums);
      scales.add_scaled(totals[0], sums, 0);
      multiply(sums, ring, consumer, 1);
    }
    step_times_m += p.m;
    const bool more = meanwhile();
    const Ring<Cfg> spent = ring;
    ring.advance();
    // After the very last step, what lies in the next stage is multiplied and never used.
    if (more) ring.wait_until_full();
    const Scales<Cfg> next_scales(ring, row, step_times_m);
    wgmma::wait_for_result(sums);
    scales.add_scaled(totals[kLast], sums, kLast);
    multiply(sums, ring, consumer, 0);
    spent.release(lane);
    scales = next_scales;
  };

  // A tile's first and last steps share one copy of the code, and those between have a lean one.
  const int steps = share.end_step - share.first_step;
  int job = share.first_job;
  int left = steps;
  Tile tile = {};
#pragma unroll 1
  do {
    step([&] {
      if (left == steps) {
        if (job != share.first_job) store(kLast, tile);
        tile = ring.announced();
      }
      if (--left == 0) {
        if constexpr (Cfg::kParts == 2) store(0, tile);
        job += p.clusters;
        step_times_m = share.first_step * p.m;
      }
      return job < share.jobs;
    });
#pragma unroll kUnroll
    for (; left > 1; --left) step([] { return true; });
    if (left == 0) left = steps;
  } while (job < share.jobs);

  if (Cfg::kCanSplit && p.splits > 1) {
    sum_over_cluster<Cfg>(totals[0], p, tile, share.rank, staging);
  } else {
    store(kLast, tile);
    wait_for_staging();  // Shared memory must outlive the stores that read it.
  }
  wgmma::wait_for_result(sums);
}

}  // namespace hopper_fp8_block
