// The BF16 wgmma at every width that is a multiple of 16. ../wgmma/wgmma.cuh explains the operands.
#pragma once

#include <cstdint>

namespace hopper_grouped {

// Starts d += a * b for 64 rows and `Width` columns: the first Width / 2 of `d`.
template <int Width>
__device__ __forceinline__ void multiply(float* d, uint64_t a, uint64_t b);

// Inline PTX has no arrays: each accumulator is an operand of its own. The inputs are bound first,
// as if they were outputs too, so that they have the same numbers at every width.
#define GROUPED_SLOTS_16 "%2, %3, %4, %5, %6, %7, %8, %9"
#define GROUPED_SLOTS_32 GROUPED_SLOTS_16 ", %10, %11, %12, %13, %14, %15, %16, %17"
#define GROUPED_SLOTS_48 GROUPED_SLOTS_32 ", %18, %19, %20, %21, %22, %23, %24, %25"
#define GROUPED_SLOTS_64 GROUPED_SLOTS_48 ", %26, %27, %28, %29, %30, %31, %32, %33"
#define GROUPED_SLOTS_80 GROUPED_SLOTS_64 ", %34, %35, %36, %37, %38, %39, %40, %41"
#define GROUPED_SLOTS_96 GROUPED_SLOTS_80 ", %42, %43, %44, %45, %46, %47, %48, %49"
#define GROUPED_SLOTS_112 GROUPED_SLOTS_96 ", %50, %51, %52, %53, %54, %55, %56, %57"
#define GROUPED_SLOTS_128 GROUPED_SLOTS_112 ", %58, %59, %60, %61, %62, %63, %64, %65"
#define GROUPED_SLOTS_144 GROUPED_SLOTS_128 ", %66, %67, %68, %69, %70, %71, %72, %73"
#define GROUPED_SLOTS_160 GROUPED_SLOTS_144 ", %74, %75, %76, %77, %78, %79, %80, %81"
#define GROUPED_SLOTS_176 GROUPED_SLOTS_160 ", %82, %83, %84, %85, %86, %87, %88, %89"
#define GROUPED_SLOTS_192 GROUPED_SLOTS_176 ", %90, %91, %92, %93, %94, %95, %96, %97"
#define GROUPED_SLOTS_208 GROUPED_SLOTS_192 ", %98, %99, %100, %101, %102, %103, %104, %105"
#define GROUPED_SLOTS_224 GROUPED_SLOTS_208 ", %106, %107, %108, %109, %110, %111, %112, %113"
#define GROUPED_SLOTS_240 GROUPED_SLOTS_224 ", %114, %115, %116, %117, %118, %119, %120, %121"
#define GROUPED_SLOTS_256 GROUPED_SLOTS_240 ", %122, %123, %124, %125, %126, %127, %128, %129"
#define GROUPED_BIND_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define GROUPED_BIND_16 GROUPED_BIND_4(0), GROUPED_BIND_4(4)
#define GROUPED_BIND_32 GROUPED_BIND_16, GROUPED_BIND_4(8), GROUPED_BIND_4(12)
#define GROUPED_BIND_48 GROUPED_BIND_32, GROUPED_BIND_4(16), GROUPED_BIND_4(20)
#define GROUPED_BIND_64 GROUPED_BIND_48, GROUPED_BIND_4(24), GROUPED_BIND_4(28)
#define GROUPED_BIND_80 GROUPED_BIND_64, GROUPED_BIND_4(32), GROUPED_BIND_4(36)
#define GROUPED_BIND_96 GROUPED_BIND_80, GROUPED_BIND_4(40), GROUPED_BIND_4(44)
#define GROUPED_BIND_112 GROUPED_BIND_96, GROUPED_BIND_4(48), GROUPED_BIND_4(52)
#define GROUPED_BIND_128 GROUPED_BIND_112, GROUPED_BIND_4(56), GROUPED_BIND_4(60)
#define GROUPED_BIND_144 GROUPED_BIND_128, GROUPED_BIND_4(64), GROUPED_BIND_4(68)
#define GROUPED_BIND_160 GROUPED_BIND_144, GROUPED_BIND_4(72), GROUPED_BIND_4(76)
#define GROUPED_BIND_176 GROUPED_BIND_160, GROUPED_BIND_4(80), GROUPED_BIND_4(84)
#define GROUPED_BIND_192 GROUPED_BIND_176, GROUPED_BIND_4(88), GROUPED_BIND_4(92)
#define GROUPED_BIND_208 GROUPED_BIND_192, GROUPED_BIND_4(96), GROUPED_BIND_4(100)
#define GROUPED_BIND_224 GROUPED_BIND_208, GROUPED_BIND_4(104), GROUPED_BIND_4(108)
#define GROUPED_BIND_240 GROUPED_BIND_224, GROUPED_BIND_4(112), GROUPED_BIND_4(116)
#define GROUPED_BIND_256 GROUPED_BIND_240, GROUPED_BIND_4(120), GROUPED_BIND_4(124)

#define GROUPED_MULTIPLY(width)                                                          \
  template <>                                                                            \
  __device__ __forceinline__ void multiply<width>(float* d, uint64_t a, uint64_t b) {    \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width                              \
                 "k16.f32.bf16.bf16 {" GROUPED_SLOTS_##width "}, %0, %1, 1, 1, 1, 0, 0;" \
                 : "+l"(a), "+l"(b), GROUPED_BIND_##width);                              \
  }

GROUPED_MULTIPLY(16)
GROUPED_MULTIPLY(32)
GROUPED_MULTIPLY(48)
GROUPED_MULTIPLY(64)
GROUPED_MULTIPLY(80)
GROUPED_MULTIPLY(96)
GROUPED_MULTIPLY(112)
GROUPED_MULTIPLY(128)
GROUPED_MULTIPLY(144)
GROUPED_MULTIPLY(160)
GROUPED_MULTIPLY(176)
GROUPED_MULTIPLY(192)
GROUPED_MULTIPLY(208)
GROUPED_MULTIPLY(224)
GROUPED_MULTIPLY(240)
GROUPED_MULTIPLY(256)

}  // namespace hopper_grouped
