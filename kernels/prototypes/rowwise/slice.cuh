// One thread's share of a BF16 row, held in registers between the row's reduction and its output.
// Explained in: skill-vectorized-access, skill-coalescing, skill-register-pressure.
#pragma once

#include <cstdint>

#include "packed.cuh"

// How x is read. 0: past L1, which is left to the weights. 1: marked as first to evict. 2: plainly.
#ifndef ROW_LOAD_POLICY
#define ROW_LOAD_POLICY 0
#endif
// How y is written. 0: plainly. 1: marked as first to evict.
#ifndef ROW_STORE_POLICY
#define ROW_STORE_POLICY 0
#endif

namespace {

// A row has up to 7 loose elements before its whole chunks and 7 after, and each needs a thread.
constexpr int kEdgeThreads = 2 * kWidth;

// The chunks in a 128-byte cache line.
constexpr int kLineChunks = 8;

// x and y start on chunk boundaries, so a row of y is misaligned exactly as its row of x is.
struct Rows {
  const Bf16* x;
  Bf16* y;
  int64_t count, n;
  // kLineChunks - 1 to make each warp's accesses start on a cache line, or 0. Two warps then never
  // share a sector, at the price of up to that many idle slots at the head of the row.
  int max_skew;
  // A zero that the compiler cannot see. Without it, the output pass would reuse the FP32 values
  // and the offsets that the first pass computed, and keeping those in registers spills.
  unsigned opaque_zero = 0;
  int ahead = 0;  // rows from the one that a cluster loads to the one that it prefetches
};

// A row, or a piece of one.
struct Span {
  int64_t row, column;
  int length;
};

// The threads that share a span, and this thread's place among them.
struct Team {
  int member, size;
};

__device__ inline uint4 load_once(const Bf16* address) {
  const uint4* source = reinterpret_cast<const uint4*>(address);
  if (ROW_LOAD_POLICY == 1) return __ldcs(source);
  if (ROW_LOAD_POLICY == 2) return __ldg(source);
  uint4 chunk;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
               : "l"(__cvta_generic_to_global(source)));
  return chunk;
}

// Intrinsics, because the compiler may split the assignment of a uint4 into four narrow stores.
__device__ inline void store_once(Bf16* address, uint4 chunk) {
  uint4* target = reinterpret_cast<uint4*>(address);
  if (ROW_STORE_POLICY == 1) return __stcs(target, chunk);
  __stwb(target, chunk);
}

// Member m of a team holds chunks m, m + size, m + 2 * size and so on, so every access coalesces.
// They stay packed, two elements to a register. Unless Ragged, a span must be whole chunks; if
// Ragged, the loose elements at its two ends go one each to the team's first kEdgeThreads members.
template <typename Op, int Chunks, bool Ragged>
class Slice {
 public:
  // Issues every load before any result is used. Slots outside the span hold Op::kPadding, which
  // leaves a summary unchanged, so the arithmetic needs no tail. Unless `reads`, all slots do.
  __device__ Slice(const Rows& rows, Span span, Team team, bool reads = true)
      : stride_(team.size * kWidth) {
    const int64_t start = span.row * rows.n + span.column;
    const int head = Ragged ? min(int(-start & (kWidth - 1)), span.length) : 0;
    const int skew = int((start + head) / kWidth) & rows.max_skew;
    body_ = (span.length - head) & -kWidth;
    first_ = (team.member - skew) * kWidth;
    offset_ = start + head + first_;
    column_ = span.column + head + first_;

    constexpr unsigned kPair = Op::kPadding * 0x10001u;
#pragma unroll
    for (int i = 0; i < Chunks; ++i) {
      chunks_[i] = {kPair, kPair, kPair, kPair};
      if (reads && holds(i)) chunks_[i] = load_once(rows.x + offset_ + i * stride_);
    }
    if constexpr (Ragged) {
      const int position = team.member < head ? team.member : team.member + body_;
      has_edge_ = position < span.length;
      edge_step_ = position - head - first_;
      edge_ =
          reads && has_edge_ ? rows.x[offset_ + edge_step_] : __ushort_as_bfloat16(Op::kPadding);
    }
  }

