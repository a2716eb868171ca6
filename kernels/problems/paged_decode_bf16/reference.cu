// Each head's attention in FP64, rounded once, and the data that it is tried on.
#include <cmath>

#include "../common/paged_cache.cuh"

namespace {

constexpr int kWarps = 32;
constexpr int kLaneDims = kHeadDim / kWarpSize;

// A block takes one head of one sequence, and its warps take the tokens in turn. Each keeps its
// sums relative to the largest score that it has seen.
__global__ void __launch_bounds__(kWarps* kWarpSize)
    attend(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
           const int32_t* lengths, __nv_bfloat16* o, PagedLayout layout, int64_t heads) {
  __shared__ double maxima[kWarps], weights[kWarps], sums[kWarps][kHeadDim];
  const int warp = threadIdx.y, first_dim = threadIdx.x * kLaneDims;
  const int64_t row = blockIdx.x, sequence = row / heads;
  const int64_t kv_head = row % heads / (heads / layout.kv_heads);
  const int length = lengths[sequence];

  double query[kLaneDims], sum[kLaneDims] = {}, maximum = -INFINITY, weight = 0;
  for (int i = 0; i < kLaneDims; ++i) {
    query[i] = double(q[row * kHeadDim + first_dim + i]) / sqrt(double{kHeadDim});
  }
  for (int token = warp; token < length; token += kWarps) {
    using Dims = Vector<__nv_bfloat16, kLaneDims>;
    const int64_t offset = layout.offset(sequence, token, kv_head) + first_dim;
    const Dims key = *reinterpret_cast<const Dims*>(k + offset);
    const Dims value = *reinterpret_cast<const Dims*>(v + offset);
    double score = 0;
    for (int i = 0; i < kLaneDims; ++i) score += query[i] * double(key.at[i]);
    for (int step = kWarpSize / 2; step > 0; step /= 2) score += __shfl_xor_sync(~0u, score, step);
    const double ratio = exp(-fabs(score - maximum));
    const double kept = score > maximum ? ratio : 1, added = score > maximum ? 1 : ratio;
    maximum = fmax(maximum, score);
    weight = weight * kept + added;
    for (int i = 0; i < kLaneDims; ++i) sum[i] = sum[i] * kept + added * double(value.at[i]);
  }
  if (threadIdx.x == 0) maxima[warp] = maximum, weights[warp] = weight;
  for (int i = 0; i < kLaneDims; ++i) sums[warp][first_dim + i] = sum[i];
  __syncthreads();

  const int dim = warp * kWarpSize + threadIdx.x;
  if (dim >= kHeadDim) return;
  double total = 0, total_weight = 0;
  for (int w = 0; w < kWarps; ++w) maximum = fmax(maximum, maxima[w]);
  for (int w = 0; w < min(kWarps, length); ++w) {
    const double kept = exp(maxima[w] - maximum);
    total += kept * sums[w][dim];
    total_weight += kept * weights[w];
  }
  o[row * kHeadDim + dim] = __nv_bfloat16(length == 0 ? 0 : total / total_weight);
}

}  // namespace

// Pages are always shuffled, and unused slots always hold NaN. For timing, the generator of
// `lengths` gives the shortest length, and the longest is `seq`. The other variants have awkward
// lengths, and in turn ordinary scores, peaked ones, ones whose exponentials overflow FP32, and a
// last token that outweighs the rest.
extern "C" void prepare(__nv_bfloat16* q, __nv_bfloat16* k, __nv_bfloat16* v, int32_t* page_table,
                        int32_t* lengths, int64_t batch, int64_t seq, int64_t heads,
                        int64_t kv_heads, uint64_t seed, int32_t variant, cudaStream_t stream) {
  const PagedLayout layout = {page_table, ceil_div(seq, kPageSize), kv_heads};
  const int64_t pages = batch * layout.table_width;
  assign(page_table, ShuffledPage{pages, seed}, 1, pages, stream);
  if (variant == 0) {
    assign(lengths, SkewedLength{lengths, batch, seq, ~seed}, 1, batch, stream);
  } else {
    assign(lengths, AwkwardLength{seq, ~seed, variant}, 1, batch, stream);
  }
  const int kind = variant % 4;
  if (kind == 1 || kind == 2) {
    assign(q, Scaled{q, kind == 1 ? 4.0f : 48.0f}, 1, batch * heads * kHeadDim, stream);
  } else if (kind == 3) {
    const FavourLastToken favour = {q, k, lengths, layout, heads / kv_heads};
    for_each_element(favour, batch, kv_heads * kHeadDim, stream);
  }
  poison_unused_slots<<<unsigned(pages), kBlockThreads, 0, stream>>>(k, v, lengths, layout);
}

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    const int32_t* page_table, const int32_t* lengths, __nv_bfloat16* o,
                    int64_t batch, int64_t seq, int64_t heads, int64_t kv_heads,
                    cudaStream_t stream) {
  const PagedLayout layout = {page_table, ceil_div(seq, kPageSize), kv_heads};
  attend<<<unsigned(batch * heads), dim3(kWarpSize, kWarps), 0, stream>>>(q, k, v, lengths, o,
                                                                          layout, heads);
}
