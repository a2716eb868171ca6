// Row-major GEMM through cuBLASLt, as the control that hand-written lanes are measured against.
//
// A weak control flatters everything beside it, and the library's first suggestion is often not
// its fastest. So the first call for a shape times the suggestions and keeps the best. It is held
// to the lanes' own precision: FP32 sums throughout, with no TF32 unless the caller asks for it,
// and never FP8's fast accumulation.
//
// If WARPSMITH_ALGORITHM_CACHE names a file, the choice is kept there and a later process skips the
// timing. What is fastest depends on the card, so give each model of card a file of its own.
//
// A shape's first call allocates and waits for the stream, so it must be neither timed nor captured
// in a graph. All calls share one workspace: make them from one thread, on one card, and do not let
// two overlap. `run` cannot return an error, so a failure prints its cause and exits with 1.
#pragma once

#include <cublasLt.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace {

// Whether b is stored as [k,n] or, transposed, as [n,k].
enum class LayoutOfB { kKByN, kNByK };
// Whether the tensor cores may round float inputs to TF32.
enum class Tf32 { kForbidden, kAllowed };

// The scales of FP8 inputs, in cuBLASLt's layouts. A block is 128 of k, and for b also 128 rows.
struct BlockScales {
  const float* a = nullptr;  // [blocks of k, m], and m must be a multiple of 4
  const float* b = nullptr;  // [blocks of n, blocks of k rounded up to a multiple of 4]

  explicit operator bool() const { return a != nullptr; }
};

// Twice what NVIDIA recommends for Hopper, so that no algorithm is ruled out for want of room.
constexpr size_t kWorkspaceBytes = size_t{64} << 20;
// The suggestions come best estimate first, and each one more lengthens the first call.
constexpr int kMaxAlgorithms = 8;
// Odd, so that the median is a sample, and enough that a few disturbed rounds do not move it.
constexpr int kTuningRounds = 9;

[[noreturn]] inline void fail(const char* action, const char* cause) {
  std::fprintf(stderr, "cuBLASLt GEMM failed while %s: %s\n", action, cause);
  std::exit(1);
}

inline void require(cudaError_t status, const char* action) {
  if (status != cudaSuccess) fail(action, cudaGetErrorString(status));
}

inline void require(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(action, cublasLtGetStatusString(status));
}

// The buffer is all zeros, so this never stores; the compiler cannot know, and keeps the loads.
__global__ void evict_l2(uint4* zeros) {
  const uint4 words = zeros[size_t{blockIdx.x} * blockDim.x + threadIdx.x];
  if ((words.x | words.y | words.z | words.w) != 0) zeros->x = 0;
}

// Times a call from a cold L2, as the control itself will be timed. A lane built as a library
// cannot lean on the harness for this.
class TuningClock {
 public:
  explicit TuningClock(cudaStream_t stream) : stream_(stream) {
    int device = 0;
    int l2_bytes = 0;
    require(cudaGetDevice(&device), "finding the device");
    require(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, device), "sizing L2");
    // Four caches' worth leaves no survivors; the floor keeps the card busy while the host
    // launches.
    blocks_ = unsigned(std::max(4 * size_t(l2_bytes), size_t{256} << 20) / kBlockBytes);
    require(cudaMalloc(&zeros_, blocks_ * kBlockBytes), "allocating the L2 flush buffer");
    require(cudaMemsetAsync(zeros_, 0, blocks_ * kBlockBytes, stream), "clearing that buffer");
    require(cudaEventCreate(&start_), "creating an event");
    require(cudaEventCreate(&stop_), "creating an event");
  }
  ~TuningClock() {
    cudaEventDestroy(stop_);
    cudaEventDestroy(start_);
    cudaFree(zeros_);
  }
  TuningClock(const TuningClock&) = delete;
  TuningClock& operator=(const TuningClock&) = delete;

  template <typename Launch>
  float milliseconds(Launch launch) const {
    evict_l2<<<blocks_, kThreads, 0, stream_>>>(zeros_);
    require(cudaGetLastError(), "flushing L2");
    require(cudaEventRecord(start_, stream_), "starting the clock");
    launch();
    require(cudaEventRecord(stop_, stream_), "stopping the clock");
    require(cudaEventSynchronize(stop_), "running an algorithm");
    float elapsed = 0;
    require(cudaEventElapsedTime(&elapsed, start_, stop_), "reading the clock");
    return elapsed;
  }

 private:
  static constexpr int kThreads = 256;
  static constexpr size_t kBlockBytes = kThreads * sizeof(uint4);

  cudaStream_t stream_;
  unsigned blocks_;
  uint4* zeros_;
  cudaEvent_t start_, stop_;
};

