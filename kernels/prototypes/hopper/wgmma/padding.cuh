// The way round for matrices that TMA cannot address: a scratch copy with aligned rows.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "check.cuh"
#include "hardware.cuh"
#include "scratch.cuh"
#include "tensor_map.cuh"

namespace hopper_wgmma {

// A warp copies one stretch of a row. One side is unaligned, so a lane moves single elements;
// it loads eight before it stores any, to keep enough bytes in flight.
constexpr int kCopyThreads = 256;
constexpr int kCopyLaneElements = 8;
constexpr int kCopyStretch = kWarpThreads * kCopyLaneElements;

template <typename T>
__global__ void copy_rows_kernel(Matrix<T> to, const T* from, int64_t from_pitch,
                                 int64_t stretches_in_row) {
  const int64_t warp = (int64_t{blockIdx.x} * kCopyThreads + threadIdx.x) / kWarpThreads;
  const int64_t row = warp / stretches_in_row;
  const int64_t first = warp % stretches_in_row * kCopyStretch + threadIdx.x % kWarpThreads;
  if (row >= to.rows) return;

  T values[kCopyLaneElements];
#pragma unroll
  for (int i = 0; i < kCopyLaneElements; ++i) {
    const int64_t col = first + i * kWarpThreads;
    if (col < to.cols) values[i] = from[row * from_pitch + col];
  }
#pragma unroll
  for (int i = 0; i < kCopyLaneElements; ++i) {
    const int64_t col = first + i * kWarpThreads;
    if (col < to.cols) to.data[row * to.pitch + col] = values[i];
  }
}

template <typename T>
void copy_rows(const Matrix<T>& to, const T* from, int64_t from_pitch, cudaStream_t stream) {
  const int64_t stretches_in_row = ceil_div<int64_t>(to.cols, kCopyStretch);
  cudaLaunchConfig_t launch = {};
  launch.gridDim = ceil_div<int64_t>(to.rows * stretches_in_row, kCopyThreads / kWarpThreads);
  launch.blockDim = kCopyThreads;
  launch.stream = stream;
  check(cudaLaunchKernelEx(&launch, copy_rows_kernel<T>, to, from, from_pitch, stretches_in_row),
        "launch a padding copy");
}

// Lends TMA a matrix: the caller's own if it suits, else scratch that is freed in stream order.
template <typename T>
class Padded {
 public:
  Padded(const Matrix<T>& original, cudaStream_t stream)
      : original_(original),
        pitch_(padded_pitch(original.cols)),
        scratch_(suits_tma(original) ? 0 : original.rows * pitch_, stream),
        stream_(stream) {}

  Matrix<T> matrix() const {
    if (!scratch_.data()) return original_;
    return {scratch_.data(), original_.rows, original_.cols, pitch_};
  }

  // For an input, before the kernel.
  void copy_in() const {
    if (!scratch_.data()) return;
    const Matrix<Element> copy = {scratch_.data(), original_.rows, original_.cols, pitch_};
    copy_rows(copy, original_.data, original_.pitch, stream_);
  }

  // For an output, after the kernel.
  void copy_out() const {
    if (scratch_.data()) copy_rows(original_, scratch_.data(), pitch_, stream_);
  }

 private:
  using Element = std::remove_const_t<T>;

  // Rows aligned to a box's width touch the fewest cache lines, but narrow ones would balloon.
  static int64_t padded_pitch(int64_t cols) {
    const int64_t row_bytes = cols * sizeof(T);
    const int64_t alignment = row_bytes > kSwizzleRowBytes ? kSwizzleRowBytes : kTmaAlignmentBytes;
    return ceil_div(row_bytes, alignment) * alignment / sizeof(T);
  }

  Matrix<T> original_;
  int64_t pitch_;
  Scratch<Element> scratch_;
  cudaStream_t stream_;
};

}  // namespace hopper_wgmma
