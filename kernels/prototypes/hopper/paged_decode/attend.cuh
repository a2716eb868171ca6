// A warp's arithmetic: attention of up to 32 query heads over one KV head, a page at a time.
//
// A page's 16 tokens are the rows of mma.sync, and the heads that share the KV head are its 8
// columns: an octet. So a page is read once for all of them, and takes 16 multiplies for each
// octet. The softmax is online: sums are kept relative to a large earlier score, and rescaled when
// a much larger one comes.
#pragma once

#include <cuda_bf16.h>

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "../../common/warp_mma.cuh"
#include "../wgmma/ptx.cuh"
#include "deal.cuh"

namespace {

namespace ptx = hopper_wgmma::ptx;

constexpr int kHeadDim = 128;
constexpr int kOctetHeads = 8;
// TMA's 128-byte swizzle allows boxes of 64 dimensions, so a page arrives in two halves.
constexpr int kBoxDims = 64;
constexpr int kBoxes = kHeadDim / kBoxDims;
constexpr int kBoxChunks = kBoxDims / kChunkElements<__nv_bfloat16>;
// One multiply covers 16 dimensions, which is two chunks.
constexpr int kBandDims = 16;
constexpr int kBands = kHeadDim / kBandDims;

// One KV head's keys or values for one page, in shared memory.
struct alignas(1024) PageTile {
  uint4 boxes[kBoxes][kPageSize][kBoxChunks];

  __device__ const uint4& chunk(int token, int index) const {
    return boxes[index / kBoxChunks][token][index % kBoxChunks ^ token % 8];
  }
};

struct Stage {
  PageTile keys, values;
};

// A band of keys as the first operand of mma.sync: tokens by dimensions.
__device__ inline uint4 load_keys(const Stage& page, int band) {
  const unsigned lane = threadIdx.x % kWarpSize;
  return load_matrices(&page.keys.chunk(lane % 16, 2 * band + lane / 16));
}

// A band of values as the first operand: dimensions by tokens.
__device__ inline uint4 load_values(const Stage& page, int band) {
  const unsigned lane = threadIdx.x % kWarpSize;
  return load_matrices_transposed(
      &page.values.chunk(lane % 8 + lane / 16 * 8, 2 * band + lane / 8 % 2));
}

// A weight of zero would not cancel a NaN, so the values past the first `tokens` must be cleared.
__device__ inline uint4 clear_unused(uint4 values, int tokens) {
  const auto pair_mask = [](int kept) { return kept >= 2 ? ~0u : kept == 1 ? 0xffff : 0; };
  const int left = tokens - int(threadIdx.x % 4) * 2;
  const uint32_t early = pair_mask(left), late = pair_mask(left - 8);
  return {values.x & early, values.y & early, values.z & late, values.w & late};
}

// Scores are products of q and k, which have not been divided by sqrt(128) yet.
constexpr float kLog2EOverRootDim = 1.44269504f / 11.3137085f;

// exp(score - anchor)
__device__ inline float weight_of(float score, float anchor) {
  float weight;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"((score - anchor) * kLog2EOverRootDim));
  return weight;
}

// Stands for the anchor of no scores. Minus infinity less itself would be NaN.
constexpr float kNoScore = -FLT_MAX;

// In an accumulator, a lane has heads 2t and 2t + 1 (t = lane % 4) of rows lane / 4 and the one 8
// below. So element i belongs to the lane's head i % 2.
template <int Octets>
class Attention {
 public:
  // Where the queries are kept if the registers have no room for them.
  using Stash = uint2[Octets][kBands][kWarpSize];

  __device__ explicit Attention(Stash& stash) : stash_(stash) {}

  // Starts afresh, with `heads` rows of queries.
  __device__ void begin(const __nv_bfloat16* queries, int heads) {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int i = 0; i < Octets; ++i) {
      // Columns past the last head repeat it, and are never written.
      const int head = min(i * kOctetHeads + lane / 4, heads - 1);
      const uint32_t* pairs =
          reinterpret_cast<const uint32_t*>(queries + head * kHeadDim) + lane % 4;
      octets_[i] = {};
#pragma unroll
      for (int band = 0; band < kBands; ++band)
        query(i, band) = {__ldg(pairs + 8 * band), __ldg(pairs + 8 * band + 4)};
    }
  }

  // Takes in the page's first `tokens` slots, and calls `release` once it has read the page.
  template <typename Release>
  __device__ void add(const Stage& page, int tokens, Release release) {
    float scores[Octets][4];
    if constexpr (kFewOctets) {
      uint4 keys[kBands], values[kBands];
#pragma unroll
      for (int band = 0; band < kBands; ++band) keys[band] = load_keys(page, band);
#pragma unroll
      for (int band = 0; band < kBands; ++band) values[band] = load_values(page, band);
      release();
      score(tokens, scores, [&](int band) { return keys[band]; });
      if (tokens < kPageSize) {
#pragma unroll
        for (uint4& band : values) band = clear_unused(band, tokens);
      }
      add_values(scores, [&](int band) { return values[band]; });
    } else {
      score(tokens, scores, [&](int band) { return load_keys(page, band); });
      add_values(scores, [&](int band) { return clear_unused(load_values(page, band), tokens); });
      release();
    }
  }

