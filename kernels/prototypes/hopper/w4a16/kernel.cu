// A linear layer with 4-bit weights and BF16 activations on Hopper, for few tokens, at nearly the
// speed of reading the weights: c[m,n] = a[m,k] times the transpose of (q[n,k] - 8) * scales.
//
// Each warp keeps a strip of the activations in registers, and multiplies that strip of tile after
// tile of 16 rows. Weights become mma.sync operands by masking alone (multiply.cuh), as they lie in
// memory: they need no reordering beforehand. Three kernels bring the weights:
//
// - Most layers take under 10 us, so the start and the end matter as much as the middle. For a few
//   tokens, their kernel has each warp copy for itself (light/). Read that one first.
// - Sixteen tokens keep the schedulers busy, and their activations outweigh an SM's weights. So a
//   cluster shares k, and the warps that multiply do nothing else (sliced/). A deep k goes there
//   too.
// - The largest layers, and any that the others decline, stream by TMA (stream/).
//
// Right for any shape whose k is a multiple of 128. It suits up to about 32 tokens: each 16 convert
// the weights again, and near 64 a product with BF16 weights is as fast.
// Explained in: topic-quantization, skill-async-copy, skill-clusters-dsmem.
//
// Build with -gencode arch=compute_90a,code=sm_90a.
#include "light/plan.cuh"
#include "sliced/plan.cuh"
#include "stream/kernel.cuh"

extern "C" void run(const __nv_bfloat16* a, const uint8_t* b, const __nv_bfloat16* scales,
                    __nv_bfloat16* c, int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  const Product product = {a, b, scales, c, int(m), int(n), int(k)};
  const auto try_sliced = m <= kOctetTokens ? sliced::try_launch<1> : sliced::try_launch<2>;
  if (try_sliced(product, stream)) return;
  if (light::try_launch(product, stream)) return;
  if (m <= kOctetTokens) {
    launch_stream<1>(product, stream);
  } else {
    launch_stream<2>(product, stream);
  }
}
