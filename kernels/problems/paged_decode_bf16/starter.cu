// One step of decoding: o[b,h] is the mean of sequence b's values, weighted by the softmax of its
// keys times q[b,h] over sqrt(128). Token t is in slot t % 16 of page page_table[b,t/16] of k and
// v[pages,16,kv_heads,128]. Slots past lengths[b] may hold NaN, and an empty sequence gives zeros.
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A block takes one head of one sequence, 128 tokens at a time: a thread scores one token, and then
// sums one dimension. The sums are rescaled whenever the largest score so far grows.
// To improve: read a KV head once for all its query heads, 16 bytes at a time, with several pages
// in flight; multiply on the tensor cores; and cut long sequences into pieces, so that every SM has
// as much to read, merging the pieces afterwards.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

constexpr int kDim = 128;  // also the threads of a block
constexpr int kPage = 16;

__global__ void decode(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                       const int32_t* page_table, const int32_t* lengths, __nv_bfloat16* o,
                       int64_t table_width, int64_t heads, int64_t kv_heads) {
  __shared__ float query[kDim], scores[kDim];
  __shared__ int64_t offsets[kDim];
  const int t = threadIdx.x;
  const int64_t row = blockIdx.x, sequence = row / heads;
  const int64_t kv_head = row % heads / (heads / kv_heads);
  const int length = lengths[sequence];
  query[t] = float(q[row * kDim + t]) / sqrtf(kDim);

  float maximum = -INFINITY, weight = 0, sum = 0;
  for (int first = 0; first < length; first += kDim) {
    const int count = min(kDim, length - first);
    __syncthreads();  // the query is written, and the last round's scores have been read
    if (t < count) {
      const int64_t page = page_table[sequence * table_width + (first + t) / kPage];
      const int64_t offset = ((page * kPage + t % kPage) * kv_heads + kv_head) * kDim;
      float score = 0;
      for (int i = 0; i < kDim; ++i) score += query[i] * float(k[offset + i]);
      scores[t] = score;
      offsets[t] = offset;
    }
    __syncthreads();

    float larger = maximum;
    for (int i = 0; i < count; ++i) larger = fmaxf(larger, scores[i]);
    const float kept = expf(maximum - larger);
    maximum = larger;
    weight *= kept;
    sum *= kept;
    for (int i = 0; i < count; ++i) {
      const float p = expf(scores[i] - maximum);
      weight += p;
      sum += p * float(v[offsets[i] + t]);
    }
  }
  o[row * kDim + t] = __nv_bfloat16(length == 0 ? 0 : sum / weight);
}

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    const int32_t* page_table, const int32_t* lengths, __nv_bfloat16* o,
                    int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                    cudaStream_t stream) {
  decode<<<unsigned(batch * heads), kDim, 0, stream>>>(q, k, v, page_table, lengths, o,
                                                       (seq + kPage - 1) / kPage, heads, kv_heads);
}
