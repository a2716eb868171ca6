// Copies by cp.async in as few instructions as may be, since the start of a kernel waits for them.
#pragma once

#include "../../common/async_copy.cuh"

namespace {

// `count` times `bytes` further on, in one instruction.
template <typename T>
__device__ T* beyond(T* pointer, unsigned count, unsigned bytes) {
  asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(pointer) : "r"(count), "r"(bytes));
  return pointer;
}

__device__ inline void copy_chunk(uint32_t target, const void* source) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
}

}  // namespace