  // Calls visit(pair) on each register of two elements. A loose element is paired with padding.
  template <typename Visit>
  __device__ void for_each_pair(Visit visit) const {
#pragma unroll
    for (const uint4& chunk : chunks_) {
      visit(chunk.x);
      visit(chunk.y);
      visit(chunk.z);
      visit(chunk.w);
    }
    if constexpr (Ragged) visit(unsigned{Op::kPadding} << 16 | __bfloat16_as_ushort(edge_));
  }

  // Writes this thread's part of y, given the summary of the whole row.
  __device__ void store(const Rows& rows, const Op& op, typename Op::Summary summary) const {
    const auto output = op.output(summary);
    const auto convert = [&](unsigned pair, unsigned weights) {
      const float2 x = widen(pair, rows.opaque_zero);
      if constexpr (Op::kWeighted) {
        const float2 weight = widen(weights);
        return narrow(output(x.x) * weight.x, output(x.y) * weight.y);
      } else {
        return narrow(output(x.x), output(x.y));
      }
    };
    const int stride = stride_ + rows.opaque_zero;
    Bf16* target = rows.y + offset_;
    Mark mark;
    if constexpr (Op::kLabelled) mark = find(op.marked_column(), stride);
#pragma unroll
    for (int i = 0; i < Chunks; ++i, target += stride) {
      uint4 w = {};
      if constexpr (Op::kWeighted) {
        if (holds(i)) w = load_weights(op.weight + column_ + i * stride);
      }
      const uint4 x = chunks_[i];
      const uint4 y = {convert(x.x, w.x), convert(x.y, w.y), convert(x.z, w.z), convert(x.w, w.w)};
      if (holds(i)) store_once(target, y);
    }
    if (Ragged && has_edge_) {
      float value = output(float(edge_));
      if constexpr (Op::kWeighted) value *= float(op.weight[column_ + edge_step_]);
      rows.y[offset_ + edge_step_] = Bf16(value);
    }
    // Writing one element twice is cheaper than testing every element's column.
    if constexpr (Op::kLabelled) {
      if (mark.found) rows.y[offset_ + mark.step] = Bf16(op.marked_output(mark.x, summary));
    }
  }

 private:
  // An element of x, `step` elements after this thread's first slot, if this thread holds it.
  struct Mark {
    bool found;
    int step;
    float x;
  };

  // Picks by comparisons, since an index known only at run time would put the chunks in memory.
  __device__ Mark find(int64_t column, int stride) const {
    Mark mark = {false, int(column - column_), 0.0f};
    if (mark.step != column - column_) return mark;
#pragma unroll
    for (int i = 0; i < Chunks; ++i) {
      if (unsigned(mark.step - i * stride) < kWidth && holds(i)) {
        mark = {true, mark.step, element_of(chunks_[i], mark.step % kWidth)};
      }
    }
    if (Ragged && has_edge_ && mark.step == edge_step_) mark = {true, mark.step, float(edge_)};
    return mark;
  }

  // As unsigned, a slot before the first chunk fails the same test as one after the last.
  __device__ bool holds(int i) const { return unsigned(first_ + i * stride_) < unsigned(body_); }

  // Peeling aligns x and y but not the weights, which a ragged row gathers through L1.
  __device__ static uint4 load_weights(const Bf16* address) {
    if constexpr (Ragged) {
      const auto* bits = reinterpret_cast<const unsigned short*>(address);
      const auto pair = [&](int i) {
        return unsigned(__ldg(bits + i + 1)) << 16 | __ldg(bits + i);
      };
      return {pair(0), pair(2), pair(4), pair(6)};
    } else {
      return __ldg(reinterpret_cast<const uint4*>(address));
    }
  }

  uint4 chunks_[Chunks];
  int stride_;               // elements from one of this thread's chunks to the next
  int body_;                 // elements in the span's whole chunks
  int first_;                // where this thread's first slot lies among those,
  int64_t offset_, column_;  // and in the tensor and the row
  bool has_edge_ = false;
  int edge_step_ = 0;  // elements from that slot to this thread's loose element
  Bf16 edge_;
};

}  // namespace
