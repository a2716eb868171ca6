// The values of 4-bit weights, as a term for elementwise.cuh.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>

namespace {

constexpr int kWeightsPerScale = 128;

struct Dequantized {
  const uint8_t* b;
  const __nv_bfloat16* scales;
  int64_t k;

  // Exact: a float holds the product of four bits and eight.
  __device__ float operator()(int64_t row, int64_t col) const {
    const int64_t index = row * k + col;
    const int q = b[index / 2] >> (index % 2 * 4) & 15;
    return (q - 8) * float(scales[index / kWeightsPerScale]);
  }
};

}  // namespace
