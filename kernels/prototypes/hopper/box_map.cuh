// Tensor maps of any rank. wgmma/tensor_map.cuh has the plain case of a matrix.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>

#include "wgmma/tensor_map.cuh"

namespace hopper_wgmma {

// Dimensions are listed innermost first. The innermost is dense, so its stride is not read.
struct Dimension {
  int64_t size;
  int64_t stride_bytes;
  int box;
};

// A miss in L2 fetches one line. Fetching the next box's line too, with L2_256B, slows a kernel
// that streams its weights by up to 5%.
template <int Rank>
CUtensorMap make_box_map(CUtensorMapDataType type, const void* data, CUtensorMapSwizzle swizzle,
                         const Dimension (&dimensions)[Rank]) {
  static const auto encode = find_tensor_map_encoder();
  cuuint64_t size[Rank], stride_bytes[Rank] = {};
  cuuint32_t box[Rank], every_element[Rank];
  for (int i = 0; i < Rank; ++i) {
    size[i] = dimensions[i].size;
    if (i > 0) stride_bytes[i - 1] = dimensions[i].stride_bytes;
    box[i] = dimensions[i].box;
    every_element[i] = 1;
  }
  CUtensorMap map;
  const CUresult status =
      encode(&map, type, Rank, const_cast<void*>(data), size, stride_bytes, box, every_element,
             CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) fail("cannot make a tensor map: CUresult " + std::to_string(status));
  return map;
}

}  // namespace hopper_wgmma
