// Tensor maps that keep a box from crossing into the next group.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>

#include <cstdint>

#include "../wgmma/tensor_map.cuh"
#include "config.cuh"

namespace hopper_grouped {

using hopper_wgmma::Matrix;

// A map of `planes` matrices like `first`, each `plane_rows` rows after the one before. A box lies
// in one plane and is 128 bytes wide, swizzled. TMA clips it at that plane's edges. A miss
// fetches one line, since fetching the next too slows a stream of weights by up to 5%.
inline CUtensorMap map_of_planes(const Matrix<const __nv_bfloat16>& first, int64_t planes,
                                 int64_t plane_rows, uint32_t box_rows) {
  const int64_t row_bytes = first.pitch * sizeof(__nv_bfloat16);
  return hopper_wgmma::make_tensor_map(CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, first.data,
                                       {{first.cols, 0, kRowBytes / 2},
                                        {first.rows, row_bytes, box_rows},
                                        {planes, plane_rows * row_bytes, 1}},
                                       {/*swizzle=*/true, /*next_line=*/false});
}

// Each group's weights are a plane.
inline CUtensorMap map_of_weights(const Matrix<const __nv_bfloat16>& b, int64_t groups) {
  const int64_t n = b.rows / groups;
  return map_of_planes({b.data, n, b.cols, b.pitch}, groups, n, kTileCols);
}

// A store must stop at its tile's last token, which the host does not know. So the planes overlap:
// plane e is the MAX_TOKENS rows of C that end just before row e. A tile names the plane that ends
// where it does, and TMA drops the rows beyond. The first planes begin before C, but no tile does.
inline CUtensorMap map_of_output(const Matrix<__nv_bfloat16>& c) {
  const uintptr_t start =
      reinterpret_cast<uintptr_t>(c.data) - MAX_TOKENS * c.pitch * sizeof(__nv_bfloat16);
  return map_of_planes({reinterpret_cast<const __nv_bfloat16*>(start), MAX_TOKENS, c.cols, c.pitch},
                       c.rows + 1, /*plane_rows=*/1, kBoxTokens);
}

}  // namespace hopper_grouped
