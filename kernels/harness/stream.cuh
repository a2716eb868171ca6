// The one owner of a CUDA stream.
#pragma once

#include "cuda_check.cuh"

namespace warpsmith {

// By default it is a blocking stream, so work that a kernel's author sends to the default stream by
// mistake is still ordered with the harness's own work, and still timed.
class Stream {
 public:
  Stream() : Stream(cudaStreamDefault) {}
  explicit Stream(unsigned flags) {
    cuda_check(cudaStreamCreateWithFlags(&stream_, flags), "creating a stream");
  }
  ~Stream() { cudaStreamDestroy(stream_); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

}  // namespace warpsmith
