// The elastic kernel's three ways from sums to C: straight from registers, through shared memory
// and TMA, or after adding the parts of K that a cluster's blocks hold.
//
// All work in squares: a warp's 16 rows of two octets, which are four 8x8 matrices once rounded.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "../element.cuh"
#include "../ptx.cuh"
#include "../tensor_map.cuh"
#include "layout.cuh"
#include "pipeline.cuh"

namespace hopper_wgmma::elastic {

constexpr int kSquare = 2 * kOctet;

// The block's named barriers. Number 0 belongs to __syncthreads.
constexpr int kFirstConsumerBarrier = 2;  // One for each consumer.

__device__ __forceinline__ float4 octet_of(const Sums& d, int octet) {
  return {d[4 * octet], d[4 * octet + 1], d[4 * octet + 2], d[4 * octet + 3]};
}

// Upper left, lower left, upper right, lower right.
template <typename Output>
__device__ __forceinline__ uint4 round_square(float4 first, float4 second) {
  using Traits = ElementTraits<Output>;
  return {Traits::pack(first.x, first.y), Traits::pack(first.z, first.w),
          Traits::pack(second.x, second.y), Traits::pack(second.z, second.w)};
}

// Writes a warp's squares with ordinary stores, which for a small tile end sooner than TMA's.
// Neighbouring lanes trade halves, so that each has 8 bytes and a row of a square is one sector.
template <typename Output>
class SquareWriter {
 public:
  __device__ SquareWriter(const Layout& l, const Matrix<Output>& c, Tile tile, int warp, int lane)
      : swapped_(l.swapped), odd_(lane % 2), pitch_(c.pitch) {
    const int row = (swapped_ ? 0 : warp * kWarpRows) + lane / 4;
    const int col = (swapped_ ? warp * kWarpRows : 0) + lane % 2 * kOctet + (lane & 2) * 2;
    first_ = c.data + (int64_t{tile.row} + row) * pitch_ + tile.col + col;
    rows_ = min(l.tile_m, int(c.rows) - tile.row) - row;
    cols_ = min(l.tile_n, int(c.cols) - tile.col) - col;
  }

  // C suits TMA, so four values that cross the edge end in the row's padding.
  __device__ __forceinline__ void write(int index, uint4 square) const {
    if (swapped_) {
      square = {ptx::transpose_matrix(square.x), ptx::transpose_matrix(square.z),
                ptx::transpose_matrix(square.y), ptx::transpose_matrix(square.w)};
    }
    const int row = swapped_ ? index * kSquare : 0;
    const int col = swapped_ ? 0 : index * kSquare;
    write_rows(row, col, square.x, square.z);
    write_rows(row + kOctet, col, square.y, square.w);
  }

 private:
  __device__ __forceinline__ void write_rows(int row, int col, uint32_t left,
                                             uint32_t right) const {
    const uint32_t traded = __shfl_xor_sync(0xffffffff, odd_ ? left : right, 1);
    if (row < rows_ && col < cols_) {
      *reinterpret_cast<uint2*>(first_ + row * pitch_ + col) =
          odd_ ? uint2{traded, right} : uint2{left, traded};
    }
  }

