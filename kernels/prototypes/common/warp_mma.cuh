// One warp's BF16 multiply on the tensor cores, mma.sync.m16n8k16, and the loads that feed it.
//
// Unlike WMMA, it says which lane holds what. With g = lane / 4 and t = lane % 4, a register holds
// the neighbours 2t and 2t + 1 of an 8 x 8 matrix's row g:
//
//   A, 16 x 16   a0: rows 0-7, k 0-7    a1: rows 8-15, k 0-7    a2 and a3: the same for k 8-15
//   B, 16 x 8    b0: column g, k 0-7    b1: column g, k 8-15
//   D, 16 x 8    d[0] and d[1]: row g, columns 2t and 2t + 1    d[2] and d[3]: row g + 8
#pragma once

#include <cuda_bf16.h>

#include <cstdint>
#include <cstring>

namespace {

// d += a * b
__device__ __forceinline__ void warp_multiply(float (&d)[4], uint32_t a0, uint32_t a1, uint32_t a2,
                                              uint32_t a3, uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

// Loads four matrices of 8 rows of 16 bytes from shared memory, one into each of x, y, z and w.
// Lane 8i + r passes the address of row r of matrix i, and gets word t of row g of each.
__device__ __forceinline__ uint4 load_matrices(const void* row) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(unsigned(__cvta_generic_to_shared(row)))
               : "memory");
  return m;
}

// The same, with each matrix of 16-bit values transposed.
__device__ __forceinline__ uint4 load_matrices_transposed(const void* row) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(unsigned(__cvta_generic_to_shared(row)))
               : "memory");
  return m;
}

// Rounds two neighbours to BF16, as one register holds them.
__device__ __forceinline__ uint32_t pack_bf16(float low, float high) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
  uint32_t bits;
  memcpy(&bits, &pair, sizeof bits);
  return bits;
}

}  // namespace