  // Calls store(head, dim, sum, anchor, weight) for each sum that the lane holds, unused heads too.
  template <typename Store>
  __device__ void finish(Store store) const {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int i = 0; i < 2 * Octets; ++i) {
      const Octet& octet = octets_[i / 2];
      const int head = i / 2 * kOctetHeads + lane % 4 * 2 + i % 2;
      const float weight = over_rows(octet.weights[i % 2], [](float x, float y) { return x + y; });
#pragma unroll
      for (int j = 0; j < 2 * kBands; ++j) {
        store(head, 8 * j + lane / 4, octet.sums[j / 2][j % 2 * 2 + i % 2], octet.anchors[i % 2],
              weight);
      }
    }
  }

 private:
  // These leave registers for their queries and for a whole page, whose stage can then be released
  // before any multiply.
  static constexpr bool kFewOctets = Octets <= 2;
  // A weight may reach 2^8 before the anchor moves, so most pages need no maximum and no rescaling.
  // Floating point loses nothing by it.
  static constexpr float kHeadroom = 8 / kLog2EOverRootDim;

  struct Octet {
    uint2 queries[kBands];
    float sums[kBands][4];
    float anchors[2] = {kNoScore, kNoScore};
    float weights[2];  // the lane's own part of each head's sum of weights
  };

  __device__ uint2& query(int octet, int band) {
    return kFewOctets ? octets_[octet].queries[band] : stash_[octet][band][threadIdx.x % kWarpSize];
  }

  // Combines x over the eight lanes that hold the same heads.
  template <typename Combine>
  __device__ static float over_rows(float x, Combine combine) {
#pragma unroll
    for (int distance = 4; distance < kWarpSize; distance *= 2) {
      x = combine(x, __shfl_xor_sync(kAllLanes, x, distance));
    }
    return x;
  }

  // Finds the scores, and moves the anchors if one has outgrown them.
  template <typename Keys>
  __device__ void score(int tokens, float (&scores)[Octets][4], Keys keys) {
    // Each multiply waits for the one before it in its chain, so few octets take two chains each.
    constexpr int kChains = kFewOctets ? 2 : 1;
    float chains[Octets][2][4] = {};
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      const uint4 k = keys(band);
#pragma unroll
      for (int i = 0; i < Octets; ++i) {
        const uint2 q = query(i, band);
        warp_multiply(chains[i][band % kChains], k.x, k.y, k.z, k.w, q.x, q.y);
      }
    }
    const int token = threadIdx.x % kWarpSize / 4;
    bool outgrown = false;
#pragma unroll
    for (int i = 0; i < Octets; ++i) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        scores[i][j] = token + j / 2 * 8 < tokens ? chains[i][0][j] + chains[i][1][j] : -INFINITY;
        outgrown |= scores[i][j] - octets_[i].anchors[j % 2] > kHeadroom;
      }
    }
    if (!__any_sync(kAllLanes, outgrown)) return;
#pragma unroll
    for (int i = 0; i < Octets; ++i) raise_anchors(octets_[i], scores[i]);
  }

  __device__ static void raise_anchors(Octet& octet, const float (&scores)[4]) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float own = fmaxf(fmaxf(scores[i], scores[i + 2]), octet.anchors[i]);
      const float anchor = over_rows(own, [](float x, float y) { return fmaxf(x, y); });
      const float kept = weight_of(octet.anchors[i], anchor);
      octet.anchors[i] = anchor;
      octet.weights[i] *= kept;
#pragma unroll
      for (float (&sums)[4] : octet.sums) sums[i] *= kept, sums[i + 2] *= kept;
    }
  }

  // The weights of two heads for a token, as a part of the second operand.
  __device__ static uint32_t weigh(Octet& octet, float first, float second) {
    const uint32_t pair =
        pack_bf16(weight_of(first, octet.anchors[0]), weight_of(second, octet.anchors[1]));
    // The rounded weights are summed, so that a lone token's rounding cancels in the mean.
    octet.weights[0] += __uint_as_float(pair << 16);
    octet.weights[1] += __uint_as_float(pair & 0xffff0000);
    return ptx::transpose_matrix(pair);
  }

  template <typename Values>
  __device__ void add_values(const float (&scores)[Octets][4], Values values) {
    uint32_t early[Octets], late[Octets];
#pragma unroll
    for (int i = 0; i < Octets; ++i) {
      early[i] = weigh(octets_[i], scores[i][0], scores[i][1]);
      late[i] = weigh(octets_[i], scores[i][2], scores[i][3]);
    }
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      const uint4 v = values(band);
#pragma unroll
      for (int i = 0; i < Octets; ++i)
        warp_multiply(octets_[i].sums[band], v.x, v.y, v.z, v.w, early[i], late[i]);
    }
  }

  Stash& stash_;
  Octet octets_[Octets];
};

}  // namespace
