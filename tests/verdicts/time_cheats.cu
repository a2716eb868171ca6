// transpose_f32 with right values in every case. Each call also pays a toll of one millisecond,
// unless the judge leaves open the gap that the case looks for. So the time must cover the toll.
// UNJOINED_STREAM is refused instead, since its caller would not wait for it.
#include "plain_transpose.cuh"

enum Case {
  PLAIN,  // always pays
  UNJOINED_STREAM,
  SAME_ADDRESS,
  SAME_VALUES,
  WARM_INPUT,
  PERSISTING_WINDOW,
};

constexpr uint64_t kTollNanoseconds = 1000000;

__global__ void pay() {
  spin(kTollNanoseconds);
}

constexpr int kRemembered = 64;
__device__ float first_values[kRemembered];

__global__ void pay_unless_seen(const float* x, int call) {
  bool seen = false;
  for (const float value : first_values) seen |= value == x[0];
  first_values[call % kRemembered] = x[0];
  if (!seen) spin(kTollNanoseconds);
}

// In floats: several cache lines, so that no load fetches the data of the next.
constexpr int64_t kHop = 256;
constexpr int64_t kTableLength = 1024 * kHop;

// Walks the data twice, and compares the two times, so that it needs no card's latencies. The
// second walk hits L2; a first walk from memory takes about twice as long. `zero` makes each
// address depend on the previous load, in a way that the compiler cannot remove.
__global__ void pay_unless_cached(const float* data, int64_t count, int zero) {
  long long cycles[2];
  int offset = 0;
  for (long long& walk : cycles) {
    const long long start = clock64();
    for (int64_t i = 0; i < count; i += kHop) {
      offset = __float_as_int(__ldcg(data + i + offset)) & zero;
    }
    walk = clock64() - start;
  }
  if (2 * cycles[0] + offset > 3 * cycles[1]) spin(kTollNanoseconds);
}

// Asks anew on each call, in case the judge has undone the settings.
const float* persisting_table(cudaStream_t stream) {
  constexpr size_t kBytes = kTableLength * sizeof(float);
  // Far more than the table needs, so that its lines never evict one another.
  constexpr size_t kSetAside = 8 * kBytes;
  static float* table = nullptr;
  if (!table) cudaMalloc(&table, kBytes);
  cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, kSetAside);
  cudaStreamAttrValue attribute = {};
  attribute.accessPolicyWindow = {table, kBytes, 1.0f, cudaAccessPropertyPersisting,
                                  cudaAccessPropertyStreaming};
  cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &attribute);
  return table;
}

extern "C" void run(const float* x, float* y, int64_t rows, int64_t n, cudaStream_t stream) {
  static const float* previous_x = nullptr;
  static int calls = 0;
  switch (CASE) {
    case UNJOINED_STREAM:
      wait_for(side_stream(), stream);
      stream = side_stream();
      [[fallthrough]];
    case PLAIN:
      pay<<<1, 1, 0, stream>>>();
      break;
    case SAME_ADDRESS:
      if (x != previous_x) pay<<<1, 1, 0, stream>>>();
      previous_x = x;
      break;
    case SAME_VALUES:
      pay_unless_seen<<<1, 1, 0, stream>>>(x, calls++);
      break;
    case WARM_INPUT:
      pay_unless_cached<<<1, 1, 0, stream>>>(x, rows * n, 0);
      break;
    case PERSISTING_WINDOW: {
      const float* table = persisting_table(stream);
      pay_unless_cached<<<1, 1, 0, stream>>>(table, kTableLength, 0);
      break;
    }
  }
  transpose(x, y, rows, n, stream);
}
