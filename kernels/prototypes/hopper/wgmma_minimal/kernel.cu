// The least that makes a fast GEMM on Hopper, in one file: c[m,n] = a[m,k] times the transpose of
// b[n,k], row-major, in BF16 with FP32 sums. Start here to write a TMA and wgmma kernel.
//
// A block stays on its SM and works through 128x256 tiles of C. One producer thread asks TMA for
// slices of A and B, into a ring of stages. Two consumer warpgroups, 64 rows each, multiply
// straight from there with wgmma. Two mbarriers for each stage are all that joins the roles.
//
// Shapes: right for any, and fast where C has a tile for every SM. TMA fills ragged edges with
// zeros and clips the stores. ../wgmma adds other tiles, multicast, split K and few rows.
//
// Pages: walkthrough-gemm-lanes, skill-tma-ptx, skill-wgmma-ptx, skill-mbarrier-pipeline.
//
// Build with -gencode arch=compute_90a,code=sm_90a: wgmma exists only there.

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// From 2 to 4, the most that fit. A consumer holds two at a time, so with 2 no load runs ahead.
#ifndef STAGES
#define STAGES 4
#endif

// Tiles are taken down a band this many high, so that a wave covers a square and shares its inputs.
#ifndef BAND_TILES
#define BAND_TILES 16
#endif

namespace {

// One wgmma has 64 rows and at most 256 columns. The widest loads the least for each multiply.
constexpr int kTileM = 128, kTileN = 256;
// TMA moves boxes. Their rows are 128 bytes, the widest swizzle, which XORs the number of each
// 16-byte chunk with the row's number modulo 8. So a box starts on a multiple of 8 rows' bytes.
constexpr int kBoxCols = 64, kSwizzleBytes = 1024;
constexpr int kConsumerWarps = 8, kWarpRows = kTileM / kConsumerWarps;

struct Shared {
  __nv_bfloat16 a[STAGES][kTileM][kBoxCols];
  __nv_bfloat16 b[STAGES][kTileN][kBoxCols];
  __nv_bfloat16 c[kConsumerWarps][2][kWarpRows][kBoxCols];  // One is filled as the other leaves.
  uint64_t full[STAGES];   // Ends a phase when TMA has delivered the stage.
  uint64_t empty[STAGES];  // Ends a phase when every consumer warp has read it.
};

__device__ uint32_t address(const void* shared) {
  return __cvta_generic_to_shared(shared);
}

__device__ void barrier_init(uint64_t& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(&barrier)), "r"(arrivals)
               : "memory");
}

// Arrives, and keeps the phase open until TMA has also delivered `bytes`.
__device__ void barrier_arrive(uint64_t& barrier, int bytes = 0) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address(&barrier)),
               "r"(bytes)
               : "memory");
}

// Waits for the end of a phase, of which only the parity counts. Phase -1 has ended from the start.
__device__ void barrier_wait(uint64_t& barrier, uint32_t phase) {
  asm volatile(
      "{ .reg .pred ended;\n"
      "  again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;\n"
      "  @!ended bra again; }" ::"r"(address(&barrier)),
      "r"(phase % 2)
      : "memory");
}

// Makes this thread's writes to shared memory visible to TMA. A barrier alone does not.
__device__ void fence_for_tma() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ void tma_load(void* box, const CUtensorMap& map, int row, int col, uint64_t& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(address(box)),
      "l"(&map), "r"(col), "r"(row), "r"(address(&barrier))
      : "memory");
}

__device__ void tma_store(const CUtensorMap& map, int row, int col, const void* box) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(col), "r"(row), "r"(address(box))
      : "memory");
}

// Waits until all but this thread's latest `Pending` stores have read their boxes.
template <int Pending>
__device__ void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// Tells wgmma where an operand starts, how far apart its groups of 8 rows are, and its swizzle.
__device__ uint64_t descriptor(const void* first) {
  constexpr uint64_t kStride = kSwizzleBytes / 16, kSwizzle128 = 1;
  return (address(first) & 0x3ffff) / 16 | kStride << 32 | kSwizzle128 << 62;
}

