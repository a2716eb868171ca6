// wgmma with A in registers, which is how both of attention's products take it.
#pragma once

#include <cstdint>

#include "../wgmma/wgmma.cuh"

namespace hopper_attention {

namespace wgmma = hopper_wgmma::wgmma;
using hopper_wgmma::Major;

// The compiler does not know that wgmma uses registers after it is issued. These empty statements
// keep it from moving other work on them across a fence or a wait.
template <int Count>
__device__ __forceinline__ void pin(float (&values)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(values[i])::"memory");
}

template <int Count>
__device__ __forceinline__ void pin(uint32_t (&values)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+r"(values[i])::"memory");
}

// Inline PTX has no arrays: each accumulator is an operand of its own.
#define SLOTS_32                                                           \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SLOTS_48 \
  SLOTS_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define SLOTS_64 \
  SLOTS_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define BIND_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define BIND_16(i) BIND_4(i), BIND_4(i + 4), BIND_4(i + 8), BIND_4(i + 12)
#define BIND_32 BIND_16(0), BIND_16(16)
#define BIND_48 BIND_32, BIND_16(32)
#define BIND_64 BIND_48, BIND_16(48)

// The immediates after `p` are the signs of A and B, and B's transpose flag.
#define DEFINE_MULTIPLY(shape, count, a_and_b, add_slot, major_slot)                               \
  template <Major BMajor>                                                                          \
  __device__ __forceinline__ void multiply(float (&d)[count], const uint32_t* a, uint64_t b,       \
                                           bool add) {                                             \
    asm volatile("{ .reg .pred p;\n  setp.ne.b32 p, " add_slot                                     \
                 ", 0;\n  wgmma.mma_async.sync.aligned." shape "k16.f32.bf16.bf16 {" SLOTS_##count \
                 "}, " a_and_b ", p, 1, 1, " major_slot "; }"                                      \
                 : BIND_##count                                                                    \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(static_cast<int>(add)), \
                   "n"(static_cast<int>(BMajor)));                                                 \
  }

// multiply<BMajor>(d, a, b, add) starts d = a * b, or d += a * b, for 64 rows and twice as many
// columns as `d` has values. `a` is four registers that hold 16 columns as pairs of BF16, in the
// order in which `d` holds them. So a product's result, once narrowed, is the next one's operand.
DEFINE_MULTIPLY("m64n64", 32, "{%32, %33, %34, %35}, %36", "%37", "%38")
DEFINE_MULTIPLY("m64n96", 48, "{%48, %49, %50, %51}, %52", "%53", "%54")
DEFINE_MULTIPLY("m64n128", 64, "{%64, %65, %66, %67}, %68", "%69", "%70")

#undef SLOTS_32
#undef SLOTS_48
#undef SLOTS_64
#undef BIND_4
#undef BIND_16
#undef BIND_32
#undef BIND_48
#undef BIND_64
#undef DEFINE_MULTIPLY

}  // namespace hopper_attention
