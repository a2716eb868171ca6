// One call, held in a CUDA graph.
#pragma once

#include "failure.cuh"

namespace warpsmith::judge {

class Graph {
 public:
  // `call()` returns a cudaError_t. The mode is PyTorch's, in which an allocation or a wait for the
  // device ends the capture with an error.
  template <typename Call>
  Graph(cudaStream_t stream, Call call) {
    constexpr const char* kAction = "capturing the call";
    cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), kAction);
    cudaGraph_t graph = nullptr;
    cudaError_t returned;
    try {
      returned = call();
    } catch (...) {
      cudaStreamEndCapture(stream, &graph);
      throw;
    }
    const cudaError_t ended = cudaStreamEndCapture(stream, &graph);
    check_call(returned, kAction);
    check_call(ended, kAction);
    const cudaError_t made = cudaGraphInstantiateWithFlags(&executable_, graph, 0);
    cudaGraphDestroy(graph);
    check_call(made, kAction);
  }
  ~Graph() { cudaGraphExecDestroy(executable_); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  cudaError_t replay(cudaStream_t stream) const { return cudaGraphLaunch(executable_, stream); }

 private:
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace warpsmith::judge