  bool swapped_, odd_;
  int64_t pitch_;
  Output* first_;
  int rows_, cols_;
};

template <typename Size, typename Output>
__device__ __forceinline__ void write_directly(const Sums& d, const Layout& l,
                                               const SquareWriter<Output>& writer) {
#pragma unroll
  for (int i = 0; i < Size::kMost / 2; ++i) {
    if (2 * i >= l.octets) break;
    writer.write(i, round_square<Output>(octet_of(d, 2 * i), octet_of(d, 2 * i + 1)));
  }
}

// Sends a consumer's 64 rows through TMA, eight octets to a box. `rest` is the map for a last box
// that is narrower. Unless the operands are swapped, its rows are too short for the swizzle.
template <typename Size, typename Output>
__device__ __forceinline__ void write_staged(const Sums& d, const Layout& l, const CUtensorMap& c,
                                             const CUtensorMap& rest, const Ring& ring, Tile tile,
                                             bool is_last, int warp, int lane) {
  const int consumer = warp / kWarpgroupWarps;
  const bool leads = threadIdx.x % kWarpgroupThreads == 0;
  const auto meet = [&] { ptx::named_sync(kFirstConsumerBarrier + consumer, kWarpgroupThreads); };
  // Lane 8i + r addresses row r of matrix i: which half of the warp's rows, and which octet.
  const int r = lane % 8, half = warp % kWarpgroupWarps * 2 + lane / 8 % 2, second = lane / 16;

  if (leads) ptx::tma_store_wait<0>();
  meet();
#pragma unroll
  for (int box = 0; box < Size::kMost / kBoxOctets * (Size::kTall ? 2 : 1); ++box) {
    // A tall tile's second half starts again at its first columns.
    const int along_right = Size::kTall ? box % 2 : box;
    const int along_left = consumer + (Size::kTall ? box / 2 * kMaxConsumers : 0);
    const int octets = min(l.octets - along_right * kBoxOctets, kBoxOctets);
    if (octets <= 0) break;
    uint32_t buffer = ring.start() + l.ring_bytes + (box * l.consumers + consumer) * kBoxBytes;
    if (box >= l.buffers && is_last) {
      // The ring is idle, once the other consumer has finished too.
      if (box == l.buffers) ptx::named_sync(kRingIdleBarrier, l.consumers * kWarpgroupThreads);
      buffer -= l.ring_bytes;
    } else if (box >= l.buffers) {
      if (leads) l.buffers == 2 ? ptx::tma_store_wait<1>() : ptx::tma_store_wait<2>();
      meet();
      buffer -= l.buffers * l.consumers * kBoxBytes;
    }
#pragma unroll
    for (int i = 0; i < kBoxOctets; i += 2) {
      if (i >= octets) break;
      const int first = box * kBoxOctets + i;
      const uint4 square = round_square<Output>(octet_of(d, first), octet_of(d, first + 1));
      // An octet beyond the last goes to the box's end, which TMA will not read.
      const int octet = i + second;
      if (l.swapped) {
        const int at = (octet * kOctet + r) * kSwizzleRowBytes + (half ^ r) * kChunkBytes;
        ptx::store_matrices_transposed(buffer + at, square.x, square.y, square.z, square.w);
      } else {
        const int row = half * kOctet + r;
        const int chunk = octets == kBoxOctets ? row * octets + (octet ^ r)
                          : octet < octets     ? row * octets + octet
                                               : kMmaRows * octets + row;
        ptx::store_matrices(buffer + chunk * kChunkBytes, square.x, square.y, square.z, square.w);
      }
    }
    ptx::fence_for_tma();
    meet();
    if (leads) {
      ptx::tma_store(octets == kBoxOctets ? c : rest,
                     tile.row + (l.swapped ? along_right : along_left) * kMmaRows,
                     tile.col + (l.swapped ? along_left : along_right) * kMmaRows, buffer);
    }
  }
}

// Split-K on the chip. A warp's squares are dealt to the parts in turn, each warp starting at
// another. A block pushes its sums into the owner's inbox, where the same thread of that block adds
// them in the order of the parts, so every run gives the same bits. Nobody waits for a reply.
template <typename Size, typename Output>
__device__ __forceinline__ void add_parts(const Sums& d, const Layout& l, const Place& place,
                                          const Ring& ring, const SquareWriter<Output>& writer,
                                          int first_owner, int warp, int lane) {
  const uint32_t inbox = ring.start() + (l.inbox_in_ring ? 0 : l.ring_bytes) +
                         warp * l.warp_inbox_bytes + lane * sizeof(float4);
  const uint32_t arrived = ring.inbox_barrier(warp);
  const int slot_bytes = min(l.octets, 2) * kOctetBytes;

  int owner = first_owner;
  int owned_octets = 0;
  uint32_t slot = inbox + place.part * slot_bytes;
#pragma unroll
  for (int octet = 0; octet < Size::kMost; ++octet) {
    if (octet >= l.octets) break;
    const uint32_t to = slot + octet % 2 * kOctetBytes;
    if (owner == place.part) {
      ptx::store_shared(to, octet_of(d, octet));
      ++owned_octets;
    } else {
      ptx::send_to_block(to, octet_of(d, octet), arrived,
                         (owner * l.down + place.y) * l.across + place.x);
    }
    if (octet % 2 == 0) continue;
    if (++owner == l.parts) owner = 0;
    if (owner == first_owner) slot += l.parts * slot_bytes;
  }
  if (lane == 0) ptx::barrier_arrive_expecting(arrived, owned_octets * (l.parts - 1) * kOctetBytes);
  ptx::barrier_wait(arrived, 0);

  const auto add = [](float4& sum, float4 x) {
    sum = {sum.x + x.x, sum.y + x.y, sum.z + x.z, sum.w + x.w};
  };
  uint32_t from = inbox;
#pragma unroll 1
  for (int square = place.part - first_owner + (place.part < first_owner ? l.parts : 0);
       2 * square < l.octets; square += l.parts) {
    const bool has_second = 2 * square + 1 < l.octets;
    float4 first = {}, second = {};
#pragma unroll 2
    for (int part = 0; part < l.parts; ++part, from += slot_bytes) {
      add(first, ptx::load_shared<float4>(from));
      if (has_second) add(second, ptx::load_shared<float4>(from + kOctetBytes));
    }
    writer.write(square, round_square<Output>(first, second));
  }
}

}  // namespace hopper_wgmma::elastic
