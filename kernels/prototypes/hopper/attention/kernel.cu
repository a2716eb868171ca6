// Attention on Hopper with TMA and wgmma: o = softmax(q k' / sqrt(dim)) v for each head, in BF16.
// q and o are [batch,seq,heads,dim], and k and v [batch,seq,kv_heads,dim], with dim 64 or 128.
//
// The scores never reach memory. A warp keeps 16 queries and their output in registers, and walks
// the keys in blocks. Right for any length and any grouping of heads. It suits prefill: some
// hundreds of tokens or more, with enough heads and sequences to give each SM 128 queries.
//
//   attention.cuh  the kernel and its launch    schedule.cuh  who takes which queries
//   producer.cuh   loads K and V into ring.cuh  consumer.cuh  takes turns on the tensor cores
//   softmax.cuh    turns scores into weights    strip.cuh     brings q in and takes o out
//   options.cuh    the macros to tune
//
// Pages: topic-attention, hw-foundation-tensor-core-specs (wgmma), skill-async-copy (TMA).
//
// Build with -gencode arch=compute_90a,code=sm_90a: wgmma and setmaxnreg exist only there.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "attention.cuh"

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    __nv_bfloat16* o, int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                    int64_t dim, cudaStream_t stream) {
  hopper_attention::attention(q, k, v, o, batch, seq, heads, kv_heads, dim,
                              hopper_attention::Mask::kNone, stream);
}
