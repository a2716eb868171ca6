// A warp's own ring in shared memory, through which one KV head's keys and values stream by TMA.
//
// No other warp reads the ring, so a stage is free again as soon as the warp has read it, and the
// warp itself asks for the next page.
#pragma once

#include <cuda.h>

#include "attend.cuh"

// Pages in a warp's ring. With four warps, two pages keep 64 KiB in flight on an SM. That is enough
// for the memory's full rate, and more would only lengthen its queues.
#ifndef RING_PAGES
#define RING_PAGES 2
#endif

namespace {

// Matrices with a row for each slot of each page, and the KV heads side by side.
struct Maps {
  CUtensorMap keys, values;
};

struct Cache {
  const int32_t* page_table;
  const int32_t* lengths;
  int batch, table_width;
};

// Every member must be called by all lanes of a warp.
class PageRing {
 public:
  // The table's entries from `likely_entry` on are fetched at once, before the lengths are known.
  __device__ PageRing(Stage* stages, uint64_t* barriers, const Cache& cache, const Maps& maps,
                      int kv_head, int likely_entry)
      : stages_(stages),
        barriers_(barriers),
        cache_(cache),
        maps_(maps),
        first_col_(kv_head * kHeadDim) {
    fetch_entries(likely_entry);
    if (ptx::elect_one()) {
      ptx::prefetch_tensor_map(maps.keys);
      ptx::prefetch_tensor_map(maps.values);
#pragma unroll
      for (int stage = 0; stage < RING_PAGES; ++stage) ptx::barrier_init(barrier(stage), 1);
      ptx::publish_barriers();
    }
    __syncwarp();
  }

  // Fills the ring from the first of `steps` steps.
  __device__ void start(const Cursor& first, int steps) {
    ahead_ = first;
    unrequested_ = steps;
    look_up();
#pragma unroll 1
    for (int stage = 0; stage < RING_PAGES; ++stage) request(stage);
  }

  // Waits for the next page.
  __device__ const Stage& front() const {
    ptx::barrier_wait(barrier(taken_ % RING_PAGES), taken_ / RING_PAGES % 2);
    return stages_[taken_ % RING_PAGES];
  }

  // Requests another page in the place of the one that the warp has now read.
  __device__ void pop() {
    __syncwarp();
    request(taken_++ % RING_PAGES);
  }

 private:
  __device__ uint32_t barrier(int stage) const { return ptx::shared_address(barriers_ + stage); }
  __device__ int entry() const { return ahead_.sequence * cache_.table_width + ahead_.page; }

  __device__ void fetch_entries(int first) {
    const int last = cache_.batch * cache_.table_width - 1;
    first_entry_ = first;
    entries_ = __ldg(cache_.page_table + min(first + int(threadIdx.x % kWarpSize), last));
  }

  // Runs a step before its answer is needed.
  __device__ void look_up() {
    if (unsigned(entry() - first_entry_) >= kWarpSize) fetch_entries(entry());
  }

  __device__ void request(int stage) {
    if (unrequested_ == 0) return;
    const int listed = __shfl_sync(kAllLanes, entries_, entry() - first_entry_);
    const int page = ahead_.length == 0 ? 0 : listed;  // An empty sequence masks any page.
    if (ptx::elect_one()) {
      ptx::barrier_arrive_expecting(barrier(stage), sizeof(Stage));
      load(stages_[stage].keys, maps_.keys, page, barrier(stage));
      load(stages_[stage].values, maps_.values, page, barrier(stage));
    }
    if (--unrequested_ == 0) return;
    ahead_.advance(cache_.lengths);
    look_up();
  }

  // A page is read once, so it leaves L2 first. On an H200 that makes the stream a tenth faster.
  __device__ void load(PageTile& tile, const CUtensorMap& map, int page, uint32_t barrier) const {
#pragma unroll
    for (int box = 0; box < kBoxes; ++box) {
      ptx::tma_load_with_policy(ptx::shared_address(tile.boxes[box]), map, page * kPageSize,
                                first_col_ + box * kBoxDims, barrier, /*blocks=*/0,
                                ptx::cache_policy(/*read_once=*/true));
    }
  }

  Stage* stages_;
  uint64_t* barriers_;
  const Cache& cache_;
  const Maps& maps_;
  int first_col_;
  int unrequested_;
  unsigned taken_ = 0;
  Cursor ahead_;               // the next step to request
  int first_entry_, entries_;  // 32 entries of the table, one in each lane
};

}  // namespace
