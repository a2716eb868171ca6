// Llama's MLP on Hopper, for inference. The gate's and the up projection's products run as one,
// whose epilogue applies the SiLU and the gating, so neither product is ever written to memory.
// torch.compile cannot do that, since it leaves the products to cuBLAS.
//
// It builds on the lane hopper_wgmma_minimal_bf16_nt, whose source must lie beside it as lane.cuh.

#define run plain_product
#include "lane.cuh"
#undef run

#include <map>

namespace {

constexpr int kWidth = 2048, kHidden = 8192;
// A stage's rows of B are half the gate's and half the up projection's, for the same columns. So
// a thread's sum d[i] meets its partner in d[i + kPairs].
constexpr int kColumns = kTileN / 2, kPairs = kTileN / 4;
constexpr int kThreads = (kConsumerWarps + 1) * 32, kBytes = sizeof(Shared) + kSwizzleBytes;

__global__ void __launch_bounds__(kThreads, 1)
    gated_product(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap gate,
                  const __grid_constant__ CUtensorMap up,
                  const __grid_constant__ CUtensorMap hidden, int tiles_down) {
  extern __shared__ uint8_t bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes + -address(bytes) % kSwizzleBytes);
  const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  if (warp < STAGES && lane == 0) {
    barrier_init(shared.full[warp], 1);
    barrier_init(shared.empty[warp], kConsumerWarps);
    fence_for_tma();
  }
  __syncthreads();
  if (warp == kConsumerWarps && lane > 0) return;

  constexpr int kBandTiles = BAND_TILES * kHidden / kColumns;
  uint32_t turn = 0;
  for (int tile = blockIdx.x; tile < tiles_down * (kHidden / kColumns); tile += gridDim.x) {
    const int top = tile / kBandTiles * BAND_TILES, height = min(BAND_TILES, tiles_down - top);
    const int row = (top + tile % kBandTiles % height) * kTileM;
    const int col = tile % kBandTiles / height * kColumns;
    if (warp == kConsumerWarps) {
      for (int k = 0; k < kWidth; k += kBoxCols, ++turn) {
        const int stage = turn % STAGES;
        barrier_wait(shared.empty[stage], turn / STAGES - 1);
        barrier_arrive(shared.full[stage], sizeof shared.a[0] + sizeof shared.b[0]);
        tma_load(shared.a[stage], x, row, k, shared.full[stage]);
        tma_load(shared.b[stage][0], gate, col, k, shared.full[stage]);
        tma_load(shared.b[stage][kColumns], up, col, k, shared.full[stage]);
      }
    } else {
      float d[2 * kPairs] = {}, gated[kPairs];
#pragma unroll 1
      for (int k = 0; k < kWidth; k += kBoxCols, ++turn) {
        barrier_wait(shared.full[turn % STAGES], turn / STAGES);
        multiply(d, shared.a[turn % STAGES][warp / 4 * 64], shared.b[turn % STAGES][0]);
        multiply_wait<1>(d);
        if (k > 0 && lane == 0) barrier_arrive(shared.empty[(turn - 1) % STAGES]);
      }
      multiply_wait<0>(d);
      if (lane == 0) barrier_arrive(shared.empty[(turn - 1) % STAGES]);
#pragma unroll
      for (int i = 0; i < kPairs; ++i) {
        gated[i] = __fdividef(d[i], 1 + __expf(-d[i])) * d[i + kPairs];
      }
      store_rows(gated, shared.c[warp], hidden, row + warp * kWarpRows, col, lane);
    }
  }
  tma_store_wait<0>();
}

// The default pool would give its memory back at every synchronization.
cudaMemPool_t pool_of(int device) {
  static thread_local std::map<int, cudaMemPool_t> pools;
  cudaMemPool_t& pool = pools[device];
  if (pool == nullptr) {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    check(cudaMemPoolCreate(&pool, &properties), "make a pool");
    uint64_t all = UINT64_MAX;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all), "keep its memory");
  }
  return pool;
}

}  // namespace

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* gate, const __nv_bfloat16* up,
                    const __nv_bfloat16* down, __nv_bfloat16* out, int64_t batch, int64_t seq,
                    cudaStream_t stream) {
  const int64_t tokens = batch * seq;
  int device = 0, sms = 0;
  check(cudaGetDevice(&device), "find the device");
  check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device), "count the SMs");
  check(cudaFuncSetAttribute(gated_product, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes),
        "prepare the kernel");
  __nv_bfloat16* hidden;
  check(cudaMallocFromPoolAsync(&hidden, tokens * kHidden * sizeof *x, pool_of(device), stream),
        "allocate the hidden layer");
  // Every row here starts on a multiple of 16 bytes, so no matrix needs a padded copy.
  gated_product<<<sms, kThreads, kBytes, stream>>>(
      Matrix(x, tokens, kWidth, kTileM, stream).map,
      Matrix(gate, kHidden, kWidth, kColumns, stream).map,
      Matrix(up, kHidden, kWidth, kColumns, stream).map,
      Matrix(hidden, tokens, kHidden, kWarpRows, stream).map, (tokens - 1) / kTileM + 1);
  plain_product(hidden, down, out, tokens, kWidth, kHidden, stream);
  check(cudaFreeAsync(hidden, stream), "free the hidden layer");
}
