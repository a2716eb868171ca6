// Causal attention on Hopper with TMA and wgmma, in BF16: query i sees keys 0 to i.
//
// The kernel and the shapes that it suits are those of kernel.cu beside this file. The mask changes
// two things: a tile stops at the block of keys that holds its diagonal, and since tiles then
// differ in length, schedule.cuh pairs long with short to give every SM the same work.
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
                              hopper_attention::Mask::kCausal, stream);
}
