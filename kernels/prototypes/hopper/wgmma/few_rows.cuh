// The kernel for up to 8 rows of a, with b stored as [n,k]: a decoding step's linear layer.
//
// Such a product is one read of b, and what can be saved is the time before the first byte and
// after the last. So there is no tensor map, barrier or ring to set up. A small block takes 8 rows
// of b, its warps divide K, and each loads straight into the registers of mma.sync.
//
// A dot product does not care in what order K is summed, so any 16 bytes can be a lane's operands,
// as long as a and b agree. A load covers four rows of b by a whole line, and each half of a line
// counts as a column of the multiply. Rows 0-7 of the other operand are a's first halves and rows
// 8-15 its second ones. Of the four products for a row of a and a row of b, two are wanted.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "check.cuh"
#include "config.cuh"
#include "launch.cuh"
#include "padding.cuh"
#include "plan.cuh"
#include "ptx.cuh"
#include "schedule.cuh"
#include "tensor_map.cuh"

namespace hopper_wgmma::few_rows {

constexpr int kLineChunks = kLineBytes / kChunkBytes;
constexpr int kLoadRows = kWarpThreads / kLineChunks;  // Of b.
constexpr int kTileM = 8;
constexpr int kTileN = 8;
constexpr int kAcross = kTileN / kLoadRows;
constexpr int kMaxWarps = 16;
// In a round a warp asks for this many lines of each row, which makes 64 KiB in flight for an SM.
constexpr int kLines = 4;

// b is read once, so it need not push a out of L1, or anything out of L2.
__device__ __forceinline__ uint4 load_once(const uint4* from) {
  uint4 chunk;
  asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
               : "l"(from), "l"(ptx::cache_policy(/*read_once=*/true)));
  return chunk;
}

#define FEW_ROWS_MMA(types)                                                           \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." types                         \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)                           \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

template <typename Element>
__device__ __forceinline__ void multiply(float4& d, uint4 a, uint2 b) {
  if constexpr (std::is_same_v<Element, __half>) {
    FEW_ROWS_MMA("f16.f16");
  } else {
    FEW_ROWS_MMA("bf16.bf16");
  }
}

#undef FEW_ROWS_MMA

// A row of a or b is `chunks` times 16 bytes, and rows follow each other `pitch` chunks apart.
struct Input {
  const uint4* data;
  int64_t pitch;
};

template <typename Ops>
static __global__ void __launch_bounds__(kMaxWarps* kWarpThreads, 1)
    few_rows_kernel(Input a, Input b, typename Ops::Output* c, int m, int n, int chunks) {
  __shared__ float parts[kMaxWarps][kAcross][kWarpThreads];
  const int lane = threadIdx.x % kWarpThreads;
  const int warp = threadIdx.x / kWarpThreads, warps = blockDim.x / kWarpThreads;

  const uint4* b_rows[kAcross];
#pragma unroll
  for (int j = 0; j < kAcross; ++j) {
    const int row = blockIdx.x * kTileN + j * kLoadRows + lane / kLineChunks;
    b_rows[j] = b.data + min(row, n - 1) * b.pitch + lane % kLineChunks;
  }
  const uint4* a_row = a.data + lane / 4 * a.pitch + lane % 4;
  const int b_end = chunks - lane % kLineChunks;
  const int a_end = lane / 4 < m ? chunks - lane % 4 : 0;

  float4 d[kAcross] = {};
  const int stride = warps * kLines * kLineChunks;
#pragma unroll 1
  for (int first = warp * kLines * kLineChunks; first < chunks; first += stride) {
    uint4 bs[kLines][kAcross] = {}, halves[2 * kLines] = {};
#pragma unroll
    for (int line = 0; line < kLines; ++line) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const int ahead = line * kLineChunks;
        if (ahead < b_end - first) bs[line][j] = load_once(b_rows[j] + first + ahead);
      }
    }
#pragma unroll
    for (int half = 0; half < 2 * kLines; ++half) {
      const int ahead = half * kLineChunks / 2;
      if (ahead < a_end - first) halves[half] = __ldg(a_row + first + ahead);
    }
#pragma unroll
    for (int line = 0; line < kLines; ++line) {
      const uint4 &x = halves[2 * line], &y = halves[2 * line + 1];
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const uint4& w = bs[line][j];
        multiply<typename Ops::Element>(d[j], {x.x, y.x, x.y, y.y}, {w.x, w.y});
        multiply<typename Ops::Element>(d[j], {x.z, y.z, x.w, y.w}, {w.z, w.w});
      }
    }
  }

  // Lane 4r + i has row r of a and row i of b: first half by first, and second by second.
#pragma unroll
  for (int j = 0; j < kAcross; ++j) parts[warp][j][lane] = d[j].x + d[j].w;
  __syncthreads();
  if (warp >= kAcross) return;
  // The warps' parts are added in order, so every run gives the same bits.
  float sum = 0;
#pragma unroll
  for (int part = 0; part < kMaxWarps; ++part) {
    if (part < warps) sum += parts[part][warp][lane];
  }
  const int row = lane / 4;
  const int64_t col = blockIdx.x * kTileN + warp * kLoadRows + lane % 4;
  if (row < m && col < n) c[int64_t{row} * n + col] = typename Ops::Output(sum);
}

template <typename Ops>
void launch(const Problem<Ops>& problem, const Shape& shape, const Plan& plan,
            cudaStream_t stream) {
  constexpr int kChunkK = kChunkBytes / sizeof(typename Ops::Element);
  const Padded a(problem.a, stream), b(problem.b, stream);
  a.copy_in();
  b.copy_in();
  const auto input = [](const auto& matrix) {
    return Input{reinterpret_cast<const uint4*>(matrix.data), matrix.pitch / kChunkK};
  };
  const cudaLaunchConfig_t launch = {
      dim3(ceil_div(shape.n, kTileN)), dim3(plan.parts * kWarpThreads), 0, stream, nullptr, 0};
  check(cudaLaunchKernelEx(&launch, few_rows_kernel<Ops>, input(a.matrix()), input(b.matrix()),
                           problem.c.data, shape.m, shape.n, shape.k / kChunkK),
        "launch the kernel");
}

// Offers, for each number of rounds, the fewest warps that take no more.
template <typename Ops, typename Visit>
void for_each_plan(const Shape& shape, Visit& visit) {
  constexpr int kElementBytes = sizeof(typename Ops::Element);
  // Rows are read in whole chunks, and the padding of a copy holds no zeros.
  if (shape.m > kTileM || shape.k % (kChunkBytes / kElementBytes) != 0) return;
  const int turns = ceil_div(shape.k, kLines * kLineBytes / kElementBytes);
  int sms = 0;
  check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, current_device()),
        "count the SMs");
  for (int warps = kAcross; warps <= kMaxWarps; ++warps) {
    const int rounds = ceil_div(turns, warps);
    if (warps > kAcross && rounds == ceil_div(turns, warps - 1) && SPLITS == 0) continue;
    visit(Plan{Kernel::kFewRows, /*swapped=*/false, kTileM, kTileN, 1, 1, Sum::kNone, warps, sms,
               kLines,
               /*band_rows=*/1, /*shared_jobs=*/0, int64_t{rounds} * kLines},
          launch<Ops>);
  }
}

}  // namespace hopper_wgmma::few_rows