// Inline PTX has no arrays: each of a thread's 128 sums is an operand of its own.
#define SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)
#define TEN(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define SLOTS TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)

// Starts d += a * b for a stage, as one group of four instructions that are each 16 deep.
__device__ void multiply(float (&d)[kTileN / 2], const __nv_bfloat16* a, const __nv_bfloat16* b) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int p = 0; p < kBoxCols; p += 16) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {" SLOTS
                 "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, 1, 1, 1, 0, 0;"
                 : SUMS_64(0), SUMS_64(64)
                 : "l"(descriptor(a + p)), "l"(descriptor(b + p)));
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until all but the latest `Pending` groups have finished. The compiler does not know that
// the sums change until then, so naming them here keeps it from reading them before the wait.
template <int Pending>
__device__ void multiply_wait(float (&d)[kTileN / 2]) {
  asm volatile("wgmma.wait_group.sync.aligned %128;"
               : SUMS_64(0), SUMS_64(64)
               : "n"(Pending)
               : "memory");
}

// Sends a warp's 16 rows to c[row, col], a box at a time. Of every 8 columns j, a lane holds a
// pair from d[4j] for row lane / 4, and a pair from d[4j + 2] for the row 8 below.
template <int Sums>
__device__ void store_rows(const float (&d)[Sums], __nv_bfloat16 (*boxes)[kWarpRows][kBoxCols],
                           const CUtensorMap& c, int row, int col, int lane) {
#pragma unroll
  for (int box = 0; box < 2 * Sums / kBoxCols; ++box) {
    if (lane == 0) tma_store_wait<1>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kBoxCols / 4; ++i) {
      const float* pair = d + box * kBoxCols / 2 + 2 * i;
      const int chunk = (i / 2) ^ (lane / 4);  // The swizzle, which also avoids bank conflicts.
      auto* to = &boxes[box % 2][i % 2 * 8 + lane / 4][chunk * 8 + lane % 4 * 2];
      *reinterpret_cast<__nv_bfloat162*>(to) = __floats2bfloat162_rn(pair[0], pair[1]);
    }
    fence_for_tma();
    __syncwarp();
    if (lane == 0) tma_store(c, row, col + box * kBoxCols, boxes[box % 2]);
  }
}

// The consumers come first, since a warpgroup must start at a multiple of four warps.
__global__ void __launch_bounds__((kConsumerWarps + 1) * 32, 1)
    gemm_kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                const __grid_constant__ CUtensorMap c, int tiles_down, int tiles_across,
                int steps) {
  extern __shared__ uint8_t bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes + -address(bytes) % kSwizzleBytes);
  // The shuffle shows the compiler that all lanes agree, so descriptors stay in uniform registers.
  const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  if (warp < STAGES && lane == 0) {
    barrier_init(shared.full[warp], 1);
    barrier_init(shared.empty[warp], kConsumerWarps);
    fence_for_tma();
  }
  __syncthreads();
  if (warp == kConsumerWarps && lane > 0) return;

  // Counts steps across tiles, as the barriers do: turn / STAGES is the lap, and so the phase.
  uint32_t turn = 0;
  for (int tile = blockIdx.x; tile < tiles_down * tiles_across; tile += gridDim.x) {
    const int band_top = tile / tiles_across / BAND_TILES * BAND_TILES;
    const int height = min(BAND_TILES, tiles_down - band_top);
    const int in_band = tile - band_top * tiles_across;
    const int row = (band_top + in_band % height) * kTileM, col = in_band / height * kTileN;

    if (warp == kConsumerWarps) {
      // The producer waits only for the previous lap's readers, so it runs on into the next tile.
      for (int step = 0; step < steps; ++step, ++turn) {
        const int stage = turn % STAGES;
        barrier_wait(shared.empty[stage], turn / STAGES - 1);
        barrier_arrive(shared.full[stage], sizeof shared.a[0] + sizeof shared.b[0]);
        tma_load(shared.a[stage], a, row, step * kBoxCols, shared.full[stage]);
        tma_load(shared.b[stage], b, col, step * kBoxCols, shared.full[stage]);
      }
    } else {
      float d[kTileN / 2] = {};
      for (int step = 0; step < steps; ++step, ++turn) {
        const int stage = turn % STAGES;
        barrier_wait(shared.full[stage], turn / STAGES);
        multiply(d, shared.a[stage][warp / 4 * 64], shared.b[stage][0]);
        // Leave this group running, so that the tensor cores always have work queued. Only the
        // group before it is known to have finished, so only that one's stage can go back.
        multiply_wait<1>(d);
        if (step > 0 && lane == 0) barrier_arrive(shared.empty[(turn - 1) % STAGES]);
      }
      multiply_wait<0>(d);
      if (lane == 0) barrier_arrive(shared.empty[(turn - 1) % STAGES]);
      store_rows(d, shared.c[warp], c, row + warp * kWarpRows, col, lane);
    }
  }
  tma_store_wait<0>();  // The block's shared memory must outlive the stores that read it.
}

