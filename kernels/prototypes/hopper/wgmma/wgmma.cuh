// The warpgroup multiply: descriptors for its operands in shared memory, and the instruction.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdint>
#include <type_traits>

#include "hardware.cuh"

namespace hopper_wgmma::wgmma {

// Describes an operand made of boxes with the 128-byte swizzle. Fields count units of 16 bytes.
//
//             a box row holds     stride offset          leading offset
//   K-major   128 bytes of K      to the next 8 rows     unused: one wgmma stays inside a row
//   MN-major  64 values of M, N   to the next 8 of K     to the box with the next 64 of M, N
__device__ __forceinline__ uint64_t descriptor(uint32_t address, uint32_t leading_bytes = 0) {
  constexpr uint32_t kOffsetMask = 0x3ffff;  // In a cluster, higher bits name the block.
  constexpr uint64_t kStrideOffset = kSwizzleBytes >> 4;
  constexpr uint64_t kSwizzle128 = 1;  // Not the number that a tensor map gives the same swizzle.
  const uint64_t start = (address & kOffsetMask) >> 4;
  const uint64_t leading_offset = leading_bytes >> 4;
  return start | leading_offset << 16 | kStrideOffset << 32 | kSwizzle128 << 62;
}

// Moves a descriptor's start. Shared memory is too small for a carry to leave the field.
__device__ __forceinline__ uint64_t advance(uint64_t descriptor, uint32_t bytes) {
  return descriptor + (bytes >> 4);
}

// Orders earlier use of the accumulator registers before the multiplies that follow.
__device__ __forceinline__ void fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Makes one group of the multiplies issued since the last commit.
__device__ __forceinline__ void commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until all but the latest `Pending` groups have finished.
template <int Pending>
__device__ __forceinline__ void wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Waits for every group. The compiler does not know that the accumulators change until then, so
// the empty statements keep it from moving a read of them above the wait. A range-based for
// would not do: with it ptxas serializes the multiplies of ../fp8_block/.
template <int Count>
__device__ __forceinline__ void wait_for_result(float (&d)[Count]) {
  wait<0>();
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

// Inline PTX has no arrays: each accumulator is an operand of its own.
#define WGMMA_SLOTS_32                       \
  "%0, %1, %2, %3, %4, %5, %6, %7"           \
  ", %8, %9, %10, %11, %12, %13, %14, %15"   \
  ", %16, %17, %18, %19, %20, %21, %22, %23" \
  ", %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_SLOTS_64                       \
  WGMMA_SLOTS_32                             \
  ", %32, %33, %34, %35, %36, %37, %38, %39" \
  ", %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55" \
  ", %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_SLOTS_80                       \
  WGMMA_SLOTS_64                             \
  ", %64, %65, %66, %67, %68, %69, %70, %71" \
  ", %72, %73, %74, %75, %76, %77, %78, %79"
#define WGMMA_SLOTS_96                       \
  WGMMA_SLOTS_80                             \
  ", %80, %81, %82, %83, %84, %85, %86, %87" \
  ", %88, %89, %90, %91, %92, %93, %94, %95"
#define WGMMA_SLOTS_128                              \
  WGMMA_SLOTS_96                                     \
  ", %96, %97, %98, %99, %100, %101, %102, %103"     \
  ", %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119" \
  ", %120, %121, %122, %123, %124, %125, %126, %127"
#define WGMMA_BIND_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define WGMMA_BIND_16(i) \
  WGMMA_BIND_4(i), WGMMA_BIND_4(i + 4), WGMMA_BIND_4(i + 8), WGMMA_BIND_4(i + 12)
#define WGMMA_BIND_32 WGMMA_BIND_16(0), WGMMA_BIND_16(16)
#define WGMMA_BIND_64 WGMMA_BIND_32, WGMMA_BIND_16(32), WGMMA_BIND_16(48)
#define WGMMA_BIND_80 WGMMA_BIND_64, WGMMA_BIND_16(64)
#define WGMMA_BIND_96 WGMMA_BIND_80, WGMMA_BIND_16(80)
#define WGMMA_BIND_128 WGMMA_BIND_96, WGMMA_BIND_16(96), WGMMA_BIND_16(112)

// The immediates after `p` are the signs of A and B, then, for 16-bit types, their transpose flags.
#define WGMMA_ASM(shape_and_types, count, descriptors, add_slot, transposes)     \
  asm volatile(                                                                  \
      "{ .reg .pred p;\n"                                                        \
      "  setp.ne.b32 p, " add_slot                                               \
      ", 0;\n"                                                                   \
      "  wgmma.mma_async.sync.aligned." shape_and_types " {" WGMMA_SLOTS_##count \
      "}, " descriptors ", p, 1, 1" transposes "; }"                             \
      : WGMMA_BIND_##count                                                       \
      : "l"(a), "l"(b), "r"(static_cast<int>(add)), "n"(static_cast<int>(BMajor)))

#define WGMMA_DEFINE(shape, count, descriptors, add_slot, major_slot)                             \
  template <typename Element, Major BMajor>                                                       \
  __device__ __forceinline__ void multiply(float (&d)[count], uint64_t a, uint64_t b, bool add) { \
    if constexpr (std::is_same_v<Element, __nv_bfloat16>) {                                       \
      WGMMA_ASM(shape "k16.f32.bf16.bf16", count, descriptors, add_slot, ", 0, " major_slot);     \
    } else if constexpr (std::is_same_v<Element, __half>) {                                       \
      WGMMA_ASM(shape "k16.f32.f16.f16", count, descriptors, add_slot, ", 0, " major_slot);       \
    } else {                                                                                      \
      static_assert(std::is_same_v<Element, __nv_fp8_e4m3>);                                      \
      WGMMA_ASM(shape "k32.f32.e4m3.e4m3", count, descriptors, add_slot, "");                     \
    }                                                                                             \
  }

// multiply<Element, BMajor>(d, a, b, add) starts d = a * b, or d += a * b, for 64 rows and twice as
// many columns as `d` has values. A is K-major.
//
// A warp holds 16 rows. Of every 8 columns j, a lane holds columns 2 * (lane % 4) and the next:
// in d[4j] and d[4j + 1] for row lane / 4, and in d[4j + 2] and d[4j + 3] for the row 8 below.
WGMMA_DEFINE("m64n64", 32, "%32, %33", "%34", "%35")
WGMMA_DEFINE("m64n128", 64, "%64, %65", "%66", "%67")
WGMMA_DEFINE("m64n160", 80, "%80, %81", "%82", "%83")
WGMMA_DEFINE("m64n192", 96, "%96, %97", "%98", "%99")
WGMMA_DEFINE("m64n256", 128, "%128, %129", "%130", "%131")

#undef WGMMA_SLOTS_32
#undef WGMMA_SLOTS_64
#undef WGMMA_SLOTS_80
#undef WGMMA_SLOTS_96
#undef WGMMA_SLOTS_128
#undef WGMMA_BIND_4
#undef WGMMA_BIND_16
#undef WGMMA_BIND_32
#undef WGMMA_BIND_64
#undef WGMMA_BIND_80
#undef WGMMA_BIND_96
#undef WGMMA_BIND_128
#undef WGMMA_ASM
#undef WGMMA_DEFINE

}  // namespace hopper_wgmma::wgmma
