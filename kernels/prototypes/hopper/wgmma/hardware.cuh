// The sizes that Hopper fixes, for every lane that uses TMA or wgmma. No macro changes them.
#pragma once

namespace hopper_wgmma {

constexpr int kLineBytes = 128;  // of L2

constexpr int kWarpThreads = 32;
constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpThreads;

// Every box that TMA moves has rows of 128 bytes, the widest swizzle and the width of all 32 banks.
// The swizzle XORs the index of each 16-byte chunk with the row number modulo 8. It takes the row
// number from the address, so a box must start on a whole eight-row pattern.
constexpr int kChunkBytes = 16;
constexpr int kSwizzleRowBytes = 128;
constexpr int kSwizzleRows = 8;
constexpr int kSwizzleBytes = kSwizzleRows * kSwizzleRowBytes;

// The most shared memory that one block may ask for on compute capability 9.0.
constexpr int kSharedLimitBytes = 227 * 1024;

// The largest cluster that needs no opt-in.
constexpr int kMaxClusterSize = 8;

// How an operand lies in memory: along K, or along M (for A) or N (for B).
// The values are those of wgmma's transpose flag.
enum class Major { kK = 0, kMN = 1 };

// Written so that it cannot overflow.
template <typename Int>
__host__ __device__ constexpr Int ceil_div(Int count, Int size) {
  return count / size + (count % size != 0);
}

}  // namespace hopper_wgmma
