// A consumer warpgroup, which alternates between a turn on the tensor cores and a softmax.
//
//   tensor cores   | 0: Q K | 0: P V | 1: Q K | 1: P V | 0: Q K | 0: P V |
//   consumer 0              | softmax                  |        | softmax
//   consumer 1       softmax         |        | softmax                  |
//
// A turn scores a block of keys, and then adds the weights P of the block before, times its values
// V, to the sums. The softmax starts as soon as the scores are there, and hides behind the products
// that follow. That holds between tiles as well: the first keys of one share a turn with the last
// values of the one before. The softmax still sets the pace: it runs slowly beside the products.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "config.cuh"
#include "multiply.cuh"
#include "ring.cuh"
#include "schedule.cuh"
#include "softmax.cuh"
#include "strip.cuh"

namespace hopper_attention {

template <typename Cfg>
class Consumer {
 public:
  // `warp` counts from 0 across the block's consumer warpgroups.
  __device__ Consumer(const Schedule<Cfg>& schedule, uint32_t shared_base, int warp)
      : schedule_(schedule),
        warp_(warp),
        ring_(shared_base, schedule.cluster()),
        buffer_(shared_base, warp) {}

  __device__ __forceinline__ void run(const CUtensorMap& q, const CUtensorMap& o) {
    Tile tile = schedule_.tile(0);
    Corner strip = schedule_.strip(tile, warp_);
    buffer_.request_queries(q, strip);
    const int tiles = schedule_.tiles();
    if (consumer() == Cfg::kConsumers - 1) pass_turn();
    buffer_.read_queries(queries_, 0);
    ring_.wait_until_full();
    start_turn<false, true>(false);
    end_turn();
    hide_keys(strip.row, 0);
    softmax_.start(scores_);
    ring_.wait_until_full();

    for (int next = 1;; ++next) {
      const int blocks = tile.blocks;
      softmax_.narrow(scores_, weights_);
      if (next < tiles) buffer_.request_queries(q, schedule_.strip(schedule_.tile(next), warp_));
#pragma unroll 1
      for (int block = 1; block < blocks; ++block) take_block(strip.row, block);
      if (next == tiles) break;

      const float normalizers[2] = {softmax_.normalizer(0), softmax_.normalizer(1)};
      buffer_.read_queries(queries_, next);
      start_turn<true, true>(blocks > 1);
      const Corner finished = strip;
      tile = schedule_.tile(next);
      strip = schedule_.strip(tile, warp_);
      wait_for_scores();
      hide_keys(strip.row, 0);
      softmax_.start(scores_);
      wait_for_next_stage();
      end_turn();
      buffer_.write_output(o, finished, sums_, normalizers);
    }

    start_turn<true, false>(tile.blocks > 1);
    end_turn();
    buffer_.drain();
    buffer_.write_output(o, strip, sums_, {softmax_.normalizer(0), softmax_.normalizer(1)});
    buffer_.drain();
  }

 private:
  // A consumer waits at the named barrier of its own number plus one: 0 belongs to __syncthreads.
  static constexpr int kFirstTurnBarrier = 1;
  static constexpr int kTurnThreads = 2 * kWarpgroupThreads;

  __device__ int consumer() const { return warp_ / kWarpgroupWarps; }

  __device__ void wait_for_turn() const {
    if constexpr (TAKE_TURNS) ptx::named_sync(kFirstTurnBarrier + consumer(), kTurnThreads);
  }

  __device__ void pass_turn() const {
    const int next = consumer() == Cfg::kConsumers - 1 ? 0 : consumer() + 1;
    if constexpr (TAKE_TURNS) ptx::named_arrive(kFirstTurnBarrier + next, kTurnThreads);
  }

  __device__ __forceinline__ void take_block(int first_row, int block) {
    start_turn<true, true>(block > 1);
    wait_for_scores();
    hide_keys(first_row, block);
    softmax_.extend(scores_);
    wait_for_next_stage();
    end_turn();
    softmax_.rescale(sums_);
    softmax_.narrow(scores_, weights_);
  }

  // Issues the products with the stage's keys and with its values, as a wgmma group each.
  template <bool HasValues, bool HasKeys>
  __device__ __forceinline__ void start_turn(bool add_to_sums) {
    constexpr int kValueSteps = HasValues ? Cfg::kKeys / kDepth : 0;
    constexpr int kKeySteps = HasKeys ? Cfg::kDim / kDepth : 0;
    constexpr int kSteps = kValueSteps + kKeySteps;
    constexpr int kPassAfter = kSteps > TURN_LEAD ? kSteps - 1 - TURN_LEAD : 0;
    constexpr int kSlabSteps = kSlabCols / kDepth;
    const uint64_t values = wgmma::descriptor(ring_.values(), Cfg::kSlabBytes);
    const uint64_t keys = wgmma::descriptor(ring_.keys());
    if constexpr (HasValues) pin(weights_), pin(sums_);
    wait_for_turn();
    wgmma::fence();
#pragma unroll
    for (int step = 0; step < kKeySteps; ++step) {
      const int bytes =
          step / kSlabSteps * Cfg::kSlabBytes + step % kSlabSteps * kDepth * kElementBytes;
      multiply<Major::kK>(scores_, &queries_[4 * step], wgmma::advance(keys, bytes), step > 0);
      if (step == kPassAfter) pass_turn();
    }
    if constexpr (HasKeys) wgmma::commit();
#pragma unroll
    for (int step = 0; step < kValueSteps; ++step) {
      multiply<Major::kMN>(sums_, &weights_[4 * step],
                           wgmma::advance(values, step * kDepth * kSwizzleRowBytes),
                           add_to_sums || step > 0);
      if (kKeySteps + step == kPassAfter) pass_turn();
    }
    if constexpr (HasValues) wgmma::commit();
  }

  __device__ __forceinline__ void wait_for_scores() {
    wgmma::wait<1>();
    pin(scores_);
  }

  // This comes before the end of a turn because it is a loop. In straight code, the assembler moves
  // the wait for the sums above the softmax, and the two no longer overlap.
  __device__ __forceinline__ void wait_for_next_stage() {
    pin(scores_);
    ring_.next().wait_until_full();
  }

  __device__ __forceinline__ void end_turn() {
    wgmma::wait<0>();
    pin(scores_);
    pin(sums_);
    ring_.release(threadIdx.x % kWarpThreads);
    ring_.advance();
  }

  // Only a tile's last blocks take this branch.
  __device__ __forceinline__ void hide_keys(int first_row, int block) {
    const int first_key = block * Cfg::kKeys;
    if (first_key + Cfg::kKeys <= schedule_.visible_keys(first_row)) return;
    const int row = first_row + threadIdx.x % kWarpThreads / kRowLanes;
    mask(scores_, {schedule_.visible_keys(row) - first_key,
                   schedule_.visible_keys(row + kStripRows / 2) - first_key});
  }

  const Schedule<Cfg>& schedule_;
  const int warp_;
  Ring<Cfg> ring_;
  StripBuffer<Cfg> buffer_;
  Softmax<Cfg> softmax_;
  typename Cfg::Queries queries_;
  typename Cfg::Scores scores_ = {};
  typename Cfg::Weights weights_;
  typename Cfg::Sums sums_ = {};
};

}  // namespace hopper_attention
