// Which queries each warp takes, and in what order.
//
// A *family* is the query heads of one sequence that share a KV head. A *strip* is 16 rows of one
// query head, the work of one warp. A family's strips are numbered with the head running fastest,
// and a *tile* is as many consecutive strips as a cluster has consumer warps. So with four heads to
// a family, a tile of 16 strips is 64 rows of each: all want the same keys, even under a mask.
//
// Clusters are persistent, and are dealt *jobs* in waves, with no counter in memory. Without a mask
// a job is a tile. Under a causal mask tiles differ in length, and sorting them all would read more
// K and V at once than L2 holds. So a job is a *pair* from one family, whose lengths always have
// the same sum: its longest tile and its shortest, then the next two. Only the last few families
// are dealt singly, longest first, to even out the end. Every other wave is dealt backwards, so
// that a cluster with the longest job of one wave gets the shortest of the next.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "config.cuh"
#include "divisor.cuh"
#include "tensor.cuh"

namespace hopper_attention {

struct Shape {
  int batch;
  int seq;
  int heads;
  int kv_heads;
  bool causal;
};

struct Tile {
  int batch;
  int kv_head;
  int first_strip;
  int blocks;  // of keys
};

template <typename Cfg>
class Schedule {
 public:
  // `cluster` is the number of blocks in each: 1 or 2.
  Schedule(const Shape& shape, int cluster, int resident_clusters)
      : seq_(shape.seq), causal_(shape.causal), cluster_(cluster) {
    const int group = shape.heads / shape.kv_heads;
    const int families = shape.batch * shape.kv_heads;
    const int strips = (shape.seq + kStripRows - 1) / kStripRows * group;
    const int family_tiles = (strips + tile_strips() - 1) / tile_strips();
    tiles_ = families * family_tiles;
    const int clusters = std::min(tiles_, resident_clusters);

    const int wanted = static_cast<int>(std::ceil(kSortedWaves * clusters / family_tiles));
    int sorted = std::min(wanted, families);
    sorted += (families - sorted) * family_tiles % 2;  // No tile may be left without a partner.
    first_sorted_ = families - sorted;
    pairs_ = causal_ ? first_sorted_ * family_tiles / 2 : 0;
    clusters_ = Divisor(clusters);
    group_ = Divisor(group);
    kv_heads_ = Divisor(shape.kv_heads);
    family_tiles_ = Divisor(family_tiles);
    sorted_families_ = Divisor(sorted);
  }

  // The busiest SM's time, in units that are the same for every Cfg of one head size. Large tiles
  // are the more efficient, but more of their rows are padding, and their waves are coarser.
  double cost() const {
    const double longest = std::ceil(1.0 * seq_ / Cfg::kKeys) + kTileOverheadBlocks;
    double blocks = std::ceil(1.0 * tiles_ / clusters_.value()) * longest;
    if (causal_) {
      const double tile_rows = 1.0 * tile_strips() * kStripRows / group_.value();
      // On average a tile reads half of the keys, and half a tile or a block more.
      const double keys =
          (family_tiles_.value() * tile_rows + std::fmax(tile_rows, Cfg::kKeys)) / 2;
      const double mean = keys / Cfg::kKeys + kTileOverheadBlocks;
      blocks = std::clamp(mean * tiles_ / clusters_.value(), longest, blocks);
    }
    return blocks * Cfg::kKeys * Cfg::kConsumers / kEfficiency /
           (cluster_ > 1 ? kMulticastGain : 1);
  }

  int blocks() const { return clusters_.value() * cluster_; }
  __host__ __device__ int cluster() const { return cluster_; }
  __device__ int rank() const { return blockIdx.x & (cluster_ - 1); }

  // The rows of a block of keys that each block of the cluster loads.
  __host__ __device__ int share_rows() const { return Cfg::kKeys >> (cluster_ - 1); }

  // The tiles that this cluster takes: at least one.
  __device__ int tiles() const { return own_jobs(tiles_ - pairs_) + own_jobs(pairs_); }

  __device__ Tile tile(int nth) const {
    const int pair = job(nth / 2);
    if (pair < pairs_) return paired_tile(2 * pair + nth % 2);
    const int single = job(nth - own_jobs(pairs_)) - pairs_;
    if (!causal_) return tile_of(family_tiles_.quotient(single), family_tiles_.remainder(single));
    return tile_of(first_sorted_ + sorted_families_.remainder(single),
                   family_tiles_.value() - 1 - sorted_families_.quotient(single));
  }

  // Where this block's consumer warp finds its strip in q and o. It may lie past the sequence.
  __device__ Corner strip(const Tile& tile, int warp) const {
    const int strip = tile.first_strip + rank() * Cfg::kConsumerWarps + warp;
    const int head = tile.kv_head * group_.value() + group_.remainder(strip);
    return {tile.batch, first_row(strip), head * Cfg::kDim};
  }

  __device__ int visible_keys(int row) const { return causal_ ? min(row + 1, seq_) : seq_; }

 private:
  // Fewer leave the end uneven, and more gain nothing.
  static constexpr double kSortedWaves = 1.5;
  // Measured on an H100: the blocks of keys that starting and ending a tile is worth, and the
  // speed-up from halving the reads of L2.
  static constexpr double kTileOverheadBlocks = 0.75;
  static constexpr double kMulticastGain = 1.02;
  // With heads of 64 a softmax outlasts a turn, so two consumers leave the tensor cores waiting.
  static constexpr double kEfficiency = Cfg::kDim == 64 && Cfg::kConsumers == 2 ? 0.88 : 1;

  __host__ __device__ int tile_strips() const { return cluster_ * Cfg::kConsumerWarps; }

  __device__ int first_row(int strip) const { return group_.quotient(strip) * kStripRows; }

  __device__ int job(int wave) const {
    const int cluster = blockIdx.x >> (cluster_ - 1);
    return wave * clusters_.value() + (wave % 2 == 0 ? cluster : clusters_.value() - 1 - cluster);
  }

  // How many of the first `jobs` are this cluster's.
  __device__ int own_jobs(int jobs) const {
    const int whole_waves = clusters_.quotient(jobs);
    return whole_waves + (job(whole_waves) < jobs);
  }

  // A family of five gives its tiles as 4 0 3 1 2, and the next as 2 1 3 0 4: middle meets middle.
  __device__ Tile paired_tile(int position) const {
    const int last = family_tiles_.value() - 1;
    const int family = family_tiles_.quotient(position);
    const int forwards = family_tiles_.remainder(position);
    const int within = family % 2 == 0 ? forwards : last - forwards;
    return tile_of(family, within % 2 == 0 ? last - within / 2 : within / 2);
  }

  __device__ Tile tile_of(int family, int number) const {
    const int first_strip = number * tile_strips();
    const int last_row = first_row(first_strip + tile_strips() - 1) + kStripRows - 1;
    return {kv_heads_.quotient(family), kv_heads_.remainder(family), first_strip,
            (visible_keys(last_row) + Cfg::kKeys - 1) / Cfg::kKeys};
  }

  int seq_;
  bool causal_;
  int cluster_;
  int tiles_;
  int pairs_;
  int first_sorted_;  // family
  Divisor clusters_;
  Divisor group_;
  Divisor kv_heads_;
  Divisor family_tiles_;
  Divisor sorted_families_;
};

}  // namespace hopper_attention
