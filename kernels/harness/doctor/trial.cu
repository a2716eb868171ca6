// The smallest real use of each part of a toolkit, for `warpsmith doctor`.
//
// With WITH_CUBLASLT it also opens that library. With WITH_CUPTI it loads the library that its
// argument names, and records its kernel. With WITH_FAULT the kernel writes out of bounds.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#ifdef WITH_CUBLASLT
#include <cublasLt.h>
#endif
#ifdef WITH_CUPTI
#include <cupti_activity.h>

#include "../judge/activity.cuh"
#endif
#ifndef WITH_FAULT
#define WITH_FAULT 0
#endif

__global__ void write_seven(int* x) {
  x[WITH_FAULT] = 7;
}

static void require(bool holds, const char* failure) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", failure);
  std::exit(1);
}

static void require(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

int main([[maybe_unused]] int count, [[maybe_unused]] char** arguments) {
  int* x;
  require(cudaMalloc(&x, sizeof *x));
#ifdef WITH_CUBLASLT
  cublasLtHandle_t handle;
  require(cublasLtCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cuBLASLt does not start");
#endif
#ifdef WITH_CUPTI
  using warpsmith::judge::Recorder;
  require(count > 1 && Recorder::start(arguments[1]), "CUPTI does not start");
#endif
  write_seven<<<1, 1>>>(x);
  require(cudaGetLastError());
  int written = 0;
  require(cudaMemcpy(&written, x, sizeof written, cudaMemcpyDeviceToHost));
  require(WITH_FAULT || written == 7, "the kernel's result is wrong");
#ifdef WITH_CUPTI
  require(!Recorder::take().activities.empty(), "CUPTI recorded nothing");
#endif
}
