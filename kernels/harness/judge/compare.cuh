// Summarizes expected values, and compares actual ones with them.
//
// Each block leaves one partial result and the host folds them in order, so that, unlike with
// floating-point atomics, the same tensors always give the same figures.
#pragma once

#include <cmath>
#include <cstdint>

#include "element.cuh"
#include "grid.cuh"
#include "judge.h"
#include "scratch.cuh"

namespace warpsmith::judge {

struct Merge {
  __host__ __device__ void operator()(ws_summary& total, const ws_summary& part) const {
    total.sum += part.sum;
    total.sum_of_squares += part.sum_of_squares;
    total.largest_magnitude = fmax(total.largest_magnitude, part.largest_magnitude);
    total.non_integers += part.non_integers;
    total.nans += part.nans;
    total.infinities += part.infinities;
  }

  __host__ __device__ void operator()(ws_comparison& total, const ws_comparison& part) const {
    total.most_used = fmax(total.most_used, part.most_used);
    total.sum_of_squares_used += part.sum_of_squares_used;
    if (part.mismatches == 0) return;
    const bool empty = total.mismatches == 0;
    if (empty || part.first_index < total.first_index) {
      total.first_index = part.first_index;
      total.first_expected = part.first_expected;
      total.first_actual = part.first_actual;
      total.first_allowed = part.first_allowed;
    }
    if (empty || part.first_row < total.first_row) total.first_row = part.first_row;
    if (empty || part.last_row > total.last_row) total.last_row = part.last_row;
    if (empty || part.first_column < total.first_column) total.first_column = part.first_column;
    if (empty || part.last_column > total.last_column) total.last_column = part.last_column;
    total.mismatches += part.mismatches;
    total.unwritten += part.unwritten;
    total.nans += part.nans;
    total.zeros += part.zeros;
  }
};

template <typename T>
__device__ void leave_partial(const T& part, T* partials) {
  const T& total = merge_block(part, Merge{});
  if (threadIdx.x == 0) partials[blockIdx.x] = total;
}

template <typename T>
T fold_partials(int blocks, const Scratch& scratch, cudaStream_t stream, const char* action) {
  static_assert(kMostBlocks * sizeof(T) <= Scratch::kBytes);
  const T* partials = scratch.fetch<T>(blocks, stream, action);
  T total{};
  for (int block = 0; block < blocks; ++block) Merge{}(total, partials[block]);
  return total;
}

static __global__ void summarize_kernel(Elements tensor, ws_summary* partials) {
  const int lanes = kVectorBytes / tensor.size;
  ws_summary summary{};
  for (int64_t v = first_item(); v < tensor.vectors(); v += item_stride()) {
    const Vector vector = tensor.load_vector(v);
#pragma unroll 1
    for (int lane = 0; lane < lanes && v * lanes + lane < tensor.count; ++lane) {
      const double value = decode(tensor.dtype, lane_bits(vector, lane, tensor.size));
      if (isfinite(value)) {
        summary.sum += value;
        summary.sum_of_squares += value * value;
        summary.largest_magnitude = fmax(summary.largest_magnitude, fabs(value));
        summary.non_integers += value != rint(value);
      } else {
        summary.nans += isnan(value);
        summary.infinities += !isnan(value);
      }
    }
  }
  leave_partial(summary, partials);
}

inline ws_summary summarize(Elements tensor, const Scratch& scratch, cudaStream_t stream) {
  const int blocks = blocks_for(tensor.vectors());
  summarize_kernel<<<blocks, kBlockThreads, 0, stream>>>(tensor, scratch.on_device<ws_summary>());
  return fold_partials<ws_summary>(blocks, scratch, stream, "summarizing an output");
}

struct Comparand {
  Elements expected, actual;
  int64_t row_length;
  bool poisoned;  // an in-place tensor never is
  uint8_t poison;
};

// Enough elements to know a row's root mean square to a few percent.
constexpr int64_t kRowSamples = 256;

// Of the finite expected values in an element's row, or in the first part of a long row.
__device__ inline double root_mean_square(const Comparand& tensor, int64_t row) {
  const int64_t count = min(tensor.row_length, kRowSamples);
  double squares = 0;
  for (int64_t column = 0; column < count; ++column) {
    const double value =
        decode(tensor.expected.dtype, tensor.expected.load(row * tensor.row_length + column));
    if (isfinite(value)) squares += value * value;
  }
  return sqrt(squares / count);
}

// Judges one element whose bits differ from the expected ones.
__device__ inline void compare_element(const Comparand& tensor, const ws_tolerance& tolerance,
                                       int64_t index, uint64_t expected_bits, uint64_t actual_bits,
                                       ws_comparison& total) {
  const int32_t dtype = tensor.actual.dtype;
  const double expected = decode(dtype, expected_bits);
  const double actual = decode(dtype, actual_bits);
  double allowed = 0;
  if (!is_integer(dtype)) {
    if (actual == expected || (isnan(actual) && isnan(expected))) return;
    if (isfinite(expected)) {
      allowed = tolerance.rounding * fabs(expected) +
                fmin(tolerance.accumulation * (fabs(expected) + tolerance.scale), tolerance.cap) +
                tolerance.floor;
    }
    if (isfinite(expected) && isfinite(actual)) {
      const double error = fabs(actual - expected);
      const double used = error / allowed;
      if (isfinite(used)) {
        total.most_used = fmax(total.most_used, used);
        total.sum_of_squares_used += used * used;
      }
      if (error <= allowed) return;
    }
  }
  ws_comparison mismatch{};
  mismatch.mismatches = 1;
  mismatch.unwritten =
      tensor.poisoned && actual_bits == lane_bits(repeated(tensor.poison), 0, tensor.actual.size);
  mismatch.nans = !mismatch.unwritten && !isfinite(actual);
  mismatch.zeros = actual == 0;
  mismatch.first_index = index;
  mismatch.first_expected = expected;
  mismatch.first_actual = actual;
  mismatch.first_allowed = allowed;
  mismatch.first_row = mismatch.last_row = index / tensor.row_length;
  mismatch.first_column = mismatch.last_column = index - mismatch.first_row * tensor.row_length;
  Merge{}(total, mismatch);
}

static __global__ void compare_kernel(Comparand tensor, ws_tolerance tolerance,
                                      ws_comparison* partials) {
  const int size = tensor.actual.size;
  const int lanes = kVectorBytes / size;
  const double least_scale = tolerance.scale;
  int64_t end_of_row = 0;  // of the row that `tolerance.scale` is for
  ws_comparison total{};
  for (int64_t v = first_item(); v < tensor.actual.vectors(); v += item_stride()) {
    const Vector expected = tensor.expected.load_vector(v);
    const Vector actual = tensor.actual.load_vector(v);
    if (identical(expected, actual)) continue;
#pragma unroll 1
    for (int lane = 0; lane < lanes && v * lanes + lane < tensor.actual.count; ++lane) {
      const uint64_t expected_bits = lane_bits(expected, lane, size);
      const uint64_t actual_bits = lane_bits(actual, lane, size);
      if (actual_bits == expected_bits) continue;
      const int64_t index = v * lanes + lane;
      if (tolerance.by_row && index >= end_of_row) {
        const int64_t row = index / tensor.row_length;
        tolerance.scale = fmax(least_scale, root_mean_square(tensor, row));
        end_of_row = (row + 1) * tensor.row_length;
      }
      compare_element(tensor, tolerance, index, expected_bits, actual_bits, total);
    }
  }
  leave_partial(total, partials);
}

// With no mismatch, the index and the box are -1.
inline ws_comparison compare(const Comparand& tensor, const ws_tolerance& tolerance,
                             const Scratch& scratch, cudaStream_t stream) {
  const int blocks = blocks_for(tensor.actual.vectors());
  compare_kernel<<<blocks, kBlockThreads, 0, stream>>>(tensor, tolerance,
                                                       scratch.on_device<ws_comparison>());
  auto total = fold_partials<ws_comparison>(blocks, scratch, stream, "comparing an output");
  if (total.mismatches == 0) {
    total.first_index = total.first_row = total.last_row = -1;
    total.first_column = total.last_column = -1;
  }
  return total;
}

}  // namespace warpsmith::judge