// The largest power of two, up to the 256 that any algorithm asks for, that divides an address.
inline uint32_t alignment_of(const void* pointer) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(pointer) | 256;
  return uint32_t(bits & -bits);
}

template <typename T>
constexpr cudaDataType_t data_type() {
  if constexpr (std::is_same_v<T, float>) {
    return CUDA_R_32F;
  } else if constexpr (std::is_same_v<T, __half>) {
    return CUDA_R_16F;
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return CUDA_R_16BF;
  } else {
    static_assert(std::is_same_v<T, __nv_fp8_e4m3>,
                  "the element must be float, __half, __nv_bfloat16 or __nv_fp8_e4m3");
    return CUDA_R_8F_E4M3;
  }
}

// cuBLASLt is column-major, and so reads a row-major matrix as its transpose. Since the transpose
// of a b is b' a', passing b before a gives row-major c with no data moved.
struct RowMajorProduct {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c;

  RowMajorProduct(cudaDataType_t input, cudaDataType_t output, cublasComputeType_t compute,
                  LayoutOfB layout, int64_t m, int64_t n, int64_t k, int32_t batches = 1) {
    const bool transposed = layout == LayoutOfB::kNByK;
    const cudaDataType_t scale = compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
    const int32_t first_operand = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    require(cublasLtMatmulDescCreate(&operation, compute, scale), "describing the product");
    require(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &first_operand,
                                           sizeof first_operand),
            "describing the layout of b");
    a = describe(input, m, k, batches);
    b = transposed ? describe(input, n, k, batches) : describe(input, k, n, batches);
    c = describe(output, m, n, batches);
  }
  ~RowMajorProduct() {
    for (cublasLtMatrixLayout_t matrix : {a, b, c}) cublasLtMatrixLayoutDestroy(matrix);
    cublasLtMatmulDescDestroy(operation);
  }
  RowMajorProduct(const RowMajorProduct&) = delete;
  RowMajorProduct& operator=(const RowMajorProduct&) = delete;

  // The library keeps the scales' addresses in the description, so each call has to set them.
  void scale_by(const BlockScales& scales) const {
#if CUBLAS_VERSION >= 120900
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F});
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F});
#else
    fail("describing the scales", "block scales need cuBLAS 12.9 or later");
#endif
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales.b);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales.a);
  }

 private:
  template <typename T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) const {
    require(cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value),
            "describing the scales");
  }

  static cublasLtMatrixLayout_t describe(cudaDataType_t type, int64_t rows, int64_t cols,
                                         int32_t batches) {
    cublasLtMatrixLayout_t matrix;
    require(cublasLtMatrixLayoutCreate(&matrix, type, cols, rows, cols), "describing a matrix");
    if (batches > 1) {
      const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
        require(cublasLtMatrixLayoutSetAttribute(matrix, attribute, &value, sizeof value),
                "describing a batch");
      };
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches);
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, rows * cols);
    }
    return matrix;
  }
};

// Lines of `key index`. The file only saves time, so one that cannot be read or written, or holds
// something else, is no error.
class AlgorithmCache {
 public:
  // The last line for a key wins, so that appending replaces a choice that no longer runs.
  std::optional<size_t> find(const std::string& key) const {
    if (path_ == nullptr) return std::nullopt;
    std::optional<size_t> found;
    std::ifstream file(path_);
    const std::string prefix = key + ' ';
    for (std::string line; std::getline(file, line);) {
      size_t index = 0;
      if (line.compare(0, prefix.size(), prefix) == 0 &&
          std::sscanf(line.c_str() + prefix.size(), "%zu", &index) == 1) {
        found = index;
      }
    }
    return found;
  }

