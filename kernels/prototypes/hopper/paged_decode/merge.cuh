// Merges the pieces of the sequences that several teams shared.
//
// A piece is a weighted sum of values, the sum of its weights, and the largest score, to which both
// are relative. Pieces merge as pages do: they are brought to a common maximum, and then added. The
// order is fixed, so results repeat exactly.
#pragma once

#include <algorithm>

#include "../../common/host.cuh"
#include "../wgmma/ptx.cuh"
#include "attend.cuh"

// Pieces that a thread asks for before it uses the first.
#ifndef MERGE_LOADS
#define MERGE_LOADS 4
#endif

namespace {

struct Pieces {
  float* sums;
  float2* scales;  // the maximum, and the sum of the weights
  int heads;

  // From one piece to the next, the team or the sequence grows, so their sum names a piece.
  static int64_t count(int teams, int batch, int heads) { return int64_t{teams + batch} * heads; }
  __device__ int64_t index(int team, int sequence, int head) const {
    return int64_t{team + sequence} * heads + head;
  }
};

// A lane's four dimensions of a piece. As constructed, it is the piece of no tokens.
struct Slice {
  float4 sums = {};
  float maximum = kNoScore, weight = 0;

  // Finds the common maximum first, so that the exponentials do not wait for each other.
  __device__ void add(const Slice (&others)[MERGE_LOADS]) {
    float larger = maximum;
#pragma unroll
    for (const Slice& other : others) larger = fmaxf(larger, other.maximum);
    const float x = weight_below(maximum, larger);
    *this = {{x * sums.x, x * sums.y, x * sums.z, x * sums.w}, larger, x * weight};
#pragma unroll
    for (const Slice& other : others) {
      const float y = weight_below(other.maximum, larger);
      sums = {sums.x + y * other.sums.x, sums.y + y * other.sums.y, sums.z + y * other.sums.z,
              sums.w + y * other.sums.w};
      weight += y * other.weight;
    }
  }

  // Adds slice(i) for i = first, first + step and so on, below `end`.
  template <typename Load>
  __device__ void add_each(int first, int end, int step, Load slice) {
#pragma unroll 1
    for (; first < end; first += MERGE_LOADS * step) {
      Slice loaded[MERGE_LOADS];
#pragma unroll
      for (int i = 0; i < MERGE_LOADS; ++i) {
        loaded[i] = first + i * step < end ? slice(first + i * step) : Slice{};
      }
      add(loaded);
    }
  }
};

// The most warps that share one head's pieces, which bounds the size of a block.
constexpr int kMaxWays = 16;

// blockIdx.y counts the sequences that were cut. A block takes blockDim.z heads of one, and
// blockDim.y warps take each head's pieces in turn.
__global__ void __launch_bounds__(kMaxWays* kWarpSize, 1)
    merge_pieces(Pieces pieces, const int32_t* lengths, __nv_bfloat16* o, int batch, int teams) {
  extern __shared__ Slice totals[];
  const Deal deal(lengths, batch, teams);
  const Span span = deal.cut_sequence(blockIdx.y);
  const int lane = threadIdx.x, way = threadIdx.y, ways = blockDim.y;
  const int head = blockIdx.x * blockDim.z + threadIdx.z;
  const bool idle = span.sequence < 0 || head >= pieces.heads;
  const int count = idle ? 0 : deal.last_team(span) - deal.first_team(span) + 1;
  const int64_t first = pieces.index(deal.first_team(span), span.sequence, head);
  const float4* sums = reinterpret_cast<const float4*>(pieces.sums + first * kHeadDim) + lane;
  const float2* scales = pieces.scales + first;
  // All of the above ran beside the first kernel. An idle block waits too, or this kernel could end
  // before that one.
  hopper_wgmma::ptx::wait_for_earlier_kernel();

  Slice total;
  total.add_each(way, count, ways, [&](int piece) {
    const unsigned offset = piece * pieces.heads;
    const float2 scale = scales[offset];
    return Slice{sums[offset * kWarpSize], scale.x, scale.y};
  });
  if (ways > 1) {
    Slice* const of_ways = totals + threadIdx.z * ways * kWarpSize + lane;
    of_ways[way * kWarpSize] = total;
    __syncthreads();
    if (way != 0) return;
    total.add_each(1, ways, 1, [&](int other) { return of_ways[other * kWarpSize]; });
  }
  if (idle) return;
  const float scale = __fdividef(1, total.weight);
  reinterpret_cast<uint2*>(o + (int64_t{span.sequence} * pieces.heads + head) * kHeadDim)[lane] = {
      pack_bf16(total.sums.x * scale, total.sums.y * scale),
      pack_bf16(total.sums.z * scale, total.sums.w * scale)};
}

// Launches the merge so that it may start while the kernel before it runs.
void launch_merge(const Pieces& pieces, const int32_t* lengths, __nv_bfloat16* o, int batch,
                  int teams, cudaStream_t stream) {
  // Enough ways for a sequence of average length to need one round of loads.
  const int ways = std::clamp<int>(ceil_div(teams / batch, MERGE_LOADS), 1, kMaxWays);
  const int block_heads = std::max(kMaxWays / 2 / ways, 1);
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(ceil_div(pieces.heads, block_heads), std::min(batch, teams - 1));
  config.blockDim = dim3(kWarpSize, ways, block_heads);
  config.dynamicSmemBytes = ways > 1 ? block_heads * ways * kWarpSize * sizeof(Slice) : 0;
  config.stream = stream;
  config.attrs = &early;
  config.numAttrs = 1;
  check(cudaLaunchKernelEx(&config, merge_pieces, pieces, lengths, o, batch, teams),
        "launch the merge");
}

}  // namespace
