// A warp's arithmetic: its strip of each tile, times activations that stay in its registers. A tile
// is 16 rows of weights, and a strip is one or two groups of k. Tokens come in octets.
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

#include "../../common/matrix.cuh"
#include "../../common/warp_mma.cuh"

namespace {

constexpr int kGroup = 128;  // weights that share a scale
constexpr int kTileRows = 16;
constexpr int kOctetTokens = 8;  // the columns of one mma.sync

// The arguments of `run`.
struct Product {
  const __nv_bfloat16* a;
  const uint8_t* b;
  const __nv_bfloat16* scales;
  __nv_bfloat16* c;
  int m, n, k;
};

// A lane's sums for 16 rows and an octet of tokens, in the order of mma.sync's accumulators.
using Sums = Vector<float, 4>;

__device__ inline void add(Sums& sums, const Sums more) {
#pragma unroll
  for (int i = 0; i < 4; ++i) sums.at[i] += more.at[i];
}

// Undoes 2^-133 times 2^64.
constexpr float kSumFactor = 0x1p69f;

// A piece is 16 bytes of weights: one row of an ldmatrix, and a word for each lane of a quad.
constexpr int kPiece = 2 * kChunkBytes;
constexpr int kGroupPieces = kGroup / kPiece;

template <int Octets, int Groups>
class Activations {
 public:
  static constexpr int kPieces = Groups * kGroupPieces;

  // chunk(octet, piece) gives the eight activations that meet the lane's word of that piece.
  template <typename Chunk>
  __device__ explicit Activations(Chunk chunk) {
    constexpr uint32_t kMinus8 = 0x80088008, kMinus128 = 0x80808080;  // in units of 2^-133, twice
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) {
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        float start[4] = {};
#pragma unroll
        for (int piece = group * kGroupPieces; piece < (group + 1) * kGroupPieces; ++piece) {
          const uint4 x = paired(chunk(octet, piece));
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
  __device__ void multiply(const uint4 (&words)[kPieces / 2], int group, float2 scales,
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

  uint4 pairs_[Octets][kPieces];
  float2 starts_[Octets][Groups];
};

// Returns the lane's own value, but hides where it came from. Otherwise the compiler saves a
// register by working it out again from the thread's index, in every tile, after the wait.
__device__ inline unsigned held(unsigned value) {
  return __shfl_sync(~0u, value, threadIdx.x % kWarpSize);
}

// cp.async moves at least an aligned word, so a scale arrives in the half that it had in memory.
// This is the selector with which __byte_perm(word, 0, selector) makes a float of that half.
__device__ inline uint32_t scale_selector(unsigned index) {
  return index % 2 == 0 ? 0x1044 : 0x3244;
}

}  // namespace
