// Byte-pair encoding of one word: the pair of lowest rank merges first, and the leftmost of equals.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "workflows/data/tokenizer/table.hpp"

namespace muster::data {

class Merges {
 public:
  static constexpr uint32_t none = UINT32_MAX;
  /// Ids and ranks are below this, so that a rank and a position in a short word fit 32 bits.
  static constexpr uint32_t most_ids = 1U << 21;

  struct Rule {
    uint32_t left;
    uint32_t right;
    uint32_t merged;
  };

  Merges() = default;
  /// The rules are in order of rank. A byte whose id is `none` vanishes from the text.
  Merges(const std::array<uint32_t, 256>& byte_ids, const std::vector<Rule>& rules);

  /// Replaces the content of `ids`.
  void encode(std::string_view word, std::vector<uint32_t>& ids) const;
  /// Merges a word that is given as the ids of its characters.
  void merge(std::vector<uint32_t>& ids) const;

 private:
  static constexpr uint32_t no_rank = most_ids - 1;
  static constexpr size_t short_word = 64;
  static constexpr uint32_t position_bits = 8;

  /// A short word, in places 1 to `count`. Each pair holds its rank above the position of its left half.
  struct Chain {
    std::array<uint32_t, short_word + 2> symbols;
    std::array<uint32_t, short_word + 2> pairs;
    uint32_t count = 0;
  };

  size_t slot_of(uint64_t pair, size_t first) const;
  uint32_t merged_by(uint32_t rank) const {
    return merged_by_rank_.empty() ? first_merged_ + rank : merged_by_rank_[rank];
  }
  uint32_t rank_of(uint32_t left, uint32_t right) const;
  void merge_short(Chain& chain, std::vector<uint32_t>& ids) const;
  void merge_long(std::vector<uint32_t>& ids) const;

  std::array<uint32_t, 256> byte_ids_{};
  /// Open addressing. An entry is a pair of ids and its rank, 21 bits each; an empty one, such as the last,
  /// has all bits set.
  Table<uint64_t> ranks_;
  int shift_ = 0;
  /// Four bits for each entry, set where some pair hashes. Unlike the table it stays in the cache, and it
  /// rules out most of the pairs that do not merge.
  std::vector<uint64_t> filter_;
  /// The ranks of the pairs that every word starts with, by their two bytes.
  std::vector<uint32_t> byte_pair_ranks_;
  /// Empty if the merged tokens are numbered in order from the first, as they mostly are.
  std::vector<uint32_t> merged_by_rank_;
  uint32_t first_merged_ = 0;
};

}  // namespace muster::data
