// values[r,:] = the k largest elements of row r of x[rows,n], largest first, and indices[r,:] their
// columns. Of equal elements, the one in the lower column comes first.
// `run` gets dense row-major device pointers, then the sizes, and launches its work on `stream`.
//
// A block takes one row and reads it k times, each time for the best element after the last one.
// To improve: read the row once; find a bound that rules out most elements, and order only the
// rest; give a short row to a warp; and spread a long one over several blocks.
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

constexpr int kThreads = 256;

struct Entry {
  float value;
  int column;
};

__device__ bool before(Entry a, Entry b) {
  return a.value > b.value || (a.value == b.value && a.column < b.column);
}

// Takes one entry from each thread of the block, and gives all of them the best.
__device__ Entry block_best(Entry entry) {
  __shared__ Entry entries[kThreads];
  const int t = threadIdx.x;
  entries[t] = entry;
  __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (t < half && before(entries[t + half], entries[t])) entries[t] = entries[t + half];
    __syncthreads();
  }
  const Entry result = entries[0];
  __syncthreads();  // all must have read it before another call overwrites it
  return result;
}

__global__ void topk_row(const float* x, float* values, int64_t* indices, int64_t n, int64_t k) {
  x += blockIdx.x * n;
  values += blockIdx.x * k;
  indices += blockIdx.x * k;

  Entry last = {INFINITY, -1};  // before every element
  for (int64_t rank = 0; rank < k; ++rank) {
    Entry best = {-INFINITY, int(n)};  // after every element
    for (int i = threadIdx.x; i < n; i += kThreads) {
      const Entry entry = {x[i], i};
      if (before(last, entry) && before(entry, best)) best = entry;
    }
    last = block_best(best);
    if (threadIdx.x == 0) {
      values[rank] = last.value;
      indices[rank] = last.column;
    }
  }
}

extern "C" void run(const float* x, float* values, int64_t* indices, int64_t rows, int64_t n,
                    int64_t k, cudaStream_t stream) {
  topk_row<<<unsigned(rows), kThreads, 0, stream>>>(x, values, indices, n, k);
}
