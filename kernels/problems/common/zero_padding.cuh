// Copies of matrices that are extended with zeros, for libraries that take only some shapes.
#pragma once

#include <cstdint>

#include "elementwise.cuh"
#include "scratch.cuh"

namespace {

template <typename T>
struct ZeroExtended {
  const T* data;
  int64_t rows, cols;

  __device__ T operator()(int64_t row, int64_t col) const {
    return row < rows && col < cols ? data[row * cols + col] : T(0.0f);
  }
};

// The matrix itself if it is rows x cols already.
template <typename T>
const T* padded(ZeroExtended<T> matrix, int64_t rows, int64_t cols, Scratch<T>& scratch,
                cudaStream_t stream) {
  if (matrix.rows == rows && matrix.cols == cols) return matrix.data;
  T* copy = scratch.reserve(rows * cols);
  assign(copy, matrix, rows, cols, stream);
  return copy;
}

}  // namespace
