// Each row's loss and gradient in FP64, rounded once, and the data that they are checked on.
#include <cuda_bf16.h>

#include "../../harness/fill.cuh"
#include "../common/reduce_reference.cuh"

namespace {

constexpr int64_t kIgnored = -100;

struct Exponential {
  Dense<const __nv_bfloat16> logits;
  const double* maxima;

  __device__ double shifted(int64_t row, int64_t col) const {
    return double(logits(row, col)) - maxima[row];
  }
  __device__ double operator()(int64_t row, int64_t col) const { return exp(shifted(row, col)); }
};

struct Loss {
  Exponential exponential;
  const double* sums;
  const int64_t* labels;

  __device__ double operator()(int64_t row, int64_t /*col*/) const {
    return labels[row] == kIgnored ? 0 : log(sums[row]) - exponential.shifted(row, labels[row]);
  }
};

struct Gradient {
  Exponential exponential;
  const double* sums;
  const int64_t* labels;

  __device__ double operator()(int64_t row, int64_t col) const {
    return labels[row] == kIgnored ? 0 : exponential(row, col) / sums[row] - (col == labels[row]);
  }
};

enum Kind { kOrdinary, kHalfIgnored, kMasked, kPeaked, kKinds };

struct ChooseLabel {
  int64_t* labels;
  int64_t n;
  uint64_t seed;
  Kind kind;

  __device__ void operator()(int64_t row, int64_t /*col*/) const {
    const uint64_t bits = warpsmith::random_bits(seed, row);
    // Timed data has few ignored rows. They need not be read, so many would make a copy an easy
    // baseline.
    if (kind == kHalfIgnored ? bits & 1 : row % 256 == 255) {
      labels[row] = kIgnored;
    } else if (kind == kPeaked) {
      // Near an end of the row, where a vectorized kernel has its loose elements.
      const int64_t inset = (bits >> 1) % 8 % n;
      labels[row] = bits & 1 ? inset : n - 1 - inset;
    }
  }
};

struct AlterLogit {
  Dense<__nv_bfloat16> logits;
  const int64_t* labels;
  uint64_t seed;
  Kind kind;

  __device__ void operator()(int64_t row, int64_t col) const {
    if (kind == kPeaked) {
      logits(row, col) = __nv_bfloat16(4 * float(logits(row, col)));
    } else if (col != labels[row]) {
      // Up to half of the row at each end, so that whole threads and blocks see nothing finite.
      const uint64_t bits = warpsmith::random_bits(~seed, row);
      const unsigned half = unsigned((logits.n + 1) / 2);
      const bool masked =
          col < unsigned(bits) % half || logits.n - col <= unsigned(bits >> 32) % half;
      if (masked) logits(row, col) = __nv_bfloat16(-INFINITY);
    }
  }
};

}  // namespace

extern "C" void prepare(__nv_bfloat16* logits, int64_t* labels, int64_t rows, int64_t n,
                        uint64_t seed, int32_t variant, cudaStream_t stream) {
  const Kind kind = Kind(variant % kKinds);
  for_each_element(ChooseLabel{labels, n, seed, kind}, rows, 1, stream);
  if (kind == kMasked || kind == kPeaked) {
    for_each_element(AlterLogit{{logits, n}, labels, seed, kind}, rows, n, stream);
  }
}

extern "C" void run(const __nv_bfloat16* logits, const int64_t* labels, float* loss,
                    __nv_bfloat16* gradient, int64_t rows, int64_t n, cudaStream_t stream) {
  const Exponential exponential = {{logits, n},
                                   reduce_rows<Max>(dense(logits, n), rows, n, stream)};
  const double* sums = reduce_rows<Sum<double>>(exponential, rows, n, stream);
  assign(loss, Loss{exponential, sums, labels}, rows, 1, stream);
  assign(gradient, Gradient{exponential, sums, labels}, rows, n, stream);
}
