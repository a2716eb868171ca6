// Runs a lane from a CUDA graph that is captured once for each shape, and replayed on every later
// call's data. A graph keeps its addresses, so the tensors go through buffers that stay in place.
#include <cuda_runtime.h>

#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <vector>

class Replay {
 public:
  void begin(const std::vector<int64_t>& shape, cudaStream_t stream) {
    stream_ = stream;
    staged_ = 0;
    if (shape == shape_) return;
    for (const Tensor& tensor : tensors_) cudaFree(tensor.buffer);
    tensors_.clear();
    shape_ = shape;
    replay_ = nullptr;
  }

  // An output is copied in too, so that an element which a replay skips keeps its poison.
  template <typename T>
  T* stage(T* data, int64_t count) {
    if (staged_ == tensors_.size()) {
      tensors_.push_back({count * sizeof(T)});
      require(cudaMalloc(&tensors_.back().buffer, tensors_.back().bytes));
    }
    Tensor& tensor = tensors_[staged_++];
    if constexpr (!std::is_const_v<T>) tensor.output = data;
    require(cudaMemcpyAsync(tensor.buffer, data, tensor.bytes, cudaMemcpyDefault, stream_));
    return static_cast<T*>(tensor.buffer);
  }

  template <typename Lane, typename... Arguments>
  void call(Lane lane, Arguments... arguments) {
    if (!replay_) {
      // A lane may allocate in its first call at a shape, so frameworks warm up as this does.
      lane(arguments..., stream_);
      // That call has changed any tensor that is in place, and filled the outputs.
      for (const Tensor& tensor : tensors_) {
        if (!tensor.output) continue;
        require(cudaMemcpyAsync(tensor.buffer, tensor.output, tensor.bytes, cudaMemcpyDefault,
                                stream_));
      }
      cudaGraph_t graph;
      require(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
      lane(arguments..., stream_);
      require(cudaStreamEndCapture(stream_, &graph));
      require(cudaGraphInstantiate(&replay_, graph));
    }
    require(cudaGraphLaunch(replay_, stream_));
    for (const Tensor& tensor : tensors_) {
      if (!tensor.output) continue;
      require(
          cudaMemcpyAsync(tensor.output, tensor.buffer, tensor.bytes, cudaMemcpyDefault, stream_));
    }
  }

 private:
  struct Tensor {
    size_t bytes;
    void* buffer = nullptr;
    void* output = nullptr;
  };

  static void require(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
  }

  std::vector<int64_t> shape_;
  std::vector<Tensor> tensors_;
  size_t staged_ = 0;
  cudaStream_t stream_ = nullptr;
  cudaGraphExec_t replay_ = nullptr;
};
