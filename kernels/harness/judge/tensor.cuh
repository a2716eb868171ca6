// The owner of one tensor's copies, which judge.h describes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "../cuda_check.cuh"
#include "../device_buffer.cuh"
#include "compare.cuh"
#include "element.cuh"
#include "failure.cuh"
#include "judge.h"
#include "strided.cuh"

namespace warpsmith::judge {

class Tensor {
 public:
  // The exposed copy starts in one of this many slots of its arena.
  static constexpr int kSlots = 1024;

  explicit Tensor(const ws_tensor& shape)
      : shape_(validated(shape)),
        arena_(padded(lead_bytes() + span_bytes()) + kSlots * kSlotBytes + 2 * kGuardBytes) {
    if (is_input()) master_.emplace(padded(bytes()));
    if (has_strides()) gathered_.emplace(padded(bytes()));
    if (is_output()) {
      actual_.emplace(padded(bytes()));
      expected_.emplace(padded(bytes()));
    }
  }

  // An in-place tensor is both.
  bool is_input() const { return shape_.role != WS_OUTPUT; }
  bool is_output() const { return shape_.role != WS_INPUT; }
  int64_t row_length() const { return shape_.row_length; }
  int64_t bytes() const { return shape_.count * element_size(shape_.dtype); }

  bool has_strides() const { return shape_.layout.axes > 0; }
  // Of a copy with the tensor's own layout: the bytes before its first element, and from there on.
  int64_t lead_bytes() const { return shape_.layout.offset * element_size(shape_.dtype); }
  int64_t span_bytes() const {
    return has_strides() ? span_of(shape_.layout) * element_size(shape_.dtype) : bytes();
  }

  Elements master() const { return elements(master_, "an input"); }
  Elements actual() const { return elements(actual_, "an output"); }
  Elements expected() const { return elements(expected_, "an output"); }
  Comparand comparand() const { return {expected(), actual(), row_length(), !is_input(), poison_}; }

  // All of the arena that lies outside the exposed copy is guard zone.
  const DeviceBuffer<std::byte>& arena() const { return arena_; }
  int64_t offset() const { return offset_; }
  std::byte* exposed() const { return arena_.data() + offset_; }
  uint8_t poison() const { return poison_; }

  // Both sides' slots count: calls alternate, so a side's last call is seldom the last of all.
  bool was_last_in(int slot) const { return slot == last_slot_[0] || slot == last_slot_[1]; }

  void move_to(int side, int slot) {
    last_slot_[side] = slot;
    offset_ = kGuardBytes + slot * kSlotBytes + lead_bytes();
  }

  // Prepares the exposed copy for a call.
  void expose(uint8_t poison, cudaStream_t stream) {
    poison_ = poison;
    if (is_input() && !has_strides()) {
      set(arena_.data(), poison, offset_, stream);
      set(exposed() + bytes(), poison, arena_.bytes() - offset_ - bytes(), stream);
    } else {
      set(arena_.data(), poison, arena_.bytes(), stream);
    }
    if (is_input()) lay_out(exposed(), stream);
  }

  // Zeros are what a call finds if it does not wait for expose(). As indices they are harmless.
  void withhold(cudaStream_t stream) const { set(exposed(), 0, span_bytes(), stream); }

  // Copies the master to `first`, in the tensor's own layout.
  void lay_out(void* first, cudaStream_t stream) const {
    if (!has_strides()) return copy_master(first, stream);
    copy_strided(master(), first, shape_.layout, Towards::kStrided, stream);
  }

  // The exposed elements in dense order, which for a tensor with strides takes a copy.
  void* gather(cudaStream_t stream) const {
    if (!has_strides()) return exposed();
    copy_strided(elements(gathered_, "strides"), exposed(), shape_.layout, Towards::kDense, stream);
    return gathered_->data();
  }

  void copy_master(void* target, cudaStream_t stream) const {
    copy(target, master_->data(), stream);
  }

  void snapshot(const void* output, cudaStream_t stream) const {
    copy(actual().data, output, stream);
  }

  // Poisons an output that the code under test allocated.
  void spoil(void* output, cudaStream_t stream) const { set(output, poison_, bytes(), stream); }

  bool holds(const void* address) const {
    return uintptr_t(address) - uintptr_t(arena_.data()) < arena_.bytes();
  }

  // Prepares what the reference is given for this tensor, and returns it.
  void* for_reference(cudaStream_t stream) const {
    if (!is_output()) return master_->data();
    if (is_input()) {
      copy_master(expected_->data(), stream);
    } else {
      set(expected_->data(), kNanByte, bytes(), stream);
    }
    return expected_->data();
  }

 private:
  using Copy = std::optional<DeviceBuffer<std::byte>>;

  // PyTorch's allocator aligns to this, so a kernel meets the alignment it will meet in use.
  static constexpr int64_t kSlotBytes = 512;
  // The least on each side: a stray row or tile lands here and not in another allocation.
  static constexpr int64_t kGuardBytes = int64_t{128} << 10;
  // All ones is NaN in every floating-point type.
  static constexpr uint8_t kNanByte = 0xff;
  // Beyond any card, and small enough that no count of bytes overflows.
  static constexpr int64_t kMostElements = int64_t{1} << 44;

  static ws_tensor validated(const ws_tensor& shape) {
    require(element_size(shape.dtype) != 0, "a known element type");
    require(shape.role >= WS_INPUT && shape.role <= WS_IN_PLACE, "a known role");
    require(shape.count > 0 && shape.row_length > 0 && shape.count % shape.row_length == 0,
            "a tensor of one or more whole rows");
    const int64_t axes = shape.layout.axes;
    require(axes == 0 || (axes > 0 && axes <= WS_MOST_AXES && shape.role == WS_INPUT),
            "strides only for an input, and for few axes");
    if (shape.count > kMostElements) {
      throw Failure{WS_OUT_OF_MEMORY, "a tensor has more elements than any card can hold"};
    }
    return shape;
  }

  static void set(void* target, uint8_t byte, size_t count, cudaStream_t stream) {
    cuda_check(cudaMemsetAsync(target, byte, count, stream), "poisoning a tensor");
  }

  void copy(void* target, const void* source, cudaStream_t stream) const {
    cuda_check(cudaMemcpyAsync(target, source, bytes(), cudaMemcpyDeviceToDevice, stream),
               "copying a tensor");
  }

  static int64_t padded(int64_t bytes) {
    return (bytes + kSlotBytes - 1) / kSlotBytes * kSlotBytes;
  }

  Elements elements(const Copy& buffer, const char* role) const {
    require(buffer.has_value(), role);
    return {buffer->data(), shape_.count, shape_.dtype, element_size(shape_.dtype)};
  }

  ws_tensor shape_;
  DeviceBuffer<std::byte> arena_;
  Copy master_, actual_, expected_, gathered_;
  int64_t offset_ = kGuardBytes;
  int last_slot_[2] = {-1, -1};
  uint8_t poison_ = kNanByte;
};

}  // namespace warpsmith::judge
