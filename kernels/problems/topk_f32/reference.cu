// A merge sort of each row's columns that keeps the first k of every run, and the data that it is
// checked on. It only compares elements, so it is exact.
#include <cmath>
#include <utility>

#include "../../harness/fill.cuh"
#include "../common/elementwise.cuh"
#include "../common/scratch.cuh"

namespace {

struct Column {
  __device__ int operator()(int64_t /*row*/, int64_t col) const { return int(col); }
};

// Merges neighbouring runs of `width` columns. An entry's new place is its place in its own run,
// plus the number of the other run's entries that come before it.
struct Merge {
  Dense<const float> x;
  Dense<int> from, to;
  int64_t width, k;

  __device__ bool before(int64_t row, int a, int b) const {
    return x(row, a) > x(row, b) || (x(row, a) == x(row, b) && a < b);
  }

  __device__ void operator()(int64_t row, int64_t col) const {
    const int64_t place = col & (width - 1), other = (col - place) ^ width;
    if (place >= k) return;
    const int entry = from(row, col);
    int64_t low = 0, high = min(min(width, k), x.n - other);
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (before(row, from(row, other + middle), entry)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to(row, (col & -(2 * width)) + place + low) = entry;
  }
};

struct Gathered {
  Dense<const float> x;
  Dense<int> columns;

  __device__ float operator()(int64_t row, int64_t col) const { return x(row, columns(row, col)); }
};

enum Kind { kOrdinary, kRounded, kCrowded, kSorted, kMasked, kZeros, kKinds };

struct Alter {
  Dense<float> x;
  int64_t k;
  uint64_t seed;
  Kind kind;

  __device__ float operator()(int64_t row, int64_t col) const {
    const float value = x(row, col);
    const uint64_t of_row = warpsmith::random_bits(seed, row);
    const uint64_t bits = warpsmith::random_bits(of_row, col);
    switch (kind) {
      case kRounded:  // as logits from a narrower type are, so that ties straddle the k-th place
        return rintf(8 * value) / 8;
      case kCrowded:  // only the last bits differ, so an index cannot be kept in them
        return (of_row & 1 ? 1.5f : -1.5f) + value * 0x1p-18f;
      case kSorted:  // one thread or block holds every winner
        return float(of_row & 1 ? col : -col);
      case kMasked:  // about half of the rows have fewer than k elements above minus infinity
        if (bits % x.n >= k) return -INFINITY;
        return value > 1.5f ? INFINITY : value;
      default:  // zeros of both signs, which tie, above negative numbers
        return bits % x.n < 2 * k ? copysignf(0, value) : -fabsf(value);
    }
  }
};

}  // namespace

extern "C" void prepare(float* x, int64_t rows, int64_t n, int64_t k, uint64_t seed,
                        int32_t variant, cudaStream_t stream) {
  const Kind kind = Kind(variant % kKinds);
  if (kind != kOrdinary) assign(x, Alter{{x, n}, k, seed, kind}, rows, n, stream);
}

extern "C" void run(const float* x, float* values, int64_t* indices, int64_t rows, int64_t n,
                    int64_t k, cudaStream_t stream) {
  static Scratch<int> first, second;
  Dense<int> from = {first.reserve(rows * n), n}, to = {second.reserve(rows * n), n};
  assign(from.data, Column{}, rows, n, stream);
  for (int64_t width = 1; width < n; width *= 2) {
    for_each_element(Merge{{x, n}, from, to, width, k}, rows, n, stream);
    std::swap(from, to);
  }
  assign(values, Gathered{{x, n}, from}, rows, k, stream);
  assign(indices, from, rows, k, stream);
}
