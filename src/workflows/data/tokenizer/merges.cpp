#include "workflows/data/tokenizer/merges.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace muster::data {
namespace {

constexpr uint64_t empty = UINT64_MAX;
constexpr int id_bits = std::countr_zero(Merges::most_ids);

uint64_t pair_of(uint32_t left, uint32_t right) { return uint64_t{left} << id_bits | right; }
uint64_t hash_of(uint64_t pair) { return pair * 0x9e3779b97f4a7c15U; }

size_t next_symbol(const std::vector<uint32_t>& ids, size_t at, uint32_t none) {
  ++at;
  while (at < ids.size() && ids[at] == none) ++at;
  return at;
}

}  // namespace

Merges::Merges(const std::array<uint32_t, 256>& byte_ids, const std::vector<Rule>& rules)
    : byte_ids_(byte_ids),
      ranks_(std::bit_ceil((rules.size() * 2) + 16) + 1),
      shift_(64 - std::countr_zero(ranks_.size() - 1) - 2),
      filter_(ranks_.size() / 16),
      byte_pair_ranks_(size_t{256} * 256, no_rank),
      first_merged_(rules.empty() ? 0 : rules.front().merged) {
  std::ranges::fill(ranks_.items(), empty);
  bool in_order = true;
  for (const Rule& rule : rules) {
    const uint64_t pair = pair_of(rule.left, rule.right);
    const size_t bit = hash_of(pair) >> shift_;
    const size_t rank = merged_by_rank_.size();
    filter_[bit / 64] |= uint64_t{1} << bit % 64;
    ranks_[slot_of(pair, bit / 4)] = pair << id_bits | rank;
    merged_by_rank_.push_back(rule.merged);
    in_order = in_order && rule.merged == first_merged_ + rank;
  }
  if (in_order) merged_by_rank_.clear();
  for (size_t both = 0; both < byte_pair_ranks_.size(); ++both) {
    const uint32_t left = byte_ids[both / 256];
    const uint32_t right = byte_ids[both % 256];
    if (left != none && right != none) byte_pair_ranks_[both] = rank_of(left, right);
  }
}

inline size_t Merges::slot_of(uint64_t pair, size_t first) const {
  size_t slot = first;
  // One test, which seldom fails, for both "found" and "absent": the processor could predict neither.
  while (std::min((ranks_[slot] >> id_bits) ^ pair, ~ranks_[slot]) != 0)
    slot = (slot + 1) & (ranks_.size() - 2);
  return slot;
}

inline uint32_t Merges::rank_of(uint32_t left, uint32_t right) const {
  const uint64_t pair = pair_of(left, right);
  const size_t bit = hash_of(pair) >> shift_;
  const size_t ruled_out = (filter_[bit / 64] >> bit % 64 & 1) - 1;
  return ranks_[slot_of(pair, std::min((bit / 4) | ruled_out, ranks_.size() - 1))] & no_rank;
}

void Merges::encode(std::string_view word, std::vector<uint32_t>& ids) const {
  ids.clear();
  if (word.size() > short_word) {
    for (const char byte : word) {
      if (const uint32_t id = byte_ids_[static_cast<unsigned char>(byte)]; id != none) ids.push_back(id);
    }
    return merge_long(ids);
  }
  Chain chain;
  uint32_t count = 0;
  size_t last_byte = 0;
  for (const char each : word) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte_ids_[byte] == none) continue;
    chain.pairs[count] = byte_pair_ranks_[(last_byte * 256) + byte] << position_bits | count;
    last_byte = byte;
    chain.symbols[++count] = byte_ids_[byte];
  }
  chain.count = count;
  merge_short(chain, ids);
}

void Merges::merge(std::vector<uint32_t>& ids) const {
  if (ids.size() > short_word) return merge_long(ids);
  Chain chain;
  chain.count = static_cast<uint32_t>(ids.size());
  std::ranges::copy(ids, &chain.symbols[1]);
  for (uint32_t at = 1; at < chain.count; ++at)
    chain.pairs[at] = rank_of(ids[at - 1], ids[at]) << position_bits | at;
  ids.clear();
  merge_short(chain, ids);
}

/// Scans for the best pair each time, which is quadratic but the fastest way for a few bytes.
void Merges::merge_short(Chain& chain, std::vector<uint32_t>& ids) const {
  constexpr uint32_t spent = no_rank << position_bits;
  auto& symbols = chain.symbols;
  auto& pairs = chain.pairs;
  const uint32_t count = chain.count;
  std::array<uint8_t, short_word + 2> previous;
  std::array<uint8_t, short_word + 2> next;
  for (uint32_t at = 1; at <= count; ++at) {
    previous[at] = static_cast<uint8_t>(at - 1);
    next[at] = static_cast<uint8_t>(at + 1);
  }
  // No rule has this id, so the ends need no special case.
  symbols[0] = symbols[count + 1] = most_ids - 1;
  while (true) {
    uint32_t best = spent;
    for (uint32_t at = 1; at < count; ++at) best = std::min(best, pairs[at]);
    if (best == spent) break;
    const uint32_t at = best % (1U << position_bits);
    const uint32_t merged = symbols[at] = merged_by(best >> position_bits);
    pairs[next[at]] = spent;
    const uint32_t right = next[at] = next[next[at]];
    const uint32_t left = previous[at];
    previous[right] = static_cast<uint8_t>(at);
    pairs[left] = rank_of(symbols[left], merged) << position_bits | left;
    pairs[at] = rank_of(merged, symbols[right]) << position_bits | at;
  }
  for (uint32_t at = 1; at <= count; at = next[at]) ids.push_back(symbols[at]);
}

/// Keeps the positions of the pairs by rank, and takes them rank by rank: n log n at worst.
void Merges::merge_long(std::vector<uint32_t>& ids) const {
  // A symbol's id stands in its first place, and its other places are `none`. No token is long, so the
  // neighbours are found by stepping.
  const auto next = [&](size_t at) { return next_symbol(ids, at, none); };
  std::map<uint32_t, std::vector<uint32_t>> waiting;
  const auto consider = [&](size_t at) {
    const size_t right = next(at);
    const uint32_t rank = right < ids.size() ? rank_of(ids[at], ids[right]) : no_rank;
    if (rank != no_rank) waiting[rank].push_back(static_cast<uint32_t>(at));
  };
  for (size_t at = 0; at < ids.size(); ++at) consider(at);

  // The positions of a rank that has been begun, last first. A merge may bring up a lower rank, which goes
  // first.
  std::vector<std::pair<uint32_t, std::vector<uint32_t>>> begun;
  while (!waiting.empty() || !begun.empty()) {
    if (!waiting.empty() && (begun.empty() || waiting.begin()->first <= begun.back().first)) {
      auto lowest = waiting.extract(waiting.begin());
      std::ranges::sort(lowest.mapped());
      std::ranges::reverse(lowest.mapped());
      begun.emplace_back(lowest.key(), std::move(lowest.mapped()));
    }
    const uint32_t rank = begun.back().first;
    size_t at = begun.back().second.back();
    begun.back().second.pop_back();
    if (begun.back().second.empty()) begun.pop_back();
    if (ids[at] == none) continue;
    const size_t right = next(at);
    if (right == ids.size() || rank_of(ids[at], ids[right]) != rank) continue;
    ids[at] = merged_by(rank);
    ids[right] = none;
    consider(at);
    if (at == 0) continue;
    while (ids[--at] == none) {
    }
    consider(at);
  }
  std::erase(ids, none);
}

}  // namespace muster::data
