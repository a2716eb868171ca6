// A warp's own ring in shared memory, through which one KV head's keys and values stream by TMA.
//
// No other warp reads the ring, so a stage is free again as soon as the warp has read it, and the
// warp itself asks for the next page.
#pragma once

#include <cuda.h>

#include "../wgmma/ptx.cuh"
#include "attend.cuh"

// Pages in a warp's ring. With four warps, two pages keep 64 KiB in flight on an SM. That is enough
// for the memory's full rate, and more would only lengthen its queues.
#ifndef RING_PAGES
#define RING_PAGES 2
#endif

namespace {

namespace ptx = hopper_wgmma::ptx;

struct Cache {
  // Matrices with a row for each slot of each page, and the KV heads side by side.
  CUtensorMap keys, values;
  const int32_t* page_table;
  const int32_t* lengths;
  int table_width;
};

struct Stage {
  PageTile keys, values;
};

class PageRing {
 public:
  __device__ PageRing(Stage* stages, uint64_t* barriers, const Cache& cache, int kv_head)
      : stages_(stages), barriers_(barriers), cache_(cache), first_col_(kv_head * kHeadDim) {
    if (ptx::elect_one()) {
      ptx::prefetch_tensor_map(cache.keys);
      ptx::prefetch_tensor_map(cache.values);
#pragma unroll
      for (int stage = 0; stage < RING_PAGES; ++stage) ptx::barrier_init(barrier(stage), 1);
      ptx::publish_barriers();
    }
    __syncwarp();
  }

  // Starts a page on its way to L2.
  __device__ void prefetch(int page) const {
    if (!ptx::elect_one()) return;
#pragma unroll
    for (int box = 0; box < 2 * kBoxes; ++box) {
      asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(
                       box < kBoxes ? &cache_.keys : &cache_.values),
                   "r"(first_col_ + box % kBoxes * kBoxDims), "r"(page * kPageSize)
                   : "memory");
    }
  }

  // Fills the ring from the first of `steps` steps.
  __device__ void start(const Cursor& first, int steps) {
    ahead_ = first;
    unrequested_ = steps;
    look_up();
#pragma unroll
    for (int step = 0; step < RING_PAGES; ++step) refill(step);
  }

  __device__ const Stage& wait(unsigned step) const {
    ptx::barrier_wait(barrier(step % RING_PAGES), step / RING_PAGES % 2);
    return stages_[step % RING_PAGES];
  }

  // Requests the next page, if there is one, into the stage that this step has finished with.
  __device__ void refill(unsigned step) {
    if (unrequested_ == 0) return;
    const int stage = step % RING_PAGES;
    __syncwarp();
    if (ptx::elect_one()) {
      ptx::barrier_arrive_expecting(barrier(stage), sizeof(Stage));
      load(stages_[stage].keys, cache_.keys, barrier(stage));
      load(stages_[stage].values, cache_.values, barrier(stage));
    }
    if (--unrequested_ == 0) return;
    ahead_.advance(cache_.lengths);
    look_up();
  }

 private:
  __device__ uint32_t barrier(int stage) const { return ptx::shared_address(barriers_ + stage); }

  // Runs a step before its answer is needed. An empty sequence has no page, and masks any other.
  __device__ void look_up() {
    const int64_t entry = int64_t{ahead_.sequence} * cache_.table_width + ahead_.page;
    page_ = ahead_.length == 0 ? 0 : cache_.page_table[entry];
  }

  // A page is read once, so it leaves L2 before the table, the queries and the pieces do.
  __device__ void load(PageTile& tile, const CUtensorMap& map, uint32_t barrier) const {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
#pragma unroll
    for (int box = 0; box < kBoxes; ++box) {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(
              ptx::shared_address(tile.boxes[box])),
          "l"(&map), "r"(first_col_ + box * kBoxDims), "r"(page_ * kPageSize), "r"(barrier),
          "l"(policy)
          : "memory");
    }
  }

  Stage* stages_;
  uint64_t* barriers_;
  const Cache& cache_;
  int first_col_;
  Cursor ahead_;  // the next step to request
  int page_, unrequested_;
};

}  // namespace
