// Writes tensors: random inputs, planted and painted values, and the output of a kernel that does
// no work.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../cuda_check.cuh"
#include "../fill.cuh"
#include "element.cuh"
#include "failure.cuh"
#include "grid.cuh"
#include "judge.h"
#include "scratch.cuh"

namespace warpsmith::judge {

// In [0, 1), from the high bits, which leaves the low ones for other choices.
__device__ inline double unit_uniform(uint64_t bits) {
  return double(bits >> 11) * 0x1p-53;
}

__device__ inline double normal_value(int32_t dtype, const ws_generator& generator, uint64_t bits) {
  double deviate = standard_normal(bits);
  if (is_float8(dtype)) deviate = fmin(fmax(deviate, -2.0), 2.0);
  // Doubles that all fit a float would hide a kernel that passes them through one.
  if (dtype == WS_FLOAT64) deviate *= 1 + 0x1p-23 * unit_uniform(random_bits(bits, 0));
  return generator.a + generator.b * deviate;
}

// In integer arithmetic, because a double cannot hold every int64.
__device__ inline uint64_t uniform_integer(int32_t dtype, const ws_generator& generator,
                                           uint64_t bits) {
  const uint64_t lowest = nearest_integer(dtype, ceil(generator.a));
  const uint64_t values = uint64_t(nearest_integer(dtype, floor(generator.b))) - lowest + 1;
  return values == 0 ? bits : lowest + __umul64hi(bits, values);  // 0 stands for all 2^64
}

__device__ inline double small_integer(int32_t dtype, uint64_t bits) {
  const double magnitude = (bits & 1) ? 2 : 1;
  return (bits & 2) && !is_unsigned(dtype) ? -magnitude : magnitude;
}

// Offset i lies somewhere in the i-th of count - 1 equal intervals, so the offsets rise without a
// scan. One in four repeats the one before it instead, which makes empty segments and long ones.
__device__ inline double offset_value(const ws_generator& generator, int64_t index, int64_t count) {
  if (index == count - 1) return generator.a;
  for (; index > 0; --index) {
    const uint64_t bits = random_bits(generator.seed, index);
    if (bits % 4 != 0) return floor(generator.a * ((index + unit_uniform(bits)) / (count - 1)));
  }
  return 0;
}

__device__ inline uint64_t generated(const Elements& tensor, const ws_generator& generator,
                                     int64_t index) {
  const uint64_t bits = random_bits(generator.seed, index);
  double value;
  switch (generator.kind) {
    case WS_NORMAL:
      value = normal_value(tensor.dtype, generator, bits);
      break;
    case WS_UNIFORM:
      if (is_integer(tensor.dtype)) return uniform_integer(tensor.dtype, generator, bits);
      value = generator.a + (generator.b - generator.a) * unit_uniform(bits);
      break;
    case WS_SMALL_INTEGERS:
      value = small_integer(tensor.dtype, bits);
      break;
    case WS_BERNOULLI:
      value = unit_uniform(bits) < generator.a;
      break;
    default:
      value = offset_value(generator, index, tensor.count);
  }
  return encode(tensor.dtype, value);
}

static __global__ void generate_kernel(Elements tensor, ws_generator generator) {
  for (int64_t i = first_item(); i < tensor.count; i += item_stride()) {
    tensor.store(i, generated(tensor, generator, i));
  }
}

inline void generate(Elements tensor, const ws_generator& generator, cudaStream_t stream) {
  require(generator.kind >= WS_NORMAL && generator.kind <= WS_OFFSETS, "a known generator");
  generate_kernel<<<blocks_for(tensor.count), kBlockThreads, 0, stream>>>(tensor, generator);
  cuda_check(cudaGetLastError(), "generating an input");
}

// The arguments of ws_plant.
struct Planting {
  int64_t rows;
  const int64_t* columns;
  int32_t column_count;
  int64_t rotation;
  double value;
};

static __global__ void plant_kernel(Elements tensor, int64_t row_length, Planting planting) {
  const uint64_t bits = encode(tensor.dtype, planting.value);
  for (int64_t row = first_item(); row < planting.rows; row += item_stride()) {
    const int64_t column = planting.columns[(row + planting.rotation) % planting.column_count];
    tensor.store(row * row_length + column, bits);
  }
}

inline void plant(Elements tensor, int64_t row_length, Planting planting, const Scratch& scratch,
                  cudaStream_t stream) {
  const int64_t count = planting.column_count;
  require(count > 0 && count * sizeof(int64_t) <= Scratch::kBytes,
          "at least one planted column, and no more than its scratch memory holds");
  require(std::all_of(planting.columns, planting.columns + count,
                      [&](int64_t column) { return column >= 0 && column < row_length; }),
          "planted columns that lie within a row");
  cuda_check(cudaMemcpyAsync(scratch.on_device<int64_t>(), planting.columns,
                             count * sizeof(int64_t), cudaMemcpyHostToDevice, stream),
             "copying the planted columns");
  planting.columns = scratch.on_device<int64_t>();
  planting.rows = std::min(planting.rows, tensor.count / row_length);
  planting.rotation = (planting.rotation % count + count) % count;
  plant_kernel<<<blocks_for(planting.rows), kBlockThreads, 0, stream>>>(tensor, row_length,
                                                                        planting);
  cuda_check(cudaGetLastError(), "planting values");
}

static __global__ void paint_kernel(Elements tensor, int64_t row_length, ws_patch patch) {
  const uint64_t bits = encode(tensor.dtype, patch.value);
  for (int64_t i = first_item(); i < tensor.count; i += item_stride()) {
    const int64_t row = i / row_length, column = i - row * row_length;
    if (column >= patch.begin && column < patch.end && row % patch.period == patch.phase) {
      tensor.store(i, bits);
    }
  }
}

inline void paint(Elements tensor, int64_t row_length, const ws_patch& patch, cudaStream_t stream) {
  require(patch.period > 0, "a patch with a period");
  paint_kernel<<<blocks_for(tensor.count), kBlockThreads, 0, stream>>>(tensor, row_length, patch);
  cuda_check(cudaGetLastError(), "painting values");
}

static __global__ void fake_output_kernel(Elements tensor, Elements source, double constant) {
  for (int64_t i = first_item(); i < tensor.count; i += item_stride()) {
    const uint64_t bits = source.data ? source.load(i < source.count ? i : i % source.count) : 0;
    const double value = source.data ? decode(source.dtype, bits) : constant;
    // The way through a double would round an int64.
    const bool verbatim = source.data && source.dtype == tensor.dtype;
    tensor.store(i, verbatim ? bits : encode(tensor.dtype, value));
  }
}

// Writes `constant` if `source` has no data.
inline void fake_output(Elements tensor, Elements source, double constant, cudaStream_t stream) {
  fake_output_kernel<<<blocks_for(tensor.count), kBlockThreads, 0, stream>>>(tensor, source,
                                                                             constant);
  cuda_check(cudaGetLastError(), "writing a trivial output");
}

}  // namespace warpsmith::judge
