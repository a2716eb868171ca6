// wgmma at every width from 8 to 256, on one array of accumulators.
//
// The width is part of the instruction, so each needs a loop of its own. But a narrow multiply uses
// the first registers of the widest, so all that follows the loop is compiled only once.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "../config.cuh"
#include "layout.cuh"

namespace hopper_wgmma::elastic {

// A thread has four sums for each octet. ../wgmma.cuh says which.
using Sums = float[4 * kMaxOctets];

template <int Octets>
using Width = std::integral_constant<int, Octets>;

// Inline PTX has no arrays. The first three operands are the same at every width, and each width's
// list of accumulators extends the one before it.
#define ELASTIC_BIND(j) "+f"(d[4 * j]), "+f"(d[4 * j + 1]), "+f"(d[4 * j + 2]), "+f"(d[4 * j + 3])
#define ELASTIC_BIND_1 "+l"(left), "+l"(right), "+r"(add), ELASTIC_BIND(0)
#define ELASTIC_BIND_2 ELASTIC_BIND_1, ELASTIC_BIND(1)
#define ELASTIC_BIND_3 ELASTIC_BIND_2, ELASTIC_BIND(2)
#define ELASTIC_BIND_4 ELASTIC_BIND_3, ELASTIC_BIND(3)
#define ELASTIC_BIND_5 ELASTIC_BIND_4, ELASTIC_BIND(4)
#define ELASTIC_BIND_6 ELASTIC_BIND_5, ELASTIC_BIND(5)
#define ELASTIC_BIND_7 ELASTIC_BIND_6, ELASTIC_BIND(6)
#define ELASTIC_BIND_8 ELASTIC_BIND_7, ELASTIC_BIND(7)
#define ELASTIC_BIND_9 ELASTIC_BIND_8, ELASTIC_BIND(8)
#define ELASTIC_BIND_10 ELASTIC_BIND_9, ELASTIC_BIND(9)
#define ELASTIC_BIND_11 ELASTIC_BIND_10, ELASTIC_BIND(10)
#define ELASTIC_BIND_12 ELASTIC_BIND_11, ELASTIC_BIND(11)
#define ELASTIC_BIND_13 ELASTIC_BIND_12, ELASTIC_BIND(12)
#define ELASTIC_BIND_14 ELASTIC_BIND_13, ELASTIC_BIND(13)
#define ELASTIC_BIND_15 ELASTIC_BIND_14, ELASTIC_BIND(14)
#define ELASTIC_BIND_16 ELASTIC_BIND_15, ELASTIC_BIND(15)
#define ELASTIC_BIND_17 ELASTIC_BIND_16, ELASTIC_BIND(16)
#define ELASTIC_BIND_18 ELASTIC_BIND_17, ELASTIC_BIND(17)
#define ELASTIC_BIND_19 ELASTIC_BIND_18, ELASTIC_BIND(18)
#define ELASTIC_BIND_20 ELASTIC_BIND_19, ELASTIC_BIND(19)
#define ELASTIC_BIND_21 ELASTIC_BIND_20, ELASTIC_BIND(20)
#define ELASTIC_BIND_22 ELASTIC_BIND_21, ELASTIC_BIND(21)
#define ELASTIC_BIND_23 ELASTIC_BIND_22, ELASTIC_BIND(22)
#define ELASTIC_BIND_24 ELASTIC_BIND_23, ELASTIC_BIND(23)
#define ELASTIC_BIND_25 ELASTIC_BIND_24, ELASTIC_BIND(24)
#define ELASTIC_BIND_26 ELASTIC_BIND_25, ELASTIC_BIND(25)
#define ELASTIC_BIND_27 ELASTIC_BIND_26, ELASTIC_BIND(26)
#define ELASTIC_BIND_28 ELASTIC_BIND_27, ELASTIC_BIND(27)
#define ELASTIC_BIND_29 ELASTIC_BIND_28, ELASTIC_BIND(28)
#define ELASTIC_BIND_30 ELASTIC_BIND_29, ELASTIC_BIND(29)
#define ELASTIC_BIND_31 ELASTIC_BIND_30, ELASTIC_BIND(30)
#define ELASTIC_BIND_32 ELASTIC_BIND_31, ELASTIC_BIND(31)
#define ELASTIC_SLOTS_1 "%3, %4, %5, %6"
#define ELASTIC_SLOTS_2 ELASTIC_SLOTS_1 ", %7, %8, %9, %10"
#define ELASTIC_SLOTS_3 ELASTIC_SLOTS_2 ", %11, %12, %13, %14"
#define ELASTIC_SLOTS_4 ELASTIC_SLOTS_3 ", %15, %16, %17, %18"
#define ELASTIC_SLOTS_5 ELASTIC_SLOTS_4 ", %19, %20, %21, %22"
#define ELASTIC_SLOTS_6 ELASTIC_SLOTS_5 ", %23, %24, %25, %26"
#define ELASTIC_SLOTS_7 ELASTIC_SLOTS_6 ", %27, %28, %29, %30"
#define ELASTIC_SLOTS_8 ELASTIC_SLOTS_7 ", %31, %32, %33, %34"
#define ELASTIC_SLOTS_9 ELASTIC_SLOTS_8 ", %35, %36, %37, %38"
#define ELASTIC_SLOTS_10 ELASTIC_SLOTS_9 ", %39, %40, %41, %42"
#define ELASTIC_SLOTS_11 ELASTIC_SLOTS_10 ", %43, %44, %45, %46"
#define ELASTIC_SLOTS_12 ELASTIC_SLOTS_11 ", %47, %48, %49, %50"
#define ELASTIC_SLOTS_13 ELASTIC_SLOTS_12 ", %51, %52, %53, %54"
#define ELASTIC_SLOTS_14 ELASTIC_SLOTS_13 ", %55, %56, %57, %58"
#define ELASTIC_SLOTS_15 ELASTIC_SLOTS_14 ", %59, %60, %61, %62"
#define ELASTIC_SLOTS_16 ELASTIC_SLOTS_15 ", %63, %64, %65, %66"
#define ELASTIC_SLOTS_17 ELASTIC_SLOTS_16 ", %67, %68, %69, %70"
#define ELASTIC_SLOTS_18 ELASTIC_SLOTS_17 ", %71, %72, %73, %74"
#define ELASTIC_SLOTS_19 ELASTIC_SLOTS_18 ", %75, %76, %77, %78"
#define ELASTIC_SLOTS_20 ELASTIC_SLOTS_19 ", %79, %80, %81, %82"
#define ELASTIC_SLOTS_21 ELASTIC_SLOTS_20 ", %83, %84, %85, %86"
#define ELASTIC_SLOTS_22 ELASTIC_SLOTS_21 ", %87, %88, %89, %90"
#define ELASTIC_SLOTS_23 ELASTIC_SLOTS_22 ", %91, %92, %93, %94"
#define ELASTIC_SLOTS_24 ELASTIC_SLOTS_23 ", %95, %96, %97, %98"
#define ELASTIC_SLOTS_25 ELASTIC_SLOTS_24 ", %99, %100, %101, %102"
#define ELASTIC_SLOTS_26 ELASTIC_SLOTS_25 ", %103, %104, %105, %106"
#define ELASTIC_SLOTS_27 ELASTIC_SLOTS_26 ", %107, %108, %109, %110"
#define ELASTIC_SLOTS_28 ELASTIC_SLOTS_27 ", %111, %112, %113, %114"
#define ELASTIC_SLOTS_29 ELASTIC_SLOTS_28 ", %115, %116, %117, %118"
#define ELASTIC_SLOTS_30 ELASTIC_SLOTS_29 ", %119, %120, %121, %122"
#define ELASTIC_SLOTS_31 ELASTIC_SLOTS_30 ", %123, %124, %125, %126"
#define ELASTIC_SLOTS_32 ELASTIC_SLOTS_31 ", %127, %128, %129, %130"

#define ELASTIC_MULTIPLY(octets, shape, types, transposes)                                       \
  asm volatile("{ .reg .pred p;\n  setp.ne.b32 p, %2, 0;\n  wgmma.mma_async.sync.aligned." shape \
               ".f32." types " {" ELASTIC_SLOTS_##octets "}, %0, %1, p, 1, 1, " transposes "; }" \
               : ELASTIC_BIND_##octets                                                           \
               : "n"(static_cast<int>(Left)), "n"(static_cast<int>(Right)))

#define ELASTIC_DEFINE(octets, shape, transposes)                                                  \
  template <typename Element, Major Left, Major Right>                                             \
  __device__ __forceinline__ void multiply(Width<octets>, float* d, uint64_t left, uint64_t right, \
                                           int add) {                                              \
    if constexpr (std::is_same_v<Element, __half>) {                                               \
      ELASTIC_MULTIPLY(octets, shape, "f16.f16", transposes);                                      \
    } else {                                                                                       \
      ELASTIC_MULTIPLY(octets, shape, "bf16.bf16", transposes);                                    \
    }                                                                                              \
  }

// multiply<Element, Left, Right>(width, d, left, right, add) starts d = left * right, or adds that.
ELASTIC_DEFINE(1, "m64n8k16", "%7, %8")
ELASTIC_DEFINE(2, "m64n16k16", "%11, %12")
ELASTIC_DEFINE(3, "m64n24k16", "%15, %16")
ELASTIC_DEFINE(4, "m64n32k16", "%19, %20")
ELASTIC_DEFINE(5, "m64n40k16", "%23, %24")
ELASTIC_DEFINE(6, "m64n48k16", "%27, %28")
ELASTIC_DEFINE(7, "m64n56k16", "%31, %32")
ELASTIC_DEFINE(8, "m64n64k16", "%35, %36")
ELASTIC_DEFINE(9, "m64n72k16", "%39, %40")
ELASTIC_DEFINE(10, "m64n80k16", "%43, %44")
ELASTIC_DEFINE(11, "m64n88k16", "%47, %48")
ELASTIC_DEFINE(12, "m64n96k16", "%51, %52")
ELASTIC_DEFINE(13, "m64n104k16", "%55, %56")
ELASTIC_DEFINE(14, "m64n112k16", "%59, %60")
ELASTIC_DEFINE(15, "m64n120k16", "%63, %64")
ELASTIC_DEFINE(16, "m64n128k16", "%67, %68")
ELASTIC_DEFINE(17, "m64n136k16", "%71, %72")
ELASTIC_DEFINE(18, "m64n144k16", "%75, %76")
ELASTIC_DEFINE(19, "m64n152k16", "%79, %80")
ELASTIC_DEFINE(20, "m64n160k16", "%83, %84")
ELASTIC_DEFINE(21, "m64n168k16", "%87, %88")
ELASTIC_DEFINE(22, "m64n176k16", "%91, %92")
ELASTIC_DEFINE(23, "m64n184k16", "%95, %96")
ELASTIC_DEFINE(24, "m64n192k16", "%99, %100")
ELASTIC_DEFINE(25, "m64n200k16", "%103, %104")
ELASTIC_DEFINE(26, "m64n208k16", "%107, %108")
ELASTIC_DEFINE(27, "m64n216k16", "%111, %112")
ELASTIC_DEFINE(28, "m64n224k16", "%115, %116")
ELASTIC_DEFINE(29, "m64n232k16", "%119, %120")
ELASTIC_DEFINE(30, "m64n240k16", "%123, %124")
ELASTIC_DEFINE(31, "m64n248k16", "%127, %128")
ELASTIC_DEFINE(32, "m64n256k16", "%131, %132")

}  // namespace hopper_wgmma::elastic
