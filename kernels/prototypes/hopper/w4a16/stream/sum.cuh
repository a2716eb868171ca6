// Sums each tile over the block's strips and then over the cluster, and writes it.
//
// Two warps do this, so that those which multiply never wait for each other. The blocks of a
// cluster own the tiles in turn. One warp sends the sums of other blocks' tiles to their inboxes,
// with st.async, which signals an mbarrier there and needs no fence. The other waits for what the
// block is sent, and writes its own tiles. If one warp did both, each tile would wait for a round
// trip between blocks. The order of every sum is fixed, so results repeat exactly.
#pragma once

#include "layout.cuh"

namespace {

// Adds up the strips of a tile that has been multiplied.
template <int Octets>
__device__ void add_strips(const SharedMemory<Octets>& shared, const Share& share, int stage,
                           Sums (&sums)[Octets]) {
  const unsigned lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int strip = 0; strip < SharedMemory<Octets>::kStrips; ++strip) {
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) {
      const Sums more = shared.ring[stage][strip].sums[octet][lane];
      if (strip < share.strips) add(sums[octet], more);
    }
  }
}

// Writes to `target` in the cluster's block number `rank`, and credits `barrier` there.
__device__ inline void send(const Sums& sums, Sums& target, uint64_t& barrier, int rank) {
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    asm volatile(
        "{ .reg .b32 target, barrier;\n"
        "  mapa.shared::cluster.u32 target, %2, %4;\n"
        "  mapa.shared::cluster.u32 barrier, %3, %4;\n"
        "  st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.f32"
        " [target], {%0, %1}, [barrier]; }" ::"f"(sums.at[i]),
        "f"(sums.at[i + 1]), "r"(ptx::shared_address(&target.at[i])),
        "r"(ptx::shared_address(&barrier)), "r"(rank)
        : "memory");
  }
}

// Whose turn it is to own a tile. In each round, every block owns one.
struct Turn {
  int owner = 0, round = 0;

  __device__ void advance(int parts) {
    if (++owner == parts) owner = 0, ++round;
  }
};

// Both warps wait for every tile and release its stage, even a tile that is the other's. A wait can
// tell only the current phase from the one before, so neither may fall a lap behind or run ahead.
template <int Octets>
__device__ void send_sums(SharedMemory<Octets>& shared, const Layer& layer, const Share& share) {
  constexpr int kStages = SharedMemory<Octets>::kStages;
  const unsigned lane = threadIdx.x % kWarpSize;
  Turn turn;
#pragma unroll 1
  for (unsigned tile = 0; share.row(tile) < layer.n; ++tile, turn.advance(share.parts)) {
    const int stage = tile % kStages;
    const int slot = turn.round * (share.parts - 1) + share.part - (share.part > turn.owner);
    wait(shared.multiplied[stage], tile / kStages);
    if (turn.owner != share.part) {
      Sums sums[Octets] = {};
      add_strips(shared, share, stage, sums);
#pragma unroll
      for (int octet = 0; octet < Octets; ++octet) {
        send(sums[octet], shared.inbox[slot][octet][lane], shared.sums_arrived[turn.round],
             turn.owner);
      }
    }
    arrive(shared.summed[stage]);
  }
}

// Calls visit(sum, element) for each of the lane's sums that lies inside `matrix`, which is m x n.
template <int Octets, typename T, typename Visit>
__device__ void for_each_output(Sums (&sums)[Octets], T* matrix, const Layer& layer,
                                const Share& share, int tile, Visit visit) {
  const int lane = threadIdx.x % kWarpSize;
  const int row = share.row(tile) + lane / 4, token = lane % 4 * 2;
  T* const first = matrix + (int64_t{share.first_token + token} * layer.n + row);
#pragma unroll
  for (int i = 0; i < 2 * Octets; ++i) {
    const int further = i / 2 * kOctetTokens + i % 2;
    T* const upper = first + int64_t{further} * layer.n;
    const int rows = token + further < share.tokens ? layer.n : 0;
    if (row < rows) visit(sums[i / 2].at[i % 2], upper[0]);
    if (row + 8 < rows) visit(sums[i / 2].at[2 + i % 2], upper[8]);
  }
}

template <int Octets>
__device__ void write_sums(SharedMemory<Octets>& shared, const Layer& layer, const Share& share) {
  constexpr int kStages = SharedMemory<Octets>::kStages;
  const unsigned lane = threadIdx.x % kWarpSize;
  const int senders = share.parts - 1;
  Turn turn;
#pragma unroll 1
  for (unsigned tile = 0; share.row(tile) < layer.n; ++tile, turn.advance(share.parts)) {
    const int stage = tile % kStages;
    const bool owns = turn.owner == share.part;
    Sums sums[Octets] = {};
    if (owns && senders > 0) {
      if (lane == 0)
        expect_bytes(shared.sums_arrived[turn.round], senders * sizeof(TileSums<Octets>));
      __syncwarp();  // or the other lanes could spin on a barrier that lane 0 has yet to arm
      if (layer.earlier_sums) {
        for_each_output(sums, layer.earlier_sums, layer, share, tile,
                        [](float& sum, const float& earlier) { sum = earlier; });
      }
    }
    wait(shared.multiplied[stage], tile / kStages);
    if (owns) add_strips(shared, share, stage, sums);
    arrive(shared.summed[stage]);
    if (!owns) continue;

    if (senders > 0) wait(shared.sums_arrived[turn.round], 0);
#pragma unroll 1
    for (int slot = turn.round * senders; slot < (turn.round + 1) * senders; ++slot) {
#pragma unroll
      for (int octet = 0; octet < Octets; ++octet)
        add(sums[octet], shared.inbox[slot][octet][lane]);
    }
    if (senders > 0 && layer.later_sums) {
      for_each_output(sums, layer.later_sums, layer, share, tile,
                      [](float sum, float& later) { later = sum; });
    } else {
      for_each_output(sums, layer.c, layer, share, tile,
                      [](float sum, __nv_bfloat16& c) { c = __nv_bfloat16(sum * kSumFactor); });
    }
  }
}

}  // namespace
