// The columns that one thread keeps for the whole kernel, and the ring that brings it their rows.
// Explained in: skill-async-copy, skill-vectorized-access.
#pragma once

#include "../../common/async_copy.cuh"
#include "../packed.cuh"

namespace {

// Every tensor must start on a 16-byte boundary, as an allocation does. Its rows need not.
struct Tensors {
  const Bf16 *dy, *x, *weight;
  Bf16* dx;
  int rows, n;
  // A zero that the compiler cannot see. Widening with it keeps the compiler from holding the FP32
  // values from one use to the next, for which a thread with many chunks has no registers.
  unsigned opaque_zero = 0;
};

// A block holds one or more teams, which take a row each. A long row is cut into `pieces`, and
// then that many neighbouring blocks, of one team each, take the same rows. A *walker* is a block,
// or those blocks together.
struct Layout {
  int team_threads, teams, pieces;
  // A team reads a ragged row from the last multiple of this many elements in the tensor.
  int alignment;
  // The *places* that a walker holds of each row: its columns, with some to spare at both ends.
  int places;

  // The place of the row's first column.
  __device__ int shift(int64_t row, int n) const {
    return int(row) * unsigned(n) & (alignment - 1);
  }
};

// A chunk, as four registers of two elements each.
struct alignas(kChunkBytes) Pairs {
  unsigned at[kWidth / 2];
};

// `Chunks` aligned chunks of each row, `stride` columns apart. If Ragged, they start before the
// row, so the first chunk's column may be negative and the last may reach past n. Those elements
// belong to the neighbouring rows: they are taken as zeros and never written.
template <int Chunks, bool Ragged>
struct Columns {
  int first, stride, n;

  __device__ int of(int chunk) const { return first + chunk * stride; }
  __device__ bool has(int column) const { return unsigned(column) < unsigned(n); }

  // Zeroes the elements that belong to a neighbouring row.
  __device__ void trim(int chunk, Pairs& dy, Pairs& x) const {
    const int column = of(chunk);
    if (column < 0 || (column < n && column > n - kWidth)) {
#pragma unroll
      for (int p = 0; p < kWidth / 2; ++p) {
        const unsigned mask =
            (has(column + 2 * p) ? 0xffffu : 0) | (has(column + 2 * p + 1) ? 0xffff0000u : 0);
        dy.at[p] &= mask;
        x.at[p] &= mask;
      }
    }
  }

  // Reads from a vector of n elements, whose chunks are not aligned as a ragged row's are.
  __device__ Pairs gather(const Bf16* vector, int chunk) const {
    Pairs pairs = {};
    if constexpr (Ragged) {
#pragma unroll
      for (int e = 0; e < kWidth; ++e) {
        const int column = of(chunk) + e;
        const unsigned bits = has(column) ? __bfloat16_as_ushort(vector[column]) : 0;
        pairs.at[e / 2] |= bits << e % 2 * 16;
      }
    } else if (has(of(chunk))) {
      pairs = *reinterpret_cast<const Pairs*>(vector + of(chunk));
    }
    return pairs;
  }

  __device__ void store(Bf16* row, int chunk, const Pairs& pairs) const {
    const int column = of(chunk);
    if (has(column) && (!Ragged || has(column + kWidth - 1))) {
      const uint4 bits = {pairs.at[0], pairs.at[1], pairs.at[2], pairs.at[3]};
      __stwb(reinterpret_cast<uint4*>(row + column), bits);
    } else if (Ragged && column < n) {
#pragma unroll
      for (int e = 0; e < kWidth; ++e) {
        if (has(column + e)) row[column + e] = __ushort_as_bfloat16(pairs.at[e / 2] >> e % 2 * 16);
      }
    }
  }
};

// One thread's part of one row.
template <int Chunks>
struct RowPart {
  Pairs dy[Chunks], x[Chunks];
};

// Keeps `Stages` rows on their way to shared memory, where they cost no registers. A thread reads
// back only what it copied itself, so the ring needs no barrier.
template <int Chunks, int Stages, bool Ragged>
class Ring {
 public:
  __device__ Ring(Pairs* shared, Columns<Chunks, Ragged> columns)
      : mine_(shared + threadIdx.x), columns_(columns) {}

  // A row past the last arrives as zeros, which add nothing to the weight's gradient.
  __device__ void request(const Tensors& tensors, int row, int stage) const {
#pragma unroll
    for (int i = 0; i < Chunks; ++i) {
      const bool wanted = row < tensors.rows && columns_.of(i) < tensors.n;
      const int64_t offset = wanted ? int64_t{row} * tensors.n + columns_.of(i) : 0;
      const int64_t left = int64_t{tensors.rows} * tensors.n - offset;
      if (Ragged && left < kWidth) {
        copy_last_chunk(slot(stage, 2 * i), tensors.dy + offset, wanted ? int(left) : 0);
        copy_last_chunk(slot(stage, 2 * i + 1), tensors.x + offset, wanted ? int(left) : 0);
      } else {
        copy_chunk_async(slot(stage, 2 * i), tensors.dy + offset, wanted ? kChunkBytes : 0);
        copy_chunk_async(slot(stage, 2 * i + 1), tensors.x + offset, wanted ? kChunkBytes : 0);
      }
    }
    commit_copies();
  }

  // Takes the oldest of the `Stages` rows that have been requested.
  __device__ RowPart<Chunks> take(int stage) const {
    wait_for_copies<Stages - 1>();
    RowPart<Chunks> part;
#pragma unroll
    for (int i = 0; i < Chunks; ++i) {
      part.dy[i] = *slot(stage, 2 * i);
      part.x[i] = *slot(stage, 2 * i + 1);
      if constexpr (Ragged) columns_.trim(i, part.dy[i], part.x[i]);
    }
    return part;
  }

 private:
  // A tensor may end inside a chunk. cp.async can be asked for fewer bytes, but memcheck still
  // counts it as a read of all 16.
  __device__ static void copy_last_chunk(Pairs* target, const Bf16* source, int count) {
#pragma unroll 1
    for (int p = 0; p < kWidth / 2; ++p) {
      const auto bits = [&](int e) { return e < count ? __bfloat16_as_ushort(source[e]) : 0u; };
      target->at[p] = bits(2 * p) | bits(2 * p + 1) << 16;
    }
  }

  __device__ Pairs* slot(int stage, int index) const {
    return mine_ + (stage * 2 * Chunks + index) * blockDim.x;
  }

  Pairs* mine_;
  Columns<Chunks, Ragged> columns_;
};

}  // namespace
