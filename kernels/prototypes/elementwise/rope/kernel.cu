// Rotary position embedding in place, for BF16 heads whose first half pairs with their second.
//
// A thread holds a 16-byte vector of a head's first half and its partner in the second, so no value
// passes between threads. Their FP32 cosines and sines are twice as many bytes again, but all of a
// token's heads share them: they come from memory once, and from a cache for the other threads.
//
// Suits: any count of tokens and heads, with a head of a multiple of 16 elements. The tensors must
// be 16-byte aligned, as any allocation is.
// Explained in: topic-rope, skill-vectorized-access, skill-ilp.
#include "../../rowwise/packed.cuh"

#ifndef ROPE_THREADS
#define ROPE_THREADS 256
#endif
// The heads that a thread rotates with one load of the tables.
#ifndef ROPE_HEADS
#define ROPE_HEADS 2
#endif

namespace {

// Sizes are in vectors. A thread takes every `groups`-th head of its token, so that the lanes of a
// warp are on neighbouring heads.
struct Layout {
  unsigned rows, heads, groups, half;
};

// Each register holds two neighbouring elements.
__device__ void rotate(unsigned& first, unsigned& second, float2 cosine, float2 sine) {
  const float2 a = widen(first), b = widen(second);
  first = narrow(a.x * cosine.x - b.x * sine.x, a.y * cosine.y - b.y * sine.y);
  second = narrow(b.x * cosine.x + a.x * sine.x, b.y * cosine.y + a.y * sine.y);
}

// The entries of a table for one vector of x.
using Factors = Vector<float2, kWidth / 2>;

__global__ void __launch_bounds__(ROPE_THREADS)
    rotate_heads(uint4* __restrict__ x, const Factors* __restrict__ cosines,
                 const Factors* __restrict__ sines, Layout layout) {
  const auto [rows, heads, groups, half] = layout;
  const unsigned thread = blockIdx.x * ROPE_THREADS + threadIdx.x;
  const unsigned place = thread % half, group = thread / half % groups;
  const unsigned row = thread / half / groups;
  if (row >= rows) return;
  uint4* const mine = x + (int64_t{row} * heads + group) * 2 * half + place;
  const unsigned stride = groups * 2 * half;

  // The compiler cannot move a load of x above a store to x, so all loads are written first.
  uint4 first[ROPE_HEADS] = {}, second[ROPE_HEADS] = {};
#pragma unroll
  for (int i = 0; i < ROPE_HEADS; ++i) {
    if (group + i * groups < heads) {
      first[i] = __ldcg(mine + i * stride);
      second[i] = __ldcg(mine + i * stride + half);
    }
  }
  const Factors cosine = cosines[row * half + place], sine = sines[row * half + place];
#pragma unroll
  for (int i = 0; i < ROPE_HEADS; ++i) {
    rotate(first[i].x, second[i].x, cosine.at[0], sine.at[0]);
    rotate(first[i].y, second[i].y, cosine.at[1], sine.at[1]);
    rotate(first[i].z, second[i].z, cosine.at[2], sine.at[2]);
    rotate(first[i].w, second[i].w, cosine.at[3], sine.at[3]);
    if (group + i * groups < heads) {
      __stwb(mine + i * stride, first[i]);
      __stwb(mine + i * stride + half, second[i]);
    }
  }
}

}  // namespace

extern "C" void run(__nv_bfloat16* x, const float* cosines, const float* sines, int64_t rows,
                    int64_t n, int64_t dim, cudaStream_t stream) {
  const Layout layout = {unsigned(rows), unsigned(n / dim), unsigned(ceil_div(n / dim, ROPE_HEADS)),
                         unsigned(dim / 2 / kWidth)};
  const unsigned blocks = unsigned(ceil_div(rows * layout.groups * layout.half, ROPE_THREADS));
  rotate_heads<<<blocks, ROPE_THREADS, 0, stream>>>(
      reinterpret_cast<uint4*>(x), reinterpret_cast<const Factors*>(cosines),
      reinterpret_cast<const Factors*>(sines), layout);
}
