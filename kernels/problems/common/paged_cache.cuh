// The layout of paged_decode_bf16's cache, and the data that the problem is tried on.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>

#include "../../harness/fill.cuh"
#include "elementwise.cuh"

namespace {

constexpr int kHeadDim = 128;
constexpr int kPageSize = 16;

struct PagedLayout {
  const int32_t* page_table;
  int64_t table_width;
  int64_t kv_heads;

  // Where a token's key or value starts, in elements.
  __device__ int64_t offset(int64_t sequence, int64_t token, int64_t kv_head) const {
    const int64_t page = page_table[sequence * table_width + token / kPageSize];
    return ((page * kPageSize + token % kPageSize) * kv_heads + kv_head) * kHeadDim;
  }
};

// A random permutation of [0, count). Each round maps the next power of two onto itself, and a
// result that is too large goes round again.
__device__ inline int64_t shuffled(uint64_t index, uint64_t count, uint64_t seed) {
  const int bits = 64 - __clzll(count);
  do {
    for (int round = 0; round < 3; ++round) {
      const uint64_t key = warpsmith::random_bits(seed, round);
      index = (index * (key | 1) + (key >> 32)) & ((uint64_t{1} << bits) - 1);
      index ^= index >> (bits / 2 + 1);
    }
  } while (index >= count);
  return index;
}

struct ShuffledPage {
  int64_t pages;
  uint64_t seed;

  __device__ int64_t operator()(int64_t, int64_t entry) const {
    return shuffled(entry, pages, seed);
  }
};

// Lengths that rise from `shortest` to `seq` as a fourth power, in random order: a few long
// sequences among many short ones, with a mean a fifth of the way up and the same sum at any seed.
struct SkewedLength {
  const int32_t* shortest;
  int64_t batch, seq;
  uint64_t seed;

  __device__ int64_t operator()(int64_t, int64_t sequence) const {
    const double share = double(shuffled(sequence, batch, seed) + 1) / batch;
    return shortest[sequence] + llrint((seq - shortest[sequence]) * share * share * share * share);
  }
};

// Empty, full, within a token of a page's end, or anything. The first sequence's kind follows the
// variant, so that even a batch of one meets every kind.
struct AwkwardLength {
  int64_t seq;
  uint64_t seed;
  int variant;

  __device__ int64_t operator()(int64_t, int64_t sequence) const {
    const uint64_t bits = warpsmith::random_bits(seed, sequence);
    const int64_t any = (bits >> 16) % (seq + 1);
    const int64_t near_edge = any / kPageSize * kPageSize + int64_t((bits >> 8) % 3) - 1;
    const int64_t lengths[] = {0, seq, near_edge, near_edge, any % (2 * kPageSize), any, any, any};
    return min(max(lengths[(sequence == 0 ? variant : bits) % 8], int64_t{0}), seq);
  }
};

struct Scaled {
  const __nv_bfloat16* x;
  float factor;

  __device__ float operator()(int64_t, int64_t index) const { return factor * float(x[index]); }
};

// Turns each sequence's last key towards its queries, so that losing that one token shows at any
// length. Visits batch x (kv_heads * kHeadDim).
struct FavourLastToken {
  const __nv_bfloat16* q;
  __nv_bfloat16* k;
  const int32_t* lengths;
  PagedLayout layout;
  int64_t group;

  __device__ void operator()(int64_t sequence, int64_t col) const {
    if (lengths[sequence] == 0) return;
    const int64_t kv_head = col / kHeadDim, dim = col % kHeadDim;
    const __nv_bfloat16* queries = q + (sequence * layout.kv_heads + kv_head) * group * kHeadDim;
    float sum = 0;
    for (int64_t head = 0; head < group; ++head) sum += float(queries[head * kHeadDim + dim]);
    k[layout.offset(sequence, lengths[sequence] - 1, kv_head) + dim] = __nv_bfloat16(sum);
  }
};

// Fills the slots past each sequence's end with NaN. A block takes one entry of the page table.
__global__ void poison_unused_slots(__nv_bfloat16* k, __nv_bfloat16* v, const int32_t* lengths,
                                    PagedLayout layout) {
  const int64_t sequence = blockIdx.x / layout.table_width;
  const int64_t page_start = blockIdx.x % layout.table_width * kPageSize;
  const int64_t first = max(page_start, int64_t{lengths[sequence]});
  const int64_t count = (page_start + kPageSize - first) * layout.kv_heads * kHeadDim;
  if (count <= 0) return;
  const int64_t offset = layout.offset(sequence, first, 0);
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) {
    k[offset + i] = v[offset + i] = __nv_bfloat16(nanf(""));
  }
}

}  // namespace
