// Sums each tile over the block's strips and then over the cluster, and writes it.
//
// The blocks of a cluster own the units in turn. While the multiplies go on, one or two warps add
// up each finished tile and send it to its owners by st.async. At the end, the warps that
// multiplied add up the block's inbox. The order of every sum is fixed, so results repeat exactly.
#pragma once

#include "layout.cuh"

namespace {
namespace sliced {

template <int Octets, int Strips>
__device__ void send_sums(Block<Octets, Strips>& block, const Layer& layer, const Share& share,
                          unsigned sender) {
  using Shape = Block<Octets, Strips>;
  const unsigned lane = held(lane_index());
  Cursor<Shape::kStages> cursor;
#pragma unroll 1
  for (unsigned tile = 0; tile < share.tiles; ++tile, cursor.advance()) {
    cursor.wait(block.multiplied);
#pragma unroll
    for (int i = 0; i < Octets; i += Shape::kSenders) {
      const unsigned octet = sender + i, unit = tile * Octets + octet;
      const auto& strips = block.extras[cursor.stage].sums;
      Sums sums = strips[0][octet][lane];
#pragma unroll
      for (int strip = 1; strip < Strips; ++strip) add(sums, strips[strip][octet][lane]);
      // In its owner's inbox, a unit has a place for each block.
      const unsigned first_place = layer.over_parts(unit) * layer.parts;
      ptx::send_to_block(ptx::shared_address(&block.hall.inbox[first_place + share.part][lane]),
                         {sums.at[0], sums.at[1], sums.at[2], sums.at[3]},
                         ptx::shared_address(&block.inbox_full), unit - first_place);
    }
    cursor.arrive(block.summed);
  }
}

template <int Octets, int Strips>
__device__ void write_sums(Block<Octets, Strips>& block, const Layer& layer, const Share& share,
                           unsigned multiplier) {
  constexpr int kMultipliers = Block<Octets, Strips>::kMultipliers, kHalf = kMaxParts / 2;
  const unsigned lane = lane_index(), m = layer.product.m, n = layer.product.n;
  // The last crews have had the fewest tiles.
#pragma unroll 1
  for (unsigned i = kMultipliers - 1 - multiplier; i < share.owned_units; i += kMultipliers) {
    const unsigned unit = i * layer.parts + share.part;
    const unsigned row = share.first_row + unit / Octets * kTileRows + lane / 4 * 2;
    const unsigned token = share.first_token + unit % Octets * kOctetTokens + lane % 4 * 2;
    const auto* const places = &block.hall.inbox[i * layer.parts];
    uint32_t* const pairs = reinterpret_cast<uint32_t*>(layer.product.c + (token * n + row));
    ptx::barrier_wait(ptx::shared_address(&block.inbox_full), 0);

    Sums sums = {};
#pragma unroll
    for (int first = 0; first < kMaxParts; first += kHalf) {
      if (first > 0 && first >= layer.parts) break;
      Sums more[kHalf] = {};
#pragma unroll
      for (int j = 0; j < kHalf; ++j) {
        if (first + j < layer.parts) more[j] = places[first + j][lane];
      }
#pragma unroll
      for (const Sums& part : more) add(sums, part);
    }
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const uint32_t pair = pack_bf16(sums.at[j] * kSumFactor, sums.at[2 + j] * kSumFactor);
      if (row < n && token + j < m) pairs[j * n / 2] = pair;
    }
  }
}

}  // namespace sliced
}  // namespace
