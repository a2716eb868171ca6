// Tensor-core throughput of mma.sync for each input type, with operands in registers.
//
// Every SM repeats the instruction for about a millisecond and touches no memory meanwhile, so each
// figure is a ceiling for kernels built on it. One more shows what a single dependent chain leaves
// of that. FP8 is measured where the target has it, from sm_89 and CUDA 12.4 on; sm_90 emulates it
// with FP16. Compare the wmma and wgmma probes. Page: hw-foundation-tensor-core-specs.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <type_traits>

#include "../harness/probe.cuh"

using namespace warpsmith;

// In bytes, all these shapes are alike: A is 16 rows and B 8 rows, each of 32 bytes of K.
constexpr int kRowBytes = 32;
constexpr int kRowWords = kRowBytes / 4;
constexpr int kSide = 32;       // Rows in an operand: up to 2 x 4 accumulator tiles for a warp.
constexpr int kSteps = 2;       // Along K, in a round.
constexpr int kFullWarps = 16;  // Four for each tensor core.
constexpr int kRounds = 4096;   // About a millisecond on an H100.

using Fp8 = __nv_fp8_e4m3;
template <typename T>
using Sum = std::conditional_t<std::is_same_v<T, int8_t>, int, float>;

#define MMA(shape_and_types, sum)                                                 \
  asm volatile("mma.sync.aligned." shape_and_types                                \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <typename T>
__device__ void mma(Sum<T> (&d)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  if constexpr (std::is_same_v<T, __half>) MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  if constexpr (std::is_same_v<T, __nv_bfloat16>) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  if constexpr (std::is_same_v<T, float>) MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  if constexpr (std::is_same_v<T, int8_t>) MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
#if __CUDA_ARCH__ >= 890 && CUDART_VERSION >= 12040
  if constexpr (std::is_same_v<T, Fp8>) MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
#endif
}

// Each warp writes 1 + rounds * a * transpose(b), in Down x Across tiles of 16 x 8.
// Operands are [kSteps][kSide][kRowWords].
template <typename T, int Down, int Across>
__global__ void __launch_bounds__(kFullWarps * 32)
    repeat_mma(const uint32_t* a, const uint32_t* b, int rounds, uint32_t zero, Sum<T>* out) {
  const int row = threadIdx.x % 32 / 4, word = threadIdx.x % 4;
  uint32_t left[kSteps][Down][4], right[kSteps][Across][2];
  Sum<T> sums[Down * Across][4];
  for (int step = 0; step < kSteps; ++step) {
    const int first = (step * kSide + row) * kRowWords + word;
    for (int i = 0; i < Down * 4; ++i) {
      left[step][i / 4][i % 4] = a[first + (i / 4 * 16 + i % 2 * 8) * kRowWords + i % 4 / 2 * 4];
    }
    for (int i = 0; i < Across * 2; ++i) {
      right[step][i / 2][i % 2] = b[first + i / 2 * 8 * kRowWords + i % 2 * 4];
    }
  }
  for (int i = 0; i < Down * Across * 4; ++i) sums[i / 4][i % 4] = 1;

#pragma unroll 2
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#if __CUDA_ARCH__ == 900
      // The emulation must see new operands, as in a real kernel, or it moves out of the loop.
      // XOR with a zero that the compiler cannot see stands in for the loads.
      if constexpr (std::is_same_v<T, Fp8>) {
        for (int i = 0; i < Down * 4; ++i) left[step][i / 4][i % 4] ^= round & zero;
        for (int i = 0; i < Across * 2; ++i) right[step][i / 2][i % 2] ^= round & zero;
      }
#endif
#pragma unroll
      for (int i = 0; i < Down * Across; ++i) {
        mma<T>(sums[i], left[step][i / Across], right[step][i % Across]);
      }
    }
  }

  out += (blockIdx.x * blockDim.x + threadIdx.x) / 32 * (Down * 16 * Across * 8);
  for (int tile = 0; tile < Down * Across; ++tile) {
    for (int i = 0; i < 4; ++i) {
      const int m = tile / Across * 16 + i / 2 * 8 + row, n = tile % Across * 8 + 2 * word + i % 2;
      out[m * Across * 8 + n] = sums[tile][i];
    }
  }
}

