// Division by a number that the host knows before the launch.
#pragma once

#include <cstdint>

namespace hopper_attention {

// Divides numbers below 2^31 by a multiplication. A true division takes some forty instructions.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int value) : value_(value), shift_(31) {
    while (int64_t{1} << (shift_ - 31) < value) ++shift_;
    multiplier_ = static_cast<uint32_t>(((uint64_t{1} << shift_) + value - 1) / value);
  }

  __host__ __device__ int value() const { return value_; }
  __device__ int quotient(int n) const { return uint64_t{uint32_t(n)} * multiplier_ >> shift_; }
  __device__ int remainder(int n) const { return n - quotient(n) * value_; }

 private:
  int value_;
  int shift_;
  uint32_t multiplier_;
};

}  // namespace hopper_attention
