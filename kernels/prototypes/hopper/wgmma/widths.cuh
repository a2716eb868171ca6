// The 16-bit wgmma at every width from 8 to 256, on one array of accumulators.
//
// The width is part of the instruction, so each needs a loop of its own. But a narrow multiply uses
// the first registers of the widest, so all that follows the loop can be compiled only once.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "hardware.cuh"

namespace hopper_wgmma::wgmma {

// An octet is 8 columns, for which a thread has four sums. wgmma.cuh says which.
template <int Octets>
using Width = std::integral_constant<int, Octets>;

// Inline PTX has no arrays. The first three operands are the same at every width, and each width's
// list of accumulators extends the one before it.
#define WIDTHS_BIND(j) "+f"(d[4 * j]), "+f"(d[4 * j + 1]), "+f"(d[4 * j + 2]), "+f"(d[4 * j + 3])
#define WIDTHS_BIND_1 "+l"(left), "+l"(right), "+r"(add), WIDTHS_BIND(0)
#define WIDTHS_BIND_2 WIDTHS_BIND_1, WIDTHS_BIND(1)
#define WIDTHS_BIND_3 WIDTHS_BIND_2, WIDTHS_BIND(2)
#define WIDTHS_BIND_4 WIDTHS_BIND_3, WIDTHS_BIND(3)
#define WIDTHS_BIND_5 WIDTHS_BIND_4, WIDTHS_BIND(4)
#define WIDTHS_BIND_6 WIDTHS_BIND_5, WIDTHS_BIND(5)
#define WIDTHS_BIND_7 WIDTHS_BIND_6, WIDTHS_BIND(6)
#define WIDTHS_BIND_8 WIDTHS_BIND_7, WIDTHS_BIND(7)
#define WIDTHS_BIND_9 WIDTHS_BIND_8, WIDTHS_BIND(8)
#define WIDTHS_BIND_10 WIDTHS_BIND_9, WIDTHS_BIND(9)
#define WIDTHS_BIND_11 WIDTHS_BIND_10, WIDTHS_BIND(10)
#define WIDTHS_BIND_12 WIDTHS_BIND_11, WIDTHS_BIND(11)
#define WIDTHS_BIND_13 WIDTHS_BIND_12, WIDTHS_BIND(12)
#define WIDTHS_BIND_14 WIDTHS_BIND_13, WIDTHS_BIND(13)
#define WIDTHS_BIND_15 WIDTHS_BIND_14, WIDTHS_BIND(14)
#define WIDTHS_BIND_16 WIDTHS_BIND_15, WIDTHS_BIND(15)
#define WIDTHS_BIND_17 WIDTHS_BIND_16, WIDTHS_BIND(16)
#define WIDTHS_BIND_18 WIDTHS_BIND_17, WIDTHS_BIND(17)
#define WIDTHS_BIND_19 WIDTHS_BIND_18, WIDTHS_BIND(18)
#define WIDTHS_BIND_20 WIDTHS_BIND_19, WIDTHS_BIND(19)
#define WIDTHS_BIND_21 WIDTHS_BIND_20, WIDTHS_BIND(20)
#define WIDTHS_BIND_22 WIDTHS_BIND_21, WIDTHS_BIND(21)
#define WIDTHS_BIND_23 WIDTHS_BIND_22, WIDTHS_BIND(22)
#define WIDTHS_BIND_24 WIDTHS_BIND_23, WIDTHS_BIND(23)
#define WIDTHS_BIND_25 WIDTHS_BIND_24, WIDTHS_BIND(24)
#define WIDTHS_BIND_26 WIDTHS_BIND_25, WIDTHS_BIND(25)
#define WIDTHS_BIND_27 WIDTHS_BIND_26, WIDTHS_BIND(26)
#define WIDTHS_BIND_28 WIDTHS_BIND_27, WIDTHS_BIND(27)
#define WIDTHS_BIND_29 WIDTHS_BIND_28, WIDTHS_BIND(28)
#define WIDTHS_BIND_30 WIDTHS_BIND_29, WIDTHS_BIND(29)
#define WIDTHS_BIND_31 WIDTHS_BIND_30, WIDTHS_BIND(30)
#define WIDTHS_BIND_32 WIDTHS_BIND_31, WIDTHS_BIND(31)
#define WIDTHS_SLOTS_1 "%3, %4, %5, %6"
#define WIDTHS_SLOTS_2 WIDTHS_SLOTS_1 ", %7, %8, %9, %10"
#define WIDTHS_SLOTS_3 WIDTHS_SLOTS_2 ", %11, %12, %13, %14"
#define WIDTHS_SLOTS_4 WIDTHS_SLOTS_3 ", %15, %16, %17, %18"
#define WIDTHS_SLOTS_5 WIDTHS_SLOTS_4 ", %19, %20, %21, %22"
#define WIDTHS_SLOTS_6 WIDTHS_SLOTS_5 ", %23, %24, %25, %26"
#define WIDTHS_SLOTS_7 WIDTHS_SLOTS_6 ", %27, %28, %29, %30"
#define WIDTHS_SLOTS_8 WIDTHS_SLOTS_7 ", %31, %32, %33, %34"
#define WIDTHS_SLOTS_9 WIDTHS_SLOTS_8 ", %35, %36, %37, %38"
#define WIDTHS_SLOTS_10 WIDTHS_SLOTS_9 ", %39, %40, %41, %42"
#define WIDTHS_SLOTS_11 WIDTHS_SLOTS_10 ", %43, %44, %45, %46"
#define WIDTHS_SLOTS_12 WIDTHS_SLOTS_11 ", %47, %48, %49, %50"
#define WIDTHS_SLOTS_13 WIDTHS_SLOTS_12 ", %51, %52, %53, %54"
#define WIDTHS_SLOTS_14 WIDTHS_SLOTS_13 ", %55, %56, %57, %58"
#define WIDTHS_SLOTS_15 WIDTHS_SLOTS_14 ", %59, %60, %61, %62"
#define WIDTHS_SLOTS_16 WIDTHS_SLOTS_15 ", %63, %64, %65, %66"
#define WIDTHS_SLOTS_17 WIDTHS_SLOTS_16 ", %67, %68, %69, %70"
#define WIDTHS_SLOTS_18 WIDTHS_SLOTS_17 ", %71, %72, %73, %74"
#define WIDTHS_SLOTS_19 WIDTHS_SLOTS_18 ", %75, %76, %77, %78"
#define WIDTHS_SLOTS_20 WIDTHS_SLOTS_19 ", %79, %80, %81, %82"
#define WIDTHS_SLOTS_21 WIDTHS_SLOTS_20 ", %83, %84, %85, %86"
#define WIDTHS_SLOTS_22 WIDTHS_SLOTS_21 ", %87, %88, %89, %90"
#define WIDTHS_SLOTS_23 WIDTHS_SLOTS_22 ", %91, %92, %93, %94"
#define WIDTHS_SLOTS_24 WIDTHS_SLOTS_23 ", %95, %96, %97, %98"
#define WIDTHS_SLOTS_25 WIDTHS_SLOTS_24 ", %99, %100, %101, %102"
#define WIDTHS_SLOTS_26 WIDTHS_SLOTS_25 ", %103, %104, %105, %106"
#define WIDTHS_SLOTS_27 WIDTHS_SLOTS_26 ", %107, %108, %109, %110"
#define WIDTHS_SLOTS_28 WIDTHS_SLOTS_27 ", %111, %112, %113, %114"
#define WIDTHS_SLOTS_29 WIDTHS_SLOTS_28 ", %115, %116, %117, %118"
#define WIDTHS_SLOTS_30 WIDTHS_SLOTS_29 ", %119, %120, %121, %122"
#define WIDTHS_SLOTS_31 WIDTHS_SLOTS_30 ", %123, %124, %125, %126"
#define WIDTHS_SLOTS_32 WIDTHS_SLOTS_31 ", %127, %128, %129, %130"

#define WIDTHS_MULTIPLY(octets, shape, types, transposes)                                        \
  asm volatile("{ .reg .pred p;\n  setp.ne.b32 p, %2, 0;\n  wgmma.mma_async.sync.aligned." shape \
               ".f32." types " {" WIDTHS_SLOTS_##octets "}, %0, %1, p, 1, 1, " transposes "; }"  \
               : WIDTHS_BIND_##octets                                                            \
               : "n"(static_cast<int>(Left)), "n"(static_cast<int>(Right)))

#define WIDTHS_DEFINE(octets, shape, transposes)                                                   \
  template <typename Element, Major Left, Major Right>                                             \
  __device__ __forceinline__ void multiply(Width<octets>, float* d, uint64_t left, uint64_t right, \
                                           int add) {                                              \
    if constexpr (std::is_same_v<Element, __half>) {                                               \
      WIDTHS_MULTIPLY(octets, shape, "f16.f16", transposes);                                       \
    } else {                                                                                       \
      WIDTHS_MULTIPLY(octets, shape, "bf16.bf16", transposes);                                     \
    }                                                                                              \
  }

// multiply<Element, Left, Right>(width, d, left, right, add) starts d = left * right, or adds that.
WIDTHS_DEFINE(1, "m64n8k16", "%7, %8")
WIDTHS_DEFINE(2, "m64n16k16", "%11, %12")
WIDTHS_DEFINE(3, "m64n24k16", "%15, %16")
WIDTHS_DEFINE(4, "m64n32k16", "%19, %20")
WIDTHS_DEFINE(5, "m64n40k16", "%23, %24")
WIDTHS_DEFINE(6, "m64n48k16", "%27, %28")
WIDTHS_DEFINE(7, "m64n56k16", "%31, %32")
WIDTHS_DEFINE(8, "m64n64k16", "%35, %36")
WIDTHS_DEFINE(9, "m64n72k16", "%39, %40")
WIDTHS_DEFINE(10, "m64n80k16", "%43, %44")
WIDTHS_DEFINE(11, "m64n88k16", "%47, %48")
WIDTHS_DEFINE(12, "m64n96k16", "%51, %52")
WIDTHS_DEFINE(13, "m64n104k16", "%55, %56")
WIDTHS_DEFINE(14, "m64n112k16", "%59, %60")
WIDTHS_DEFINE(15, "m64n120k16", "%63, %64")
WIDTHS_DEFINE(16, "m64n128k16", "%67, %68")
WIDTHS_DEFINE(17, "m64n136k16", "%71, %72")
WIDTHS_DEFINE(18, "m64n144k16", "%75, %76")
WIDTHS_DEFINE(19, "m64n152k16", "%79, %80")
WIDTHS_DEFINE(20, "m64n160k16", "%83, %84")
WIDTHS_DEFINE(21, "m64n168k16", "%87, %88")
WIDTHS_DEFINE(22, "m64n176k16", "%91, %92")
WIDTHS_DEFINE(23, "m64n184k16", "%95, %96")
WIDTHS_DEFINE(24, "m64n192k16", "%99, %100")
WIDTHS_DEFINE(25, "m64n200k16", "%103, %104")
WIDTHS_DEFINE(26, "m64n208k16", "%107, %108")
WIDTHS_DEFINE(27, "m64n216k16", "%111, %112")
WIDTHS_DEFINE(28, "m64n224k16", "%115, %116")
WIDTHS_DEFINE(29, "m64n232k16", "%119, %120")
WIDTHS_DEFINE(30, "m64n240k16", "%123, %124")
WIDTHS_DEFINE(31, "m64n248k16", "%127, %128")
WIDTHS_DEFINE(32, "m64n256k16", "%131, %132")

}  // namespace hopper_wgmma::wgmma
