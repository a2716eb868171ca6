// Both gradients in FP64, rounded once, and the data that they are checked on.
#include "../../harness/fill.cuh"
#include "../common/rmsnorm_reference.cuh"

namespace {

using Input = Dense<const __nv_bfloat16>;

constexpr double kEpsilon = 1e-6;

struct Scale {
  const double* sums_of_squares;
  int64_t n;

  __device__ double operator()(int64_t row) const {
    return rsqrt(sums_of_squares[row] / n + kEpsilon);
  }
};

struct Product {
  Input dy, x;
  const __nv_bfloat16* weight;

  __device__ double weighted(int64_t row, int64_t col) const {
    return double(dy(row, col)) * double(weight[col]);
  }
  __device__ double operator()(int64_t row, int64_t col) const {
    return weighted(row, col) * double(x(row, col));
  }
};

struct InputGradient {
  Product product;
  const double* sums;
  Scale scale;

  __device__ double operator()(int64_t row, int64_t col) const {
    const double s = scale(row), mean = sums[row] / scale.n;
    return s * product.weighted(row, col) - s * s * s * mean * double(product.x(row, col));
  }
};

// Transposed, so that a column is reduced as a row is.
struct WeightTerm {
  Input dy, x;
  Scale scale;

  __device__ double operator()(int64_t col, int64_t row) const {
    return scale(row) * double(dy(row, col)) * double(x(row, col));
  }
};

enum Kind { kOrdinary, kCorrelated, kUnevenRows, kKinds };

struct Alter {
  Dense<__nv_bfloat16> dy, x;
  const __nv_bfloat16* weight;
  uint64_t seed;
  Kind kind;

  __device__ void operator()(int64_t row, int64_t col) const {
    float new_dy = dy(row, col), new_x = x(row, col);
    if (kind == kCorrelated) {
      // In a long row of independent values, the second term of dx is next to nothing.
      new_dy += new_x * float(weight[col]);
    } else {
      // Rows of zeros, rows that epsilon matters to, and large rows. dy follows, so that every
      // row of dx is of one size, and is checked as closely.
      constexpr float kFactors[] = {0x1p-10f, 0x1p-10f, 1, 64};
      const int choice = warpsmith::random_bits(seed, row) % 4;
      new_dy *= kFactors[choice];
      new_x *= choice == 0 ? 0 : kFactors[choice];
    }
    dy(row, col) = __nv_bfloat16(new_dy);
    x(row, col) = __nv_bfloat16(new_x);
  }
};

}  // namespace

extern "C" void prepare(__nv_bfloat16* dy, __nv_bfloat16* x, __nv_bfloat16* weight, int64_t rows,
                        int64_t n, uint64_t seed, int32_t variant, cudaStream_t stream) {
  const Kind kind = Kind(variant % kKinds);
  if (kind == kOrdinary) return;
  for_each_element(Alter{{dy, n}, {x, n}, weight, seed, kind}, rows, n, stream);
}

extern "C" void run(const __nv_bfloat16* dy, const __nv_bfloat16* x, const __nv_bfloat16* weight,
                    __nv_bfloat16* dx, __nv_bfloat16* dweight, int64_t rows, int64_t n,
                    cudaStream_t stream) {
  const Scale scale = {reduce_rows<Sum<double>>(Squared<Input>{{x, n}}, rows, n, stream), n};
  const Product product = {{dy, n}, {x, n}, weight};
  const double* sums = reduce_rows<Sum<double>>(product, rows, n, stream);
  assign(dx, InputGradient{product, sums, scale}, rows, n, stream);
  const double* columns =
      reduce_rows<Sum<double>>(WeightTerm{{dy, n}, {x, n}, scale}, n, rows, stream);
  assign(dweight, dense(columns, n), 1, n, stream);
}
