// Tensor maps: the description of a matrix and its box that TMA works from.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <string>
#include <type_traits>

#include "check.cuh"
#include "element.cuh"
#include "hardware.cuh"

namespace hopper_wgmma {

// A row-major matrix in device memory whose rows start `pitch` elements apart.
template <typename T>
struct Matrix {
  T* data;
  int64_t rows;
  int64_t cols;
  int64_t pitch;
};

// TMA needs every row to start on a multiple of this.
constexpr int kTmaAlignmentBytes = 16;

template <typename T>
bool suits_tma(const Matrix<T>& matrix) {
  return reinterpret_cast<uintptr_t>(matrix.data) % kTmaAlignmentBytes == 0 &&
         matrix.pitch * sizeof(T) % kTmaAlignmentBytes == 0;
}

// The encoder is in the driver. Asking the runtime for it saves linking against libcuda.
inline auto find_tensor_map_encoder() {
  constexpr const char* kName = "cuTensorMapEncodeTiled";
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found;
#if CUDART_VERSION >= 12050
  constexpr unsigned kIntroducedIn = 12000;
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(kName, &function, kIntroducedIn, cudaEnableDefault, &found);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(kName, &function, cudaEnableDefault, &found);
#endif
  check(status, "look up cuTensorMapEncodeTiled");
  if (found != cudaDriverEntryPointSuccess) fail("this driver has no cuTensorMapEncodeTiled");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

struct MapOptions {
  bool swizzle = true;    // By 128 bytes.
  bool next_line = true;  // A miss in L2 also fetches the neighbouring line, for the next box.
};

struct Dimension {
  int64_t size;
  int64_t stride_bytes;
  uint32_t box;
};

// A map of any rank. Dimensions are listed innermost first, and the innermost is dense, so its
// stride is not read. Encoding is host arithmetic, cheap enough for every call.
template <int Rank>
CUtensorMap make_tensor_map(CUtensorMapDataType type, const void* data,
                            const Dimension (&dimensions)[Rank], MapOptions options) {
  static const auto encode = find_tensor_map_encoder();
  cuuint64_t size[Rank], stride_bytes[Rank] = {};
  cuuint32_t box[Rank], every_element[Rank];
  for (int i = 0; i < Rank; ++i) {
    size[i] = dimensions[i].size;
    if (i > 0) stride_bytes[i - 1] = dimensions[i].stride_bytes;
    box[i] = dimensions[i].box;
    every_element[i] = 1;
  }
  // Where a box's rows straddle two lines, each miss would ask for up to four, and slow the loads.
  const CUtensorMapL2promotion promotion = options.next_line && stride_bytes[0] % kLineBytes == 0
                                               ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B
                                               : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;

  CUtensorMap map;
  const CUresult status =
      encode(&map, type, Rank, const_cast<void*>(data), size, stride_bytes, box, every_element,
             CU_TENSOR_MAP_INTERLEAVE_NONE,
             options.swizzle ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE, promotion,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    std::string shape = std::to_string(size[Rank - 1]);
    for (int i = Rank - 2; i >= 0; --i) shape += "x" + std::to_string(size[i]);
    fail("cannot make a tensor map of " + shape + " elements: CUresult " + std::to_string(status));
  }
  return map;
}

// The map holds the matrix's true width, so TMA never takes a row's padding for data.
template <typename T>
CUtensorMap make_tensor_map(const Matrix<T>& matrix, uint32_t box_rows, uint32_t box_cols,
                            MapOptions options = {}) {
  const int64_t row_bytes = matrix.pitch * sizeof(T);
  return make_tensor_map(ElementTraits<std::remove_const_t<T>>::kTensorMapType, matrix.data,
                         {{matrix.cols, 0, box_cols}, {matrix.rows, row_bytes, box_rows}}, options);
}

}  // namespace hopper_wgmma
