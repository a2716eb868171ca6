// A warp's arithmetic: its strip of each tile, times activations that stay in its registers.
//
// The weights are the A operand of mma.sync and the tokens are its 8 columns, so that few tokens
// waste little. Eight weights become BF16 in five integer instructions:
//
// - A BF16 whose high byte is zero is its low byte times 2^-133, as a subnormal number or the
//   smallest of the normal ones. So masking a nibble in place converts it: to q in a low nibble,
//   and to 16q in a high one. One mask converts the two nibbles that lie 16 bits apart.
// - That pairs weight i with i + 4, where the instruction expects neighbours. A sum does not depend
//   on its order, so the activations are paired in the same way, once for all tiles.
// - The activations are multiplied by 2^64, or by 2^60 where they meet 16q, which keeps the
//   products well inside FP32. Activations of about 2^-40 to 2^63 lose nothing by it.
// - The weight is q - 8, so a group's sum starts from -8 times the sum of its activations.
// - A group's scale multiplies its finished sum in FP32, so no weight is ever rounded.
#pragma once

#include "../../common/warp_mma.cuh"
#include "layout.cuh"

namespace {

// Undoes 2^-133 times 2^64.
constexpr float kSumFactor = 0x1p69f;

// A piece is 16 bytes of weights: one row of an ldmatrix, and a word for each lane of a quad.
constexpr int kPiece = 2 * kChunkBytes;
constexpr int kGroupPieces = kGroup / kPiece;
constexpr int kStripPieces = kStrip / kPiece;

template <int Octets>
class Activations {
 public:
  __device__ Activations(const SharedMemory<Octets>& shared, int strip, int depth) {
    constexpr uint32_t kMinus8 = 0x80088008, kMinus128 = 0x80808080;  // in units of 2^-133, twice
    const unsigned lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) {
      const uint4* row = shared.activations[octet * kOctetTokens + lane / 4];
#pragma unroll
      for (int group = 0; group < kStripGroups; ++group) {
        const bool inside = strip * kStrip + group * kGroup < depth;
        float start[4] = {};
#pragma unroll
        for (int piece = group * kGroupPieces; piece < (group + 1) * kGroupPieces; ++piece) {
          const uint4 x =
              paired(inside ? row[(strip * kStripPieces + piece) * 4 + lane % 4] : uint4{});
          warp_multiply(start, kMinus8, kMinus8, kMinus128, kMinus128, x.x, x.y);
          warp_multiply(start, kMinus8, kMinus8, kMinus128, kMinus128, x.z, x.w);
          pairs_[octet][piece] = x;
        }
        starts_[octet][group] = {start[0], start[1]};
      }
    }
  }

  // Adds one group's product to the sums of the lane's two rows. Each of `words` is two pieces as
  // ldmatrix gives them, and `scales` are the two rows'.
  __device__ void multiply(const uint4 (&words)[kStripPieces / 2], int group, float2 scales,
                           Sums (&sums)[Octets]) const {
    float raw[Octets][4];
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) {
      raw[octet][0] = raw[octet][2] = starts_[octet][group].x;
      raw[octet][1] = raw[octet][3] = starts_[octet][group].y;
    }
#pragma unroll
    for (int piece = group * kGroupPieces; piece < (group + 1) * kGroupPieces; piece += 2) {
      multiply_piece(words[piece / 2].x, words[piece / 2].y, piece, raw);
      multiply_piece(words[piece / 2].z, words[piece / 2].w, piece + 1, raw);
    }
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        sums[octet].at[i] += (i < 2 ? scales.x : scales.y) * raw[octet][i];
    }
  }

 private:
  // Eight activations as (0, 4), (1, 5), (2, 6) and (3, 7), each times its power of two.
  __device__ static uint4 paired(uint4 x) {
    constexpr uint32_t kLows = 0x5410, kHighs = 0x7632;
    constexpr uint32_t kTwoTo64 = 0x5f805f80, kTwoTo60 = 0x5d805d80;
    const auto times = [](uint32_t pair, uint32_t factors) {
      asm("mul.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(factors));
      return pair;
    };
    return {times(__byte_perm(x.x, x.z, kLows), kTwoTo64),
            times(__byte_perm(x.x, x.z, kHighs), kTwoTo60),
            times(__byte_perm(x.y, x.w, kLows), kTwoTo64),
            times(__byte_perm(x.y, x.w, kHighs), kTwoTo60)};
  }

  __device__ void multiply_piece(uint32_t upper, uint32_t lower, int piece,
                                 float (&raw)[Octets][4]) const {
    constexpr uint32_t kLow = 0x000f000f, kHigh = 0x00f000f0;
#pragma unroll
    for (int byte = 0; byte < 2; ++byte, upper >>= 8, lower >>= 8) {
#pragma unroll
      for (int octet = 0; octet < Octets; ++octet) {
        const uint4& x = pairs_[octet][piece];
        warp_multiply(raw[octet], upper & kLow, lower & kLow, upper & kHigh, lower & kHigh,
                      byte == 0 ? x.x : x.z, byte == 0 ? x.y : x.w);
      }
    }
  }

  uint4 pairs_[Octets][kStripPieces];
  float2 starts_[Octets][kStripGroups];
};

