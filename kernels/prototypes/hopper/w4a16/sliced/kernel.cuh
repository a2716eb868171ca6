// The kernel for more than 8 tokens, and for a deep k. With 16 tokens the multiplies take three
// quarters of the time that memory does, and keep up only if they start early and run undisturbed.
//
// - A cluster shares k, so an SM reads only its slice of the activations: 32 KiB at a k of 4096.
// - The warps that multiply do nothing else until the end, and never wait for each other. One warp
//   loads for them (load.cuh), and others send their sums on (sum.cuh).
// - The depth of the slice is a template parameter, so nearly every address is a constant.
//
// layout.cuh names the parts, and plan.cuh sizes the cluster. It takes an even n, a k that is a
// multiple of 256 up to 20480, and as many rows as the inboxes have room for.
#pragma once

#include "load.cuh"
#include "sum.cuh"

namespace {
namespace sliced {

template <int Octets, int Strips>
__device__ void multiply_tiles(Block<Octets, Strips>& block, const Share& share, unsigned crew,
                               unsigned strip) {
  using Shape = Block<Octets, Strips>;
  const unsigned lane = lane_index();
  // The row that the lane names to ldmatrix. TMA's swizzle XORs a piece's index with row % 8.
  const unsigned piece_offset = held(strip * sizeof(typename Shape::Box) + lane % 16 * kStripBytes +
                                     (lane / 16 ^ lane % 8) * kChunkBytes);
  const uint32_t scales = held(ptx::shared_address(&block.extras[0].scales[strip][lane / 4 * 2]));
  const uint32_t results = held(ptx::shared_address(&block.extras[0].sums[strip][0][lane]));

  wait_for_copies<0>();
  ptx::named_sync(0, Shape::kThreads);
  const Activations<Octets, kStripGroups> activations([&](int octet, int piece) {
    const uint4* row = block.hall.activations[octet * kOctetTokens + lane / 4];
    return row[strip * kStripChunks + piece * 4 + lane % 4];
  });
  ptx::cluster_arrive();  // the inbox is free

  Cursor<Shape::kStages> cursor = {crew};
#pragma unroll 1
  for (unsigned tile = crew; tile < share.tiles; tile += Shape::kCrews) {
    const unsigned extras = cursor.stage * sizeof(typename Shape::Extras);
    cursor.wait(block.arrived);
    uint4 words[kStripGroups * kGroupPieces / 2];
#pragma unroll
    for (int i = 0; i < kStripGroups * kGroupPieces / 2; ++i)
      words[i] = load_matrices(block.ring[cursor.stage][0] + (piece_offset ^ 2 * i * kChunkBytes));
    const uint2 rows = ptx::load_shared<uint2>(scales + extras);

    Sums sums[Octets] = {};
#pragma unroll
    for (int group = 0; group < kStripGroups; ++group) {
      const auto scale = [&](uint32_t pair) {
        return __uint_as_float(group == 0 ? pair << 16 : pair & 0xffff0000);
      };
      activations.multiply(words, group, {scale(rows.x), scale(rows.y)}, sums);
    }
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet)
      ptx::store_shared(results + extras + octet * kWarpSize * sizeof(Sums), sums[octet]);
    cursor.arrive(block.multiplied);
    cursor.advance(Shape::kCrews);
  }
}

template <int Octets, int Strips>
__global__ void __launch_bounds__(Block<Octets, Strips>::kThreads, 1)
    w4a16_sliced(const __grid_constant__ Layer layer) {
  using Shape = Block<Octets, Strips>;
  extern __shared__ __align__(1024) uint8_t sliced_bytes[];
  auto& block = *reinterpret_cast<Shape*>(sliced_bytes);
  // The shuffle tells the compiler that all lanes agree, so TMA's operands stay uniform.
  const unsigned warp = __shfl_sync(~0u, threadIdx.x / kWarpSize, 0);
  Share share = {blockIdx.x, blockIdx.x * Strips, blockIdx.z * layer.tiles * kTileRows,
                 blockIdx.y * Octets * kOctetTokens};
  share.tiles = min(layer.tiles, (layer.product.n - share.first_row + kTileRows - 1) / kTileRows);
  share.owned_units = layer.over_parts(share.tiles * Octets + layer.parts - 1 - share.part);

  // The block meets once, when it has its barriers and its activations.
  if (warp > Shape::kSenders) {
    const unsigned multiplier = warp - 1 - Shape::kSenders;
    request_activations(block, layer, share, multiplier / Strips, multiplier % Strips);
    multiply_tiles(block, share, multiplier / Strips, multiplier % Strips);
    write_sums(block, layer, share, multiplier);
  } else if (warp == 0) {
    TileLoader<Octets, Strips> loader(block, layer, share);
    loader.open_window();
    ptx::named_sync(0, Shape::kThreads);
    ptx::cluster_arrive();
    loader.slide_window();
  } else {
    if (threadIdx.x == kWarpSize) {
      const uint32_t inbox_full = ptx::shared_address(&block.inbox_full);
      init_barriers(block.multiplied, Strips * kWarpSize);
      init_barriers(block.summed, Shape::kSenders * kWarpSize);
      ptx::barrier_init(inbox_full, 1);
      ptx::barrier_arrive_expecting(inbox_full,
                                    share.owned_units * layer.parts * sizeof block.hall.inbox[0]);
      ptx::publish_barriers();
    }
    __syncwarp();
    ptx::named_sync(0, Shape::kThreads);
    ptx::cluster_meet();  // until every block has its barriers and has freed its inbox
    send_sums(block, layer, share, warp - 1);
  }
}

}  // namespace sliced
}  // namespace