// Random integers up to `limit`, which toggle bits as real data does. The second step repeats the
// first, times `mirror`, so with opposite mirrors for A and B it cancels all of the first but its
// column 0, of -1, 0 or 1. The sums stay exact, and still count every round.
template <typename T>
std::vector<T> operand(int limit, int mirror, uint64_t key) {
  constexpr int kK = kRowBytes / sizeof(T);
  std::vector<T> values(kSteps * kSide * kK);
  for (int i = 0; i < kSide * kK; ++i) {
    const bool survives = i % kK == 0;
    const int bound = survives ? std::min(limit, 1) : limit;
    const int value = int(random_bits(key, i) % (2 * bound + 1)) - bound;
    values[i] = T(float(value));
    values[kSide * kK + i] = T(float(survives ? 0 : mirror * value));
  }
  return values;
}

template <typename T, int Down = 2, int Across = 4>
void measure_type(Probe& probe, const char* key, const char* label, int limit,
                  int block_warps = kFullWarps, int rounds = kRounds) {
  constexpr int kM = Down * 16, kN = Across * 8, kK = kRowBytes / sizeof(T);
  const std::vector<T> host_a = operand<T>(limit, -1, 1), host_b = operand<T>(limit, 1, 2);
  const int warps = probe.sms() * block_warps;
  const DeviceBuffer<T> a(host_a.size()), b(host_b.size());
  const DeviceBuffer<Sum<T>> out(warps * kM * kN);
  probe.write(a, host_a);
  probe.write(b, host_b);
  probe.clear(out);
  const Probe::Launch launch = [&] {
    repeat_mma<T, Down, Across><<<probe.sms(), block_warps * 32, 0, probe.stream()>>>(
        reinterpret_cast<uint32_t*>(a.data()), reinterpret_cast<uint32_t*>(b.data()), rounds, 0,
        out.data());
  };
  const double us = probe.warm_us({launch})[0];

  const std::vector<Sum<T>> sums = probe.read(out);
  std::vector<Sum<T>> expected(kM * kN);
  for (int i = 0; i < kM * kN; ++i) {
    expected[i] = 1 + rounds * float(host_a[i / kN * kK]) * float(host_b[i % kN * kK]);
  }
  bool exact = true;
  for (auto tile = sums.begin(); tile != sums.end(); tile += expected.size()) {
    exact = exact && std::equal(expected.begin(), expected.end(), tile);
  }
  probe.expect(exact, std::string("every sum is exact in ") + key);
  probe.report(key, label, tflops(2.0 * warps * rounds * kSteps * kM * kN * kK, us));
}

void measure(Probe& probe) {
  constexpr int kLimit = 255;   // All eight significant bits of BF16.
  constexpr int kFp8Limit = 7;  // Keeps sums below 2^13, as FP8 tensor cores hold about 14 bits.
  measure_type<__half>(probe, "f16_tflops", "FP16 m16n8k16, FP32 sums, random", kLimit);
  measure_type<__nv_bfloat16>(probe, "bf16_tflops", "BF16 m16n8k16, random", kLimit);
  measure_type<__nv_bfloat16>(probe, "bf16_zeros_tflops", "BF16 m16n8k16, zeros", 0);
  measure_type<__nv_bfloat16, 1, 1>(probe, "bf16_one_chain_tflops",
                                    "BF16, one accumulator and one warp for each tensor core",
                                    kLimit, /*block_warps=*/4, 8 * kRounds);
  measure_type<float>(probe, "tf32_tflops", "TF32 m16n8k8, random", kLimit);
  measure_type<int8_t>(probe, "int8_tflops", "INT8 m16n8k32, random (integer operations)", 127);

  cudaFuncAttributes built;
  cuda_check(cudaFuncGetAttributes(&built, repeat_mma<Fp8, 2, 4>), "asking for the build target");
  if (built.ptxVersion >= 89 && CUDART_VERSION >= 12040) {
    measure_type<Fp8>(probe, "fp8_tflops", "FP8 E4M3 m16n8k32, random (emulated on sm_90)",
                      kFp8Limit);
  }
}

int main() {
  return Probe::run(measure);
}
