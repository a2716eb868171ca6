// A block's merge sort of a list of distinct keys, largest first.
// Explained in: skill-shared-memory-cache.
#pragma once

#include "keys.cuh"

namespace {

// Ranking by counting is quadratic. It orders a list this short,
constexpr int kMostCounted = 64;
// and runs of up to this length in a longer one.
constexpr int kFirstRun = 20;
// The keys that a thread merges for each search: few if the block then has a thread for each
// search, and otherwise many. With an odd count, neighbouring threads store to different banks.
constexpr int kFewKeys = 5;
constexpr int kManyKeys = 9;

// A sorted run, which reads as 0 past its end: below every key.
struct Run {
  const Key* keys;
  int length;

  __device__ Key operator[](int i) const { return i < length ? keys[i] : 0; }
};

// How many of the `taken` largest keys of both runs come from `a`.
__device__ inline int share_of_first(Run a, Run b, int taken) {
  int low = max(taken - b.length, 0), high = min(taken, a.length);
  while (low < high) {
    const int middle = (low + high) >> 1;
    if (a.keys[middle] > b.keys[taken - 1 - middle]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Merges neighbouring runs, each of which holds the keys of `run_threads`, a power of two.
template <int Keys>
__device__ void merge_runs(const Key* from, Key* to, int count, int run_threads) {
  const int length = run_threads * Keys;
  for (int thread = threadIdx.x; thread * Keys < count; thread += blockDim.x) {
    const int first = thread * Keys, start = (thread & -(2 * run_threads)) * Keys;
    const Run a = {from + start, min(count - start, length)};
    const Run b = {a.keys + a.length, min(count - start - a.length, length)};
    int i = share_of_first(a, b, first - start), j = first - start - i;
    Key of_a = a[i], of_b = b[j];
#pragma unroll
    for (int step = 0; step < Keys; ++step) {
      const bool takes_a = of_a > of_b;
      if (first + step < count) to[first + step] = takes_a ? of_a : of_b;
      i += takes_a;
      j += !takes_a;
      // One load for the whole warp, whichever run each lane has taken from.
      const Run taken = {takes_a ? a.keys : b.keys, takes_a ? a.length : b.length};
      const Key next = taken[takes_a ? i : j];
      of_a = takes_a ? next : of_a;
      of_b = takes_a ? of_b : next;
    }
  }
}

template <int Keys>
__device__ const Key* merge_sort(Key* list, Key* spare, int count) {
  constexpr int kFirstThreads = kFirstRun / Keys, kFirstKeys = kFirstThreads * Keys;
  static_assert((kFirstThreads & (kFirstThreads - 1)) == 0, "a run's threads are a power of two");
  const bool merges = count > kMostCounted;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const int start = merges ? i - i % kFirstKeys : 0;
    const int length = merges ? min(count - start, kFirstKeys) : count;
    spare[start + rank_of(list[i], list + start, length)] = list[i];
  }
  __syncthreads();
  for (int threads = kFirstThreads; merges && threads * Keys < count; threads *= 2) {
    merge_runs<Keys>(spare, list, count, threads);
    __syncthreads();
    Key* const merged = list;
    list = spare;
    spare = merged;
  }
  return spare;
}

// All threads must call it. Returns whichever of the two lists holds the result. In global memory,
// many keys a thread would spread a warp's accesses over too many lines.
template <bool InShared>
__device__ const Key* sort_keys(Key* list, Key* spare, int count) {
  if (InShared && count > kFewKeys * blockDim.x) return merge_sort<kManyKeys>(list, spare, count);
  return merge_sort<kFewKeys>(list, spare, count);
}

}  // namespace
