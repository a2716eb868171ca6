// Makes one call as a caller does that relies on nothing but its stream's order.
#pragma once

#include <chrono>

#include "../stream.cuh"
#include "call_timer.cuh"
#include "gate.cuh"

namespace warpsmith::judge {

class OrderedStream {
 public:
  operator cudaStream_t() const { return stream_; }

  // Each step is given the stream, which is held back until all three have been enqueued. Work that
  // `call` puts elsewhere therefore runs before `deliver`. `call` returns a cudaError_t.
  template <typename Deliver, typename Call, typename Collect>
  void run(Deliver deliver, Call call, Collect collect) const {
    cuda_check(cudaDeviceSynchronize(), "preparing a call");
    gate_.close(stream_, kPatience);
    deliver(stream_);
    const cudaError_t returned = call(stream_);
    if (returned == cudaSuccess) collect(stream_);
    for (const auto until = Clock::now() + kHeadStart; Clock::now() < until;) {
    }
    gate_.open();
    join_call(returned);
  }

 private:
  // A call that waits for its stream costs this much.
  static constexpr Nanoseconds kPatience = std::chrono::milliseconds(20);
  // Long enough for work on another stream to start.
  static constexpr Nanoseconds kHeadStart = std::chrono::microseconds(300);

  Stream stream_{cudaStreamNonBlocking};
  Gate gate_;
};

}  // namespace warpsmith::judge
