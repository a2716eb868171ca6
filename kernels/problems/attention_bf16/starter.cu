// o = softmax(q k' / sqrt(dim)) v for each head.
// q and o are [batch,seq,heads,dim], and k and v [batch,seq,kv_heads,dim], in BF16.
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// Four threads share a query, and walk the keys with a running maximum, so no score is stored.
// To improve: do both products on the tensor cores (mma.sync, or wgmma on Hopper), a block of keys
// at a time, and load the next block (cp.async or TMA) while working on this one.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

constexpr int kQueries = 64;
constexpr int kKeys = 32;
constexpr int kLanes = 4;  // to a query

template <int Dim>
__global__ void attend(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                       __nv_bfloat16* o, int64_t seq, int64_t heads, int64_t kv_heads) {
  // A lane takes Dim / 4 neighbouring columns. The padding puts the four lanes in different banks.
  constexpr int kCols = Dim / kLanes;
  __shared__ __align__(16) float keys[kKeys][kLanes][kCols + 4];
  __shared__ __align__(16) float values[kKeys][kLanes][kCols + 4];
  const int64_t tiles = (seq + kQueries - 1) / kQueries;
  const int64_t first_row = blockIdx.x % tiles * kQueries;
  const int64_t head = blockIdx.x / tiles % heads;
  const int64_t first_token = blockIdx.x / tiles / heads * seq;
  const int64_t kv_head = head / (heads / kv_heads);
  const int64_t row = first_row + threadIdx.x / kLanes;
  const int lane = threadIdx.x % kLanes;
  const int64_t start = ((first_token + row) * heads + head) * Dim + lane * kCols;

  float query[kCols];
  for (int c = 0; c < kCols; ++c) query[c] = row < seq ? float(q[start + c]) : 0.0f;
  float sums[kCols] = {};
  float largest = -INFINITY;
  float total = 0;
  const int64_t end = seq;
  for (int64_t first_key = 0; first_key < end; first_key += kKeys) {
    const int count = min(end - first_key, int64_t{kKeys});
    for (int i = threadIdx.x; i < count * Dim; i += blockDim.x) {
      const int key = i / Dim;
      const int col = i % Dim;
      const int64_t at = ((first_token + first_key + key) * kv_heads + kv_head) * Dim + col;
      keys[key][col / kCols][col % kCols] = float(k[at]);
      values[key][col / kCols][col % kCols] = float(v[at]);
    }
    __syncthreads();
    for (int key = 0; key < count; ++key) {
      float score = 0;
      for (int c = 0; c < kCols; ++c) score += query[c] * keys[key][lane][c];
      for (int step = 1; step < kLanes; step *= 2) score += __shfl_xor_sync(~0u, score, step);
      score *= rsqrtf(Dim);
      if (score > largest) {
        // What has been summed so far was weighed against the old maximum.
        const float shrink = __expf(largest - score);
        for (int c = 0; c < kCols; ++c) sums[c] *= shrink;
        total *= shrink;
        largest = score;
      }
      const float weight = __expf(score - largest);
      for (int c = 0; c < kCols; ++c) sums[c] += weight * values[key][lane][c];
      total += weight;
    }
    __syncthreads();
  }
  if (row >= seq) return;
  for (int c = 0; c < kCols; ++c) o[start + c] = __nv_bfloat16(sums[c] / total);
}

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    __nv_bfloat16* o, int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                    int64_t dim, cudaStream_t stream) {
  const auto kernel = dim == 64 ? attend<64> : attend<128>;
  const unsigned blocks = batch * heads * ((seq + kQueries - 1) / kQueries);
  kernel<<<blocks, kQueries * kLanes, 0, stream>>>(q, k, v, o, seq, heads, kv_heads);
}
