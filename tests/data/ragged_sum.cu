// The sum of each row's first `lengths[row]` elements. NaN lies beyond them, and only some
// variants have an empty row.
#include <cmath>
#include <cstdint>

__global__ void set_lengths(float* x, int32_t* lengths, int64_t n, uint64_t seed, bool has_empty) {
  const int64_t row = blockIdx.x;
  lengths[row] += has_empty && row == 0 ? 0 : 1 + (seed / (row + 1)) % n;
  for (int64_t at = lengths[row]; at < n; ++at) x[row * n + at] = NAN;
}

__global__ void sum_rows(const float* x, float gain, const int32_t* lengths, float* y, int64_t n) {
  double sum = 0;
  for (int64_t at = 0; at < lengths[blockIdx.x]; ++at) sum += x[blockIdx.x * n + at];
  y[blockIdx.x] = gain * sum;
}

extern "C" void prepare(float* x, float, int32_t* lengths, int64_t rows, int64_t n, uint64_t seed,
                        int32_t variant, cudaStream_t stream) {
  set_lengths<<<rows, 1, 0, stream>>>(x, lengths, n, seed, variant % 6 == 5);
}

extern "C" void run(const float* x, float gain, const int32_t* lengths, float* y, int64_t rows,
                    int64_t n, cudaStream_t stream) {
  sum_rows<<<rows, 1, 0, stream>>>(x, gain, lengths, y, n);
}
