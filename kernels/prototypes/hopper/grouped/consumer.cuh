// A consumer warpgroup: 64 rows of weights times all of a tile's tokens, stored transposed.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>

#include "../wgmma/element.cuh"
#include "../wgmma/widths.cuh"
#include "config.cuh"
#include "ring.cuh"

namespace hopper_grouped {

// Starts d += weights * tokens, for `Width` tokens: the first Width / 2 of `d`.
template <int Width>
__device__ __forceinline__ void multiply(float* d, uint64_t weights, uint64_t tokens) {
  constexpr auto kK = hopper_wgmma::Major::kK;
  wgmma::multiply<__nv_bfloat16, kK, kK>(wgmma::Width<Width / 8>{}, d, weights, tokens, /*add=*/1);
}

class Consumer {
 public:
  __device__ Consumer(const Params& p, uint32_t shared_base, int warp, int lane)
      : p_(p), ring_(shared_base), consumer_(warp / 4), warp_(warp % 4), lane_(lane) {}

  __device__ __forceinline__ void run() {
    for (;; first_tile_ = false) {
      ring_.wait_until_full();
      const Tile tile = ring_.announced();
      if (tile.tokens == 0) break;
      dispatch<1, kWidths>(tile);
    }
    wait_for_stores<0>();  // Shared memory must outlive the stores that read it.
  }

 private:
  // Named barriers. Number 0 belongs to __syncthreads, and each consumer has one after these.
  static constexpr int kBothBarrier = 1;
  static constexpr int kFirstOwnBarrier = 2;

  // Turns the tile's width into a constant, by halving the range of units that it may have.
  template <int Least, int Most>
  __device__ __forceinline__ void dispatch(const Tile& tile) {
    if constexpr (Least == Most) {
      float d[Least * kWidthUnit / 2] = {};
      sum<Least * kWidthUnit>(d);
      store<Least * kWidthUnit>(d, tile);
    } else if (constexpr int kMiddle = (Least + Most) / 2; tile.tokens <= kMiddle * kWidthUnit) {
      dispatch<Least, kMiddle>(tile);
    } else {
      dispatch<kMiddle + 1, Most>(tile);
    }
  }

  // Starts a stage's multiplies as one group. A tile wider than one wgmma is done in two halves.
  template <int Width>
  __device__ __forceinline__ void multiply_stage(float (&d)[Width / 2]) const {
    constexpr int kFirst = Width <= 256 ? Width : Width / 2 / kWidthUnit * kWidthUnit;
    const uint64_t weights = wgmma::descriptor(ring_.data() + consumer_ * kMmaCols * kRowBytes);
    const uint64_t tokens = wgmma::descriptor(ring_.data() + kWeightBytes);
    wgmma::fence();
#pragma unroll
    for (int k = 0; k < slices_in_stage(Width) * kSliceK; k += kMmaK) {
      const int offset = k / kSliceK * slice_bytes(Width) + k % kSliceK * sizeof(__nv_bfloat16);
      const uint64_t a = wgmma::advance(weights, offset);
      multiply<kFirst>(d, a, wgmma::advance(tokens, offset));
      if constexpr (kFirst < Width) {
        multiply<Width - kFirst>(d + kFirst / 2, a,
                                 wgmma::advance(tokens, offset + kFirst * kRowBytes));
      }
    }
    wgmma::commit();
  }

  // A stage goes back as soon as its multiplies end, without waiting for the next to arrive, which
  // keeps more loads in flight. The other consumer's multiplies fill the gap. The tile's last stage
  // is kept for its output, and goes back in the next tile's first step.
  template <int Width>
  __device__ __forceinline__ void sum(float (&d)[Width / 2]) {
#pragma unroll 1
    for (int k = 0; k < p_.k; k += slices_in_stage(Width) * kSliceK, ring_.advance()) {
      if (k > 0) {
        wgmma::wait<0>();
        ring_.release_previous(lane_);
        ring_.wait_until_full();
      }
      multiply_stage<Width>(d);
      if (k == 0 && !first_tile_) {
        wait_for_stores<0>();
        ring_.release_previous(lane_);
      }
    }
    wgmma::wait_for_result(d);
  }

  // The accumulators hold a tile of C transposed, which stmatrix undoes. Eight of them are a
  // thread's share of the warp's 16 columns for 16 tokens.
  template <int Width>
  __device__ __forceinline__ void store(const float (&d)[Width / 2], const Tile& tile) const {
    const auto pack = hopper_wgmma::ElementTraits<__nv_bfloat16>::pack;
    const uint32_t buffers = ring_.previous_data() + consumer_ * kBuffers * kBoxBytes;
    const int chunk = (2 * warp_ + lane_ / 8 % 2) ^ (lane_ % 8);  // swizzled as TMA expects
    const uint32_t lane_offset = (lane_ / 16 * 8 + lane_ % 8) * kRowBytes + chunk * 16;
    ptx::named_sync(kBothBarrier, kConsumerThreads);  // The other may still be reading the stage.
#pragma unroll
    for (int box = 0; box < ceil_div(Width, kBoxTokens); ++box) {
      const uint32_t buffer = buffers + box % kBuffers * kBoxBytes;
      if (box >= kBuffers) {
        wait_for_stores<kBuffers - 1>();
        sync_warpgroup();
      }
#pragma unroll
      for (int token = 0; token < kBoxTokens && box * kBoxTokens + token < Width; token += 16) {
        const float* t = d + (box * kBoxTokens + token) / 2;
        ptx::store_matrices_transposed(buffer + token * kRowBytes + lane_offset, pack(t[0], t[1]),
                                       pack(t[2], t[3]), pack(t[4], t[5]), pack(t[6], t[7]));
      }
      ptx::fence_for_tma();
      sync_warpgroup();
      if (warp_ == 0 && ptx::elect_one()) {
        // maps.cuh explains these coordinates.
        ptx::tma_store_3d(p_.c, tile.row + tile.tokens, MAX_TOKENS - tile.tokens + box * kBoxTokens,
                          tile.col + consumer_ * kMmaCols, buffer);
      }
      __syncwarp();
    }
  }

  __device__ __forceinline__ void sync_warpgroup() const {
    ptx::named_sync(kFirstOwnBarrier + consumer_, kWarpgroupThreads);
  }

  // A thread can wait only for its own stores, so the lane that issues them also waits.
  template <int StillBusy>
  __device__ __forceinline__ void wait_for_stores() const {
    if (warp_ == 0 && ptx::elect_one()) ptx::tma_store_wait<StillBusy>();
    __syncwarp();
  }

  const Params& p_;
  Ring ring_;
  int consumer_;
  int warp_;  // in the warpgroup
  int lane_;
  bool first_tile_ = true;
};

}  // namespace hopper_grouped
