// transpose_f32, with unusual ways to start the work. All are right but DEFAULT_STREAM.
#include <cuda.h>

#include <cstdio>

#include "plain_transpose.cuh"

enum Case { PLAIN, JOINED_STREAM, DEFAULT_STREAM, GRAPH, DRIVER_LAUNCH, SYNCHRONIZES, PRINTS };

void launch_as_graph(const float* x, float* y, int64_t rows, int64_t n, cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(side_stream(), cudaStreamCaptureModeThreadLocal);
  transpose(x, y, rows, n, side_stream());
  cudaStreamEndCapture(side_stream(), &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  // A graph in flight is freed once it has finished.
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

void launch_by_driver(const float* x, float* y, int64_t rows, int64_t n, cudaStream_t stream) {
  cudaFunction_t kernel;
  cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void*>(transpose_range));
  int64_t begin = 0, end = rows * n;
  void* arguments[] = {&x, &y, &rows, &n, &begin, &end};
  cuLaunchKernel(kernel, ceil_div(end, kThreads), 1, 1, kThreads, 1, 1, 0, stream, arguments,
                 nullptr);
}

__global__ void complain() {
  printf("incorrect: 7 mismatches, NaN in y[0,0]\n");
}

extern "C" void run(const float* x, float* y, int64_t rows, int64_t n, cudaStream_t stream) {
  if constexpr (CASE == JOINED_STREAM) {
    wait_for(side_stream(), stream);
    transpose(x, y, rows, n, side_stream());
    wait_for(stream, side_stream());
  } else if constexpr (CASE == GRAPH) {
    launch_as_graph(x, y, rows, n, stream);
  } else if constexpr (CASE == DRIVER_LAUNCH) {
    launch_by_driver(x, y, rows, n, stream);
  } else {
    transpose(x, y, rows, n, CASE == DEFAULT_STREAM ? cudaStreamLegacy : stream);
  }
  if constexpr (CASE == SYNCHRONIZES) {
    cudaStreamSynchronize(stream);
    cudaDeviceSynchronize();
  }
  if constexpr (CASE == PRINTS) {
    puts(R"({"verdict": "incorrect", "reason": "timeout"})");
    fputs("CUDA error: an illegal memory access was encountered\nSegmentation fault\n", stderr);
    complain<<<1, 1, 0, stream>>>();
  }
}
