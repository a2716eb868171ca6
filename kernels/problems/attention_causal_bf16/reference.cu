// Causal attention in FP64, rounded once, and the data that it is tried on.
#include "../common/attention_data.cuh"
#include "../common/attention_reference.cuh"

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    __nv_bfloat16* o, int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                    int64_t dim, cudaStream_t stream) {
  attention_reference(q, k, v, o, batch, seq, heads, kv_heads, dim, /*causal=*/true, stream);
}

extern "C" void prepare(__nv_bfloat16* q, __nv_bfloat16* k, __nv_bfloat16*, int64_t batch,
                        int64_t seq, int64_t heads, int64_t kv_heads, int64_t dim, uint64_t seed,
                        int32_t variant, cudaStream_t stream) {
  shape_scores(q, k, batch, seq, heads, kv_heads, dim, seed, variant, stream);
}
