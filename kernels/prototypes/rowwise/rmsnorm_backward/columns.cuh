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

  __device__ bool has_any(int chunk) const {
    return of(chunk) < n && (!Ragged || of(chunk) > -kWidth);
  }
  __device__ bool has_all(int chunk) const {
    return has(of(chunk)) && (!Ragged || has(of(chunk) + kWidth - 1));
  }

  // Of a chunk, up to the row's end. A copy fills the rest with zeros, in place of the next row.
  __device__ int length(int chunk) const { return Ragged ? min(n - of(chunk), kWidth) : kWidth; }

  // Zeroes what the first chunk holds of the previous row.
  __device__ void trim_first(Pairs& pairs) const {
#pragma unroll
    for (int p = 0; p < kWidth / 2; ++p) {
      pairs.at[p] &= first + 2 * p >= 0 ? ~0u : first + 2 * p == -1 ? 0xffff0000u : 0;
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
    if (has_all(chunk)) {
      const uint4 bits = {pairs.at[0], pairs.at[1], pairs.at[2], pairs.at[3]};
      __stwb(reinterpret_cast<uint4*>(row + column), bits);
    } else if (Ragged && has_any(chunk)) {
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

  // A row past the last arrives as zeros, which add nothing to the weight's gradient. So does a
  // chunk that lies outside the row.
  __device__ void request(const Tensors& tensors, int row, int stage) const {
    const int64_t start = int64_t{row} * tensors.n;
    // Even with n = 2, the chunk that holds the tensor's end touches only so many rows.
    constexpr int kLastRows = kWidth / 2;
    if (Ragged && row < tensors.rows && row >= tensors.rows - kLastRows) {
#pragma unroll 1
      for (int i = 0; i < 2 * Chunks; ++i) {
        const Bf16* source = (i % 2 ? tensors.x : tensors.dy) + start + columns_.of(i / 2);
        copy_near_end(slot(stage, i), source, columns_.has_any(i / 2) ? columns_.length(i / 2) : 0);
      }
    } else {
#pragma unroll
      for (int i = 0; i < Chunks; ++i) {
        const bool wanted = row < tensors.rows && columns_.has_any(i);
        const int64_t offset = wanted ? start + columns_.of(i) : 0;
        const int bytes = wanted ? columns_.length(i) * sizeof(Bf16) : 0;
        copy_chunk_async(slot(stage, 2 * i), tensors.dy + offset, bytes);
        copy_chunk_async(slot(stage, 2 * i + 1), tensors.x + offset, bytes);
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
    }
    if constexpr (Ragged) {
      columns_.trim_first(part.dy[0]);
      columns_.trim_first(part.x[0]);
    }
    return part;
  }

 private:
  // A tensor may end inside a chunk. cp.async can be asked for fewer bytes, but memcheck still
  // counts it as a read of all 16.
  __device__ static void copy_near_end(Pairs* target, const Bf16* source, int count) {
    if (count == kWidth) return copy_chunk_async(target, source, kChunkBytes);
    Pairs pairs = {};
#pragma unroll
    for (int e = 0; e < kWidth - 1; ++e) {
      if (e < count) pairs.at[e / 2] |= unsigned{__bfloat16_as_ushort(source[e])} << e % 2 * 16;
    }
    *target = pairs;
  }

  __device__ Pairs* slot(int stage, int index) const {
    return mine_ + (stage * 2 * Chunks + index) * blockDim.x;
  }

  Pairs* mine_;
  Columns<Chunks, Ragged> columns_;
};

}  // namespace