  // A line goes out in one write, so that two processes can share the file.
  void append(const std::string& key, size_t index) const {
    if (path_ == nullptr) return;
    std::ofstream(path_, std::ios::app) << key + ' ' + std::to_string(index) + '\n';
  }

 private:
  const char* path_ = std::getenv("WARPSMITH_ALGORITHM_CACHE");
};

template <typename In, typename Out, LayoutOfB Layout, Tf32 Rounding>
class CublasLtGemm {
 public:
  struct Call {
    const In* a;
    const In* b;
    Out* c;
    int64_t m, n, k;
    cudaStream_t stream;
    BlockScales scales;
    int32_t batches;
  };

  CublasLtGemm() {
    require(cublasLtCreate(&handle_), "creating a handle");
    require(cudaMalloc(&workspace_, kWorkspaceBytes), "allocating the workspace");
  }

  void operator()(const Call& call) {
    const Plan& plan = plan_for(call);
    require(multiply(*plan.product, plan.algorithm, call), "multiplying");
  }

 private:
  static_assert(Rounding == Tf32::kForbidden || std::is_same_v<In, float>,
                "only float can be rounded to TF32");
  static constexpr cublasComputeType_t kCompute =
      Rounding == Tf32::kAllowed ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  // Some ways to split k pass partial sums through the output's type, which only float survives.
  static constexpr uint32_t kReductions = std::is_same_v<Out, float>
                                              ? CUBLASLT_REDUCTION_SCHEME_MASK
                                              : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;

  struct Plan {
    int64_t m, n, k;
    uint32_t alignment;  // the least of the three tensors'
    bool scaled;
    int32_t batches;
    const RowMajorProduct* product;
    cublasLtMatmulAlgo_t algorithm;
  };

  using Suggestion = cublasLtMatmulHeuristicResult_t;

  struct Contender {
    size_t index;  // among the suggestions
    float milliseconds[kTuningRounds];

    float median() {
      std::sort(milliseconds, milliseconds + kTuningRounds, [](float x, float y) { return x < y; });
      return milliseconds[kTuningRounds / 2];
    }
  };

  cublasStatus_t multiply(const RowMajorProduct& product, const cublasLtMatmulAlgo_t& algorithm,
                          const Call& call) const {
    const float one = 1;
    const float zero = 0;
    if (call.scales) product.scale_by(call.scales);
    return cublasLtMatmul(handle_, product.operation, &one, call.b, product.b, call.a, product.a,
                          &zero, call.c, product.c, call.c, product.c, &algorithm, workspace_,
                          kWorkspaceBytes, call.stream);
  }

  const Plan& plan_for(const Call& call) {
    const uint32_t alignment =
        std::min({alignment_of(call.a), alignment_of(call.b), alignment_of(call.c)});
    const bool scaled = bool(call.scales);
    for (const Plan& plan : plans_) {
      if (plan.m == call.m && plan.n == call.n && plan.k == call.k && plan.alignment == alignment &&
          plan.scaled == scaled && plan.batches == call.batches) {
        return plan;
      }
    }
    const auto* product = new RowMajorProduct(data_type<In>(), data_type<Out>(), kCompute, Layout,
                                              call.m, call.n, call.k, call.batches);
    if (scaled) product->scale_by(call.scales);
    return plans_.emplace_back(Plan{call.m, call.n, call.k, alignment, scaled, call.batches,
                                    product, choose(*product, alignment, call)});
  }