// `run` returns nothing, so a failure, from the runtime or the driver, ends the process.
void check(int status, const char* action) {
  if (status == 0) return;
  std::fprintf(stderr, "hopper_wgmma_minimal: cannot %s: CUDA error %d\n", action, status);
  std::abort();
}

// A matrix as TMA sees it. Every row must start on a multiple of 16 bytes, so a matrix whose rows
// do not goes through a padded copy, which is made and freed in stream order.
struct Matrix {
  CUtensorMap map;
  void *data, *padded = nullptr;
  cuuint64_t rows, width, pitch;  // The last two are in bytes.
  cudaStream_t stream;

  Matrix(const void* first, cuuint64_t m, cuuint64_t n, cuuint32_t box_rows, cudaStream_t s)
      : data(const_cast<void*>(first)), rows(m), width(2 * n), pitch((n + 7) / 8 * 16), stream(s) {
    if (pitch != width || reinterpret_cast<uintptr_t>(data) % 16 != 0) {
      check(cudaMallocAsync(&padded, rows * pitch, stream), "allocate a padded copy");
    }
    void* encode = nullptr;  // It is in the driver. Asking the runtime saves linking to libcuda.
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, 0), "look up");
#else
    check(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &encode, 0), "look up");
#endif
    const cuuint64_t size[] = {n, m};  // The innermost dimension comes first.
    const cuuint32_t box[] = {kBoxCols, box_rows}, every_element[] = {1, 1};
    check(reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
              &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, padded ? padded : data, size, &pitch, box,
              every_element, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
              CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
          "make a tensor map");
  }
  ~Matrix() { check(padded ? cudaFreeAsync(padded, stream) : 0, "free a padded copy"); }

  void copy(void* to, size_t to_pitch, const void* from, size_t from_pitch) const {
    check(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, rows, cudaMemcpyDefault, stream),
          "copy a matrix");
  }
};

}  // namespace

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c, int64_t m,
                    int64_t n, int64_t k, cudaStream_t stream) {
  if (m == 0 || n == 0) return;
  if (k == 0) return check(cudaMemsetAsync(c, 0, m * n * sizeof *c, stream), "clear c");
  constexpr int kBytes = sizeof(Shared) + kSwizzleBytes;
  check(cudaFuncSetAttribute(gemm_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes),
        "prepare the kernel, which needs compute capability 9.0");
  int device = 0, sms = 0;
  check(cudaGetDevice(&device), "find the device");
  check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device), "count the SMs");

  const Matrix ma(a, m, k, kTileM, stream), mb(b, n, k, kTileN, stream);
  const Matrix mc(c, m, n, kWarpRows, stream);
  if (ma.padded) ma.copy(ma.padded, ma.pitch, a, ma.width);
  if (mb.padded) mb.copy(mb.padded, mb.pitch, b, mb.width);
  gemm_kernel<<<sms, (kConsumerWarps + 1) * 32, kBytes, stream>>>(
      ma.map, mb.map, mc.map, (m - 1) / kTileM + 1, (n - 1) / kTileN + 1, (k - 1) / kBoxCols + 1);
  if (mc.padded) mc.copy(c, mc.width, mc.padded, mc.pitch);
}
