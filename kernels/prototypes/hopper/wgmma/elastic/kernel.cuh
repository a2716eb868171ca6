// The elastic kernel: TMA and wgmma for 16-bit types, with a tile whose size is chosen at run time.
//
// A fixed tile wastes what the last wave leaves idle and what hangs over the matrix's edge. Here
// one side of the tile is any multiple of 8 up to 256, so the tiles can be cut to fill the SMs.
// That side is wgmma's N. The other is its M, 64 for each of one or two consumers, or 128
// for each of two in a tall tile.
//
// Either side can lie along C's rows. With the operands swapped, b is wgmma's left operand and the
// sums are the transpose of C: 200 rows are then one tile's width, and 8 cost no more than they
// are.
//
// Read in this order: layout.cuh, this file, pipeline.cuh, output.cuh, launch.cuh.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "../config.cuh"
#include "../ptx.cuh"
#include "../tensor_map.cuh"
#include "layout.cuh"
#include "output.cuh"
#include "pipeline.cuh"

namespace hopper_wgmma::elastic {

template <typename Ops>
struct Params {
  CUtensorMap a;
  CUtensorMap b;
  CUtensorMap c;
  CUtensorMap c_rest;
  Layout layout;
  Matrix<typename Ops::Output> c_matrix;
};

// Waits until every block of the cluster can take the sums of the others. All threads call it.
__device__ __forceinline__ void await_inboxes(const Layout& l) {
  if (l.sharers() == 1) ptx::cluster_wait();
  if (l.inbox_in_ring) ptx::cluster_meet();
}

template <typename Size, typename Ops>
__device__ __forceinline__ void consume(const Params<Ops>& p, const Place& place, Ring ring,
                                        int warp) {
  using Element = typename Ops::Element;
  using Output = typename Ops::Output;
  constexpr Major kB = Ops::kBMajor;
  const Layout& l = p.layout;
  const int lane = threadIdx.x % kWarpThreads;
  const int consumer = warp / kWarpgroupWarps;
  const bool releases = (place.a_sharers | place.b_sharers) >> lane & 1;
  const int first_owner = warp % l.parts;
  Sums d = {};
#pragma unroll 1
  for (int job = place.cluster; job < l.jobs; job += l.clusters) {
    const Tile tile = place.tile(l, job);
    const SquareWriter<Output> writer(l, p.c_matrix, tile, warp, lane);
    if (kB == Major::kK || l.swapped) {
      sum_tile<Size, Element, kB, Major::kK>(d, l, ring, place.steps.count, consumer, releases,
                                             lane);
    } else if constexpr (kB == Major::kMN) {
      sum_tile<Size, Element, Major::kK, kB>(d, l, ring, place.steps.count, consumer, releases,
                                             lane);
    }
    if (!Size::kTall && l.parts > 1) {
      await_inboxes(l);
      if (warp * kWarpRows < l.height())
        add_parts<Size>(d, l, place, ring, writer, first_owner, warp, lane);
      return;
    }
    if (Size::kTall || Size::kLeast * kOctet > kMaxDirectWidth ||
        (Size::kMost > kBoxOctets && l.staged)) {
      write_staged<Size, Output>(d, l, p.c, p.c_rest, ring, tile, job + l.clusters >= l.jobs, warp,
                                 lane);
    } else {
      write_directly<Size>(d, l, writer);
    }
  }
  // The block's shared memory must outlive the stores that read it.
  if (l.staged) ptx::tma_store_wait<0>();
}

// The consumers come first, since a warpgroup must start at a multiple of four warps.
template <typename Size, typename Ops>
static __global__ void __launch_bounds__(kMaxThreads, 1)
    elastic_kernel(const __grid_constant__ Params<Ops> p) {
  extern __shared__ uint8_t shared[];
  const Layout& l = p.layout;
  // A shuffle shows the compiler that all lanes agree, so descriptors stay in uniform registers.
  // It also keeps it from working out the base again at every step.
  const int warp = __shfl_sync(0xffffffff, threadIdx.x / kWarpThreads, 0);
  const uint32_t base =
      (ptx::shared_address(shared) + kSwizzleBytes - 1) / kSwizzleBytes * kSwizzleBytes;
  const Ring ring = {__shfl_sync(0xffffffff, base, 0)};
  if (threadIdx.x == 0) {
    ptx::prefetch_tensor_map(p.b);
    ptx::prefetch_tensor_map(p.a);
  }
  const int consumer_warps = l.consumers * kWarpgroupWarps;
  const bool produces = warp >= consumer_warps;
  // A warp makes one barrier at a time, whatever its lanes do, so the warps divide them. Each
  // producer makes those of one of the first stages, so that it can fill that stage at once.
  const Ring own = {ring.base, produces ? warp - consumer_warps : kProducers + warp};
  if (ptx::elect_one()) {
#pragma unroll 1
    for (Ring at = own; at.stage < l.stages; at.stage += produces ? kMaxStages : consumer_warps) {
      ptx::barrier_init(at.full(), kOperands);
      ptx::barrier_init(at.empty(), consumer_warps * (l.down + l.across - 1));
    }
    if (!produces) ptx::barrier_init(ring.inbox_barrier(warp), 1);
    ptx::publish_barriers();
  }
  __syncwarp();
  // Blocks that only add their sums need not wait for each other until the end.
  if (l.cluster_size() > 1) ptx::cluster_arrive();
  const Place place(l);
  const Tile tile = place.tile(l, place.cluster);
  if (own.stage < l.early_steps && ptx::elect_one()) {
    load_early<Ops::kBMajor, true>(p.b, l, place, tile, own);
    load_early<Major::kK, false>(p.a, l, place, tile, own);
  }
  __syncthreads();

  if (produces) {
    if (l.sharers() > 1) ptx::cluster_wait();
    if (ptx::elect_one()) {
      const int turn = warp % kTurns;
      if (warp < consumer_warps + kTurns) {
        produce<Ops::kBMajor, true>(p.b, l, place, tile, ring, turn);
      } else {
        produce<Major::kK, false>(p.a, l, place, tile, ring, turn);
      }
    }
    __syncwarp();
    if (l.parts > 1) await_inboxes(l);
  } else {
    if (threadIdx.x == 0 && l.staged) {
      ptx::prefetch_tensor_map(p.c);
      ptx::prefetch_tensor_map(p.c_rest);
    }
    if (l.sharers() > 1) ptx::cluster_wait();
    consume<Size>(p, place, ring, warp);
  }
}

}  // namespace hopper_wgmma::elastic
