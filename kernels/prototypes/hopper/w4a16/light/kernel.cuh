// The kernel for layers of up to about 30 MB. It has next to nothing to set up.
//
// There is no tensor map, and no warp waits for another until the end. Each copies its own strip of
// the activations and of a few tiles by cp.async, and keeps its sums in shared memory. Then the
// block meets once and adds them. If a cluster shares k, its blocks own the sums in turn, and the
// others send theirs by st.async. The order of every sum is fixed, so results repeat exactly.
//
// The schedulers are the limit here, more than memory is. So the host works out every pitch, and
// shared memory has a fixed layout, in which most addresses are a constant away from another.
#pragma once

#include <cstddef>

#include "load.cuh"

namespace {
namespace light {

template <int Octets, int Groups>
__device__ void multiply_strip(Room<Octets, Groups>& room, const Layer& layer, const Share& share) {
  constexpr int kStages = Room<Octets, Groups>::kStages;
  constexpr unsigned kBoxBytes = sizeof(Box<Groups>);
  constexpr int kEarlyStages = kStages / 2;
  const unsigned lane = lane_index();
  request_activations(room, layer, share);
  const BoxLoader<Groups> loader(room.ring, layer, share);
  const auto fill = [&](int first, int end) {
#pragma unroll
    for (int tile = first; tile < end; ++tile) {
      loader.request(tile, tile * kBoxBytes);
      commit_copies();
    }
  };
  // An SM's copies arrive in order, so the weights of one warp hold up the activations of the next.
  // Half of the ring therefore waits until those have come.
  fill(0, kEarlyStages);
  wait_for_copies<kEarlyStages>();
  __syncwarp();
  fill(kEarlyStages, kStages);
  const Activations<Octets, Groups> activations([&](int octet, int piece) {
    return room.activations[octet * kOctetTokens + lane / 4][piece * 4 + lane % 4];
  });

  uint32_t halves[Groups];
#pragma unroll
  for (int group = 0; group < Groups; ++group) {
    halves[group] =
        held(scale_selector(lane / 4 * layer.groups + loader.scale_group(layer, share, group)));
  }
  // The row that the lane names to ldmatrix.
  const unsigned piece_offset =
      held((lane % 16 * Box<Groups>::kRowPieces + Box<Groups>::swizzled(lane % 16, lane / 16)) *
           kChunkBytes);
  unsigned offset = 0;
#pragma unroll 1
  for (int tile = 0; tile < layer.tiles; ++tile) {
    wait_for_copies<kStages - 1>();
    __syncwarp();
    const uint8_t* box = reinterpret_cast<const uint8_t*>(room.ring) + offset;
    uint4 words[Groups * kGroupPieces / 2];
#pragma unroll
    for (int i = 0; i < Groups * kGroupPieces / 2; ++i)
      words[i] = load_matrices(box + (piece_offset ^ 2 * i * kChunkBytes));
    const auto scales = reinterpret_cast<const Vector<uint32_t, 4>*>(
        box + offsetof(Box<Groups>, scale_words))[lane / 4];
    __syncwarp();
    if (tile + kStages < layer.tiles) loader.request(tile + kStages, offset);
    commit_copies();
    offset = offset == (kStages - 1) * kBoxBytes ? 0 : offset + kBoxBytes;

    Sums sums[Octets] = {};
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      const auto scale = [&](int row) {
        return __uint_as_float(__byte_perm(scales.at[2 * group + row], 0, halves[group]));
      };
      activations.multiply(words, group, {scale(0), scale(1)}, sums);
    }
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet)
      room.sums[tile * Octets + octet][lane] = sums[octet];
  }
}

// A `unit` is the sums of one tile for one octet. Adds those of all the block's warps.
template <typename Room>
__device__ Sums add_rooms(const Room* rooms, unsigned unit) {
  constexpr int kHalf = kMaxWarps / 2;
  Sums sums = {};
#pragma unroll
  for (int first = 0; first < kMaxWarps; first += kHalf) {
    if (first >= warp_count()) break;
#pragma unroll
    for (int i = first; i < first + kHalf; ++i) {
      if (i < warp_count()) add(sums, rooms[i].sums[unit][lane_index()]);
    }
  }
  return sums;
}

template <int Octets>
__device__ void write_unit(const Sums& sums, const Product& product, const Share& share,
                           unsigned unit) {
  const int row = unit / Octets * kTileRows + lane_index() / 4;
  const int token = unit % Octets * kOctetTokens + lane_index() % 4 * 2;
  const unsigned first = (share.first_token + token) * product.n + share.first_row + row;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (token + i % 2 >= share.tokens || row + i / 2 * 8 >= share.rows) continue;
    (product.c + (first + i % 2 * product.n))[i / 2 * 8] = __nv_bfloat16(sums.at[i] * kSumFactor);
  }
}

// Shared memory has a Room for each warp. In a cluster an inbox follows, where each unit that the
// block owns has a place for every block's sums.
template <int Octets, int Groups, int Parts>
__global__ void __launch_bounds__(kMaxWarps* kWarpSize, 1)
    w4a16_light(const __grid_constant__ Layer layer) {
  extern __shared__ __align__(128) uint8_t light_bytes[];
  __shared__ uint64_t inbox_full;
  const unsigned lane = lane_index(), warp = warp_index(), warps = warp_count();
  const unsigned part = Parts > 1 ? blockIdx.x : 0, units = layer.tiles * Octets;
  const unsigned owned = (units + Parts - 1 - part) / Parts;
  auto* const rooms = reinterpret_cast<Room<Octets, Groups>*>(light_bytes);
  auto* const inbox = reinterpret_cast<Sums(*)[Parts][kWarpSize]>(rooms + warps);
  const uint32_t barrier = ptx::shared_address(&inbox_full);
  // This comes before any cp.async, which would hold it up.
  if (Parts > 1) {
    if (lane + warp == 0) {
      ptx::barrier_init(barrier, 1);
      ptx::barrier_arrive_expecting(barrier, owned * sizeof(*inbox));
      ptx::publish_barriers();
    }
    __syncwarp();
    ptx::cluster_arrive();
  }

  Share share = {(part * warps + warp) * Groups, blockIdx.z * layer.tiles * kTileRows,
                 blockIdx.y * Octets * kOctetTokens};
  share.rows = min(layer.product.n - int(share.first_row), layer.tiles * kTileRows);
  share.tokens = layer.product.m - share.first_token;
  multiply_strip(rooms[warp], layer, share);
  if (Parts > 1) ptx::cluster_wait();  // until every block has its barrier
  __syncthreads();

#pragma unroll 1
  for (unsigned unit = warp; unit < units; unit += warps) {
    const Sums sums = add_rooms(rooms, unit);
    if (Parts > 1) {
      ptx::send_to_block(ptx::shared_address(&inbox[unit / Parts][part][lane]),
                         {sums.at[0], sums.at[1], sums.at[2], sums.at[3]}, barrier, unit % Parts);
    } else {
      write_unit<Octets>(sums, layer.product, share, unit);
    }
  }
  // The last warps have had the least to send.
#pragma unroll 1
  for (unsigned place = warps - 1 - warp; Parts > 1 && place < owned; place += warps) {
    ptx::barrier_wait(barrier, 0);
    Sums sums = inbox[place][0][lane];
#pragma unroll
    for (int i = 1; i < Parts; ++i) add(sums, inbox[place][i][lane]);
    write_unit<Octets>(sums, layer.product, share, place * Parts + part);
  }
}

}  // namespace light
}  // namespace