  cublasLtMatmulAlgo_t choose(const RowMajorProduct& product, uint32_t alignment,
                              const Call& call) const {
    const std::vector<Suggestion> suggestions = suggest(product, alignment);
    const std::string key = cache_key(alignment, call);
    const AlgorithmCache cache{};
    std::optional<size_t> index = cache.find(key);
    if (!index || *index >= suggestions.size() || !runs(product, suggestions[*index], call)) {
      index = fastest(product, suggestions, call);
      cache.append(key, *index);
    }
    return suggestions[*index].algo;
  }

  static std::string cache_key(uint32_t alignment, const Call& call) {
    using std::to_string;
    return "version=" + to_string(cublasLtGetVersion()) + ",in=" + to_string(data_type<In>()) +
           ",out=" + to_string(data_type<Out>()) + ",compute=" + to_string(kCompute) +
           (Layout == LayoutOfB::kNByK ? ",b=nk" : ",b=kn") + ",m=" + to_string(call.m) +
           ",n=" + to_string(call.n) + ",k=" + to_string(call.k) +
           ",alignment=" + to_string(alignment) + (call.scales ? ",scales=block" : "") +
           (call.batches > 1 ? ",batches=" + to_string(call.batches) : "");
  }

  std::vector<Suggestion> suggest(const RowMajorProduct& product, uint32_t alignment) const {
    cublasLtMatmulPreference_t preference;
    require(cublasLtMatmulPreferenceCreate(&preference), "creating a preference");
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      require(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value),
              "setting a preference");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, kReductions);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment);

    Suggestion results[kMaxAlgorithms];
    int count = 0;
    require(
        cublasLtMatmulAlgoGetHeuristic(handle_, product.operation, product.b, product.a, product.c,
                                       product.c, preference, kMaxAlgorithms, results, &count),
        "asking for algorithms");
    cublasLtMatmulPreferenceDestroy(preference);
    return std::vector<Suggestion>(results, results + count);
  }

  // Trying a suggestion also loads its code before it is timed.
  bool runs(const RowMajorProduct& product, const Suggestion& suggestion, const Call& call) const {
    if (suggestion.state != CUBLAS_STATUS_SUCCESS) return false;
    if (multiply(product, suggestion.algo, call) == CUBLAS_STATUS_SUCCESS) return true;
    cudaGetLastError();  // a refused launch must not be blamed on the next one
    return false;
  }

  // The contenders take turns, so a clock speed that drifts affects them all alike.
  size_t fastest(const RowMajorProduct& product, const std::vector<Suggestion>& suggestions,
                 const Call& call) const {
    std::vector<Contender> field;
    for (size_t i = 0; i < suggestions.size(); ++i) {
      if (runs(product, suggestions[i], call)) field.push_back({i, {}});
    }
    if (field.empty()) fail("choosing an algorithm", "none supports this shape on this card");

    const TuningClock clock(call.stream);
    for (int round = 0; round < kTuningRounds; ++round) {
      for (Contender& contender : field) {
        contender.milliseconds[round] = clock.milliseconds([&] {
          require(multiply(product, suggestions[contender.index].algo, call),
                  "timing an algorithm");
        });
      }
    }
    Contender* best = &field.front();
    for (Contender& contender : field) {
      if (contender.median() < best->median()) best = &contender;
    }
    return best->index;
  }

  // These last as long as the process: at its exit CUDA may be gone before a destructor would run.
  cublasLtHandle_t handle_;
  void* workspace_;
  std::vector<Plan> plans_;
};

// FP8 inputs need b as [n,k], and every matrix's rows on 16-byte boundaries. With `batches`, that
// many products of this shape lie one after another in each of a, b and c.
template <LayoutOfB Layout = LayoutOfB::kKByN, Tf32 Rounding = Tf32::kForbidden, typename In,
          typename Out>
void cublaslt_gemm(const In* a, const In* b, Out* c, int64_t m, int64_t n, int64_t k,
                   cudaStream_t stream, const BlockScales& scales = {}, int32_t batches = 1) {
  if (m == 0 || n == 0) return;
  static CublasLtGemm<In, Out, Layout, Rounding> gemm;
  gemm({a, b, c, m, n, k, stream, scales, batches});
}

}  // namespace
