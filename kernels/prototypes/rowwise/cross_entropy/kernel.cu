// The cross-entropy loss of each row of BF16 logits, and its gradient, with the traffic of a copy.
//
// The gradient is the row's softmax, less 1 at the label, so this is the softmax lane with one
// element singled out. A row is read once, into the registers of part of a warp, a block or a
// cluster (launch_rows.cuh chooses), and one reduction yields its maximum and its sum of
// exponentials. The thread that holds the label's logit then writes the loss, and writes that
// element of the gradient a second time. No other element is compared with the label. A long
// row that is ignored is written without being read.
//
// Suits any shape, odd vocabulary sizes included. Rows of more than about 512K elements (64K on
// cards without clusters) are read twice. Logits of minus infinity, as a mask leaves, give zero.
// Explained in: topic-cross-entropy, skill-clusters-dsmem, skill-register-pressure.
#include "../exponentials.cuh"
#include "../launch_rows.cuh"

namespace {

struct CrossEntropy : Exponentials {
  static constexpr bool kWeighted = false;
  static constexpr bool kLabelled = true;

  const int64_t* label_at;
  float* loss_at;
  int64_t label;

  __device__ CrossEntropy for_row(int64_t row) const {
    return {{}, label_at + row, loss_at + row, __ldg(label_at + row)};
  }

  __device__ bool ignored() const { return label < 0; }
  __device__ bool reads() const { return !ignored(); }

  // An ignored row needs a thread to write its loss too.
  __device__ int64_t marked_column() const { return ignored() ? 0 : label; }

  __device__ auto output(Summary row) const {
    const float scale = ignored() ? 0.0f : __fdividef(1.0f, row.sum);
    return [=](float x) { return exp_below(x, row.maximum) * scale; };
  }

  // The maximum is subtracted first: added to the logarithm, a large one would round a small loss
  // away.
  __device__ float marked_output(float x, Summary row) const {
    *loss_at = ignored() ? 0.0f : (row.maximum - x) + logf(row.sum);
    return ignored() ? 0.0f : __fdividef(exp_below(x, row.maximum) - row.sum, row.sum);
  }
};

}  // namespace

extern "C" void run(const __nv_bfloat16* logits, const int64_t* labels, float* loss,
                    __nv_bfloat16* gradient, int64_t rows, int64_t n, cudaStream_t stream) {
  launch_rows(CrossEntropy{{}, labels, loss, 0}, logits, gradient, rows, n, stream);
}