// Returns the lane's own value, but hides where it came from. Otherwise the compiler saves a
// register by working it out again from the thread's index, in every tile, after the wait.
__device__ inline unsigned held(unsigned value) {
  return __shfl_sync(~0u, value, threadIdx.x % kWarpSize);
}

template <int Octets>
__device__ void multiply_tiles(SharedMemory<Octets>& shared, const Layer& layer, const Share& share,
                               int strip) {
  constexpr int kStages = SharedMemory<Octets>::kStages;
  // The row that the lane names to ldmatrix. TMA's swizzle XORs a piece's index with row % 8.
  const unsigned lane = held(threadIdx.x % kWarpSize);
  const unsigned piece_offset =
      held(lane % 16 * kStripBytes + (lane / 16 ^ lane % 8) * kChunkBytes);
  // Selectors that put one half of a scale's word on top of two zero bytes, which makes a float.
  constexpr uint32_t kLowHalf = 0x1044, kHighHalf = 0x3244;
  const uint32_t first_half = held(lane / 4 * (layer.k / kGroup) % 2 ? kHighHalf : kLowHalf);
  const uint32_t halves[kStripGroups] = {first_half, first_half ^ kLowHalf ^ kHighHalf};

  wait(shared.activations_arrived, 0);
  const Activations<Octets> activations(shared, strip, share.depth);
  if (share.parts > 1) cluster_arrive();  // the inbox is free

#pragma unroll 1
  for (unsigned tile = 0; share.row(tile) < layer.n; ++tile) {
    const int stage = tile % kStages;
    auto& box = shared.ring[stage][strip];
    wait(shared.scales_arrived[stage], tile / kStages);
    const uint2 upper_words = reinterpret_cast<uint2*>(shared.scale_words[stage][lane / 4])[strip];
    const uint2 lower_words =
        reinterpret_cast<uint2*>(shared.scale_words[stage][lane / 4 + 8])[strip];
    wait(shared.weights_arrived[stage][unsigned(strip) / BUNDLE_STRIPS], tile / kStages);
    uint4 words[kStripPieces / 2];
#pragma unroll
    for (int i = 0; i < kStripPieces / 2; ++i) {
      words[i] = load_matrices(box.weights + (piece_offset ^ 2 * i * kChunkBytes));
    }

    Sums sums[Octets] = {};
#pragma unroll
    for (int group = 0; group < kStripGroups; ++group) {
      const auto scale = [&](uint2 pair) {
        return __uint_as_float(__byte_perm(group == 0 ? pair.x : pair.y, 0, halves[group]));
      };
      activations.multiply(words, group, {scale(upper_words), scale(lower_words)}, sums);
    }
    __syncwarp();
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) box.sums[octet][lane] = sums[octet];
    arrive(shared.multiplied[stage]);
  }
}

}  // namespace
