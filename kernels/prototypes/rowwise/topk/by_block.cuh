// The k largest of a row, for any k, with a block for each row.
// Explained in: skill-atomic-reduction, skill-dependent-launch.
#pragma once

#include "segments.cuh"
#include "shortlist.cuh"
#include "sort.cuh"

namespace {

constexpr int kSelectMostThreads = 1024;

// Each block has two lists of `capacity` keys: in shared memory, or for a very large k in `spill`.
// A selection stops when no more than `limit` keys are left.
struct Lists {
  int limit, capacity;
  Key* spill;

  size_t bytes() const { return 2 * sizeof(Key) * capacity; }
};

// Decided at compile time, so that lists in shared memory get its short addresses.
template <bool Spilled>
__device__ Key* first_list(const Lists& lists) {
  extern __shared__ Key shared_lists[];
  return Spilled ? lists.spill + int64_t{blockIdx.x} * 2 * lists.capacity : shared_lists;
}

template <bool Spilled>
__device__ void write_in_order(const Selection& task, Key* list, Key* spare, int count) {
  const Key* sorted = sort_keys<!Spilled>(list, spare, count);
  for (int rank = threadIdx.x; rank < task.k; rank += blockDim.x) {
    write_result(task, blockIdx.x, rank, position_of(sorted[rank]));
  }
}

template <bool Spilled>
__global__ void __launch_bounds__(kSelectMostThreads, 1)
    select_in_row(Selection task, Lists lists) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const int64_t row = blockIdx.x;
  const int lead = lead_of(task, row);
  const WholeRow elements = {task.x + row * task.n, task.n, lead,
                             (lead + task.n + kFloats - 1) / kFloats};
  const Key floor = task.n > lists.limit ? find_floor(elements, task.k, lists.limit) : 0;
  Key* const list = first_list<Spilled>(lists);
  write_in_order<Spilled>(task, list, list + lists.capacity,
                          gather(elements, floor, list, lists.capacity, count));
}

// The k best elements lie in the k best segments, since an element of any other is beaten by those
// segments' k maxima. That holds for ties too: an earlier segment has the earlier columns.
template <bool Spilled>
__global__ void __launch_bounds__(kSelectMostThreads, 1)
    select_in_segments(Selection task, Segments segments, Lists lists) {
  __shared__ int counts[3];  // one for each gather; find_floor's barrier publishes the zeros
  if (threadIdx.x < 3) counts[threadIdx.x] = 0;
  const int64_t row = blockIdx.x;
  Key *const list = first_list<Spilled>(lists), *const chosen = list + lists.capacity;
  wait_for_previous_kernel();
  const WholeRow maxima = {segments.maxima + row * segments.in_row, segments.in_row, 0,
                           segments.in_row / kFloats};
  const Key floor = find_floor(maxima, task.k, lists.limit);
  const int chosen_count = gather(maxima, floor, chosen, lists.capacity, counts[0]);
  const int length = chosen_count << segments.length_log2;
  const ListedSegments elements = {task.x + row * task.n, task.n, lead_of(task, row),
                                   length / kFloats,      chosen, segments.length_log2};
  // Most often, little but the maxima themselves reaches the level of their floor.
  int count = gather(elements, floor >> 32 << 32, list, lists.capacity, counts[1]);
  if (count > lists.capacity) {
    count = gather(elements, find_floor(elements, task.k, lists.limit), list, lists.capacity,
                   counts[2]);
  }
  write_in_order<Spilled>(task, list, chosen, count);
}

}  // namespace
