// As much of CUDA as the judge's library and a kernel without barriers need, on the CPU.
//
// Work on a non-blocking stream runs as late as it may, when the host waits for it. All other work
// runs at once.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

using std::isfinite, std::isinf, std::isnan, std::max, std::min;

static uint3 blockIdx, threadIdx;
static dim3 gridDim, blockDim;

using Work = std::vector<std::function<void()>>;

struct CUgraph_st {
  Work work;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  // First, so that Python finds it.
  void (*finish)(CUstream_st*) = [](CUstream_st* stream) {
    stream->was_awaited = true;
    if (stream->is_capturing) return;
    for (const auto& step : std::exchange(stream->queue, {})) step();
  };
  Work queue;
  bool is_capturing = false, was_awaited = false;
};

static std::vector<cudaStream_t> streams;

template <typename Step>
void enqueue(cudaStream_t stream, Step step) {
  stream ? stream->queue.push_back(step) : step();
}

template <typename Body>
void for_each_thread(Body body, dim3 grid, dim3 block, size_t = 0, cudaStream_t stream = nullptr) {
  enqueue(stream, [=] {
    gridDim = grid, blockDim = block;
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
        for (threadIdx.x = 0; threadIdx.x < block.x; ++threadIdx.x) body();
      }
    }
  });
}

// Evaluates a launch's arguments now, for a kernel that may run later.
template <typename Kernel, typename... Argument>
auto with_arguments(Kernel kernel, Argument... arguments) {
  return [=] { kernel(arguments...); };
}

template <typename To, typename From>
To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

#define __syncthreads()
#define __double_as_longlong(x) (same_bits<long long>(double(x)))
#define __longlong_as_double(x) (same_bits<double>(uint64_t(x)))
#define __float_as_uint(x) (same_bits<unsigned>(float(x)))
#define __uint_as_float(x) (same_bits<float>(unsigned(x)))
#define __double2ll_rn std::llrint
#define __umul64hi(a, b) uint64_t((unsigned __int128)(a) * (b) >> 64)
#define cudaFuncSetAttribute(...) cudaSuccess
#define cospif(x) cosf(float(M_PI) * (x))
#define atomicMin(least, value) (*(least) = std::min(*(least), value))

struct CUevent_st {
  std::chrono::steady_clock::time_point time;
};

#define SUCCEEDS(signature, ...) \
  inline cudaError_t signature { \
    __VA_ARGS__;                 \
    return cudaSuccess;          \
  }
extern "C" {
SUCCEEDS(cudaMalloc(void** data, size_t bytes),
         *data = std::aligned_alloc(512, bytes / 512 * 512 + 512))
SUCCEEDS(cudaHostAlloc(void** data, size_t bytes, unsigned), cudaMalloc(data, bytes))
SUCCEEDS(cudaFree(void* data), std::free(data))
SUCCEEDS(cudaFreeHost(void* data), std::free(data))
SUCCEEDS(cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream),
         enqueue(stream, [=] { std::memset(to, byte, bytes); }))
SUCCEEDS(cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                         cudaStream_t stream),
         enqueue(stream, [=] { std::memmove(to, from, bytes); }))
SUCCEEDS(cudaMemGetInfo(size_t* free, size_t* total), *free = *total = 1)
SUCCEEDS(cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int), *value = 1)
SUCCEEDS(cudaEventCreate(cudaEvent_t* event), *event = new CUevent_st)
SUCCEEDS(cudaEventDestroy(cudaEvent_t event), delete event)
SUCCEEDS(cudaEventRecord(cudaEvent_t event, cudaStream_t),
         event->time = std::chrono::steady_clock::now())
SUCCEEDS(cudaEventElapsedTime(float* ms, cudaEvent_t from, cudaEvent_t to),
         *ms = 1e-6f * (to->time - from->time).count())
SUCCEEDS(cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags),
         *stream = flags ? streams.emplace_back(new CUstream_st) : nullptr)
SUCCEEDS(cudaStreamDestroy(cudaStream_t))
SUCCEEDS(cudaStreamSynchronize(cudaStream_t stream), if (stream) stream->finish(stream))
SUCCEEDS(cudaDeviceSynchronize(),
         std::for_each(streams.begin(), streams.end(), cudaStreamSynchronize))
SUCCEEDS(cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode),
         stream->is_capturing = true, stream->was_awaited = false)
SUCCEEDS(cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status),
         *status = cudaStreamCaptureStatus(stream && stream->is_capturing))
inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  stream->is_capturing = false;
  *graph = new CUgraph_st{std::exchange(stream->queue, {})};
  return stream->was_awaited ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}
SUCCEEDS(cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                       unsigned long long),
         *executable = new CUgraphExec_st{*graph})
SUCCEEDS(cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream),
         for (const auto& step : executable->work) enqueue(stream, step))
SUCCEEDS(cudaGraphDestroy(cudaGraph_t graph), delete graph)
SUCCEEDS(cudaGraphExecDestroy(cudaGraphExec_t executable), delete executable)
SUCCEEDS(cudaGetDeviceProperties(cudaDeviceProp* card, int), *card = {"NVIDIA H100 80GB HBM3"})
SUCCEEDS(cudaSetDevice(int))
SUCCEEDS(cudaGetLastError())
SUCCEEDS(cudaCtxResetPersistingL2Cache())
SUCCEEDS(cudaProfilerStart())
SUCCEEDS(cudaProfilerStop())
inline const char* cudaGetErrorName(cudaError_t) {
  return "cudaErrorUnknown";
}
inline const char* cudaGetErrorString(cudaError_t) {
  return "unknown";
}
}
